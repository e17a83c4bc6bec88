package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// shape is a kind of input for the matrix.
type shape struct {
	copyOf   string                                 // the job whose usual input it begins with, or else
	line     func(to []byte, at, size int64) []byte // appends the line, less its LF, that starts at that offset
	fileSize int64                                  // of text, after which another file begins; 0 for one file
	suffix   string
}

var shapes = map[string]shape{
	"text":     {copyOf: "wordcount"},
	"records":  {copyOf: "sort"},
	"files":    {copyOf: "wordcount", fileSize: 10e3},
	"gzip":     {copyOf: "wordcount", fileSize: 10e6, suffix: ".gz"},
	"zstd":     {copyOf: "wordcount", suffix: ".zst"},
	"distinct": {line: func(to []byte, at, _ int64) []byte { return appendHex(appendHex(to, mix(at)), mix(at+1)) }},
	"hot":      {line: hotReading},
	"urls":     {line: url},
	"sorted":   {line: func(to []byte, at, _ int64) []byte { return record(to, at, 100) }},
	"reversed": {line: func(to []byte, at, size int64) []byte { return record(to, size-at, 100) }},
	"large":    {line: func(to []byte, at, size int64) []byte { return record(to, int64(mix(at)>>1), min(size, 1e6)) }},
	"tiny":     {line: func(to []byte, at, _ int64) []byte { return strconv.AppendUint(to, 1e6+mix(at)%9e6, 10) }},
}

// mix gives a number that looks random, and is always the same for n.
func mix(n int64) uint64 { return rand.NewPCG(uint64(n), uint64(n)).Uint64() }

func appendHex(to []byte, n uint64) []byte {
	var raw [8]byte
	binary.BigEndian.PutUint64(raw[:], n)
	return hex.AppendEncode(to, raw[:])
}

// record appends a key, a tab and a value, which with an LF have that size.
func record(to []byte, key, size int64) []byte {
	end := len(to) + int(size) - 1
	to = append(appendHex(to, uint64(key)), '\t')
	for len(to) < end {
		to = appendHex(to, mix(key+int64(len(to))))
	}
	return to[:end]
}

// hotReading gives half of all temperatures to one station and month.
func hotReading(to []byte, at, _ int64) []byte {
	n, station := mix(at), uint64(10_000)
	if n&1 == 1 {
		station += n >> 32 % 50_000
	}
	to = append(strconv.AppendUint(append(to, "st"...), station, 10), "\t2025-01\t"...)
	return strconv.AppendInt(to, int64(n>>8%900)-300, 10)
}

// url gives lines of about 100 bytes that share their first 62, and of which each occurs about five times.
func url(to []byte, at, size int64) []byte {
	page := mix(int64(mix(at) % uint64(size/500+1)))
	to = append(to, "https://www.example.com/catalog/en-us/departments/all/products"...)
	to = append(to, [...]string{"/books/", "/garden/", "/garden/tools/", "/kitchen/"}[page%4]...)
	to = append(strconv.AppendUint(to, page>>8%1000, 10), "/item?id="...)
	return appendHex(to, page)
}

// writeShape fills a new directory with about that many bytes of text, and shows visit each line.
func (b *bench) writeShape(ctx context.Context, s shape, size int64, dir string, visit func(line []byte)) (err error) {
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	files := &fileSeries{shape: s, dir: dir, buffer: bufio.NewWriterSize(nil, 1<<20)}
	defer func() { err = errors.Join(err, files.endFile()) }()
	var written int64
	write := func(line []byte) error {
		if written >= size || !bytes.HasSuffix(line, []byte("\n")) {
			return io.EOF
		}
		written += int64(len(line))
		visit(line)
		return files.write(line)
	}
	if s.copyOf != "" {
		var source string
		if source, err = b.peers(ctx, "input", s.copyOf, fmt.Sprint((size+1e6-1)/1e6)); err == nil {
			err = eachLine(source, write)
		}
	}
	for line := []byte(nil); s.line != nil && err == nil; {
		line = append(s.line(line[:0], written, size), '\n')
		err = write(line)
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

// fileSeries writes lines to files, as a shape divides and compresses them.
type fileSeries struct {
	shape
	dir     string
	count   int
	written int64
	buffer  *bufio.Writer
	open    []io.Closer // outermost first
}

func (f *fileSeries) write(line []byte) error {
	if f.open == nil {
		if err := f.beginFile(); err != nil {
			return err
		}
	}
	_, err := f.buffer.Write(line)
	if f.written += int64(len(line)); err == nil && f.fileSize > 0 && f.written >= f.fileSize {
		return f.endFile()
	}
	return err
}

func (f *fileSeries) beginFile() error {
	file, err := os.Create(filepath.Join(f.dir, fmt.Sprintf("part-%06d%s", f.count, f.suffix)))
	if err != nil {
		return err
	}
	f.count, f.written, f.open = f.count+1, 0, []io.Closer{file}
	var packer io.WriteCloser
	switch f.suffix {
	case ".gz":
		packer = gzip.NewWriter(file)
	case ".zst":
		if packer, err = zstd.NewWriter(file); err != nil {
			return err
		}
	default:
		f.buffer.Reset(file)
		return nil
	}
	f.open = []io.Closer{packer, file}
	f.buffer.Reset(packer)
	return nil
}

func (f *fileSeries) endFile() error {
	err := f.buffer.Flush()
	for _, layer := range f.open {
		err = errors.Join(err, layer.Close())
	}
	f.open = nil
	return err
}
