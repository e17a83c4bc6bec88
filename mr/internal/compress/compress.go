// Package compress reads and writes compressed streams.
package compress

import (
	"bufio"
	"cmp"
	"compress/bzip2"
	"errors"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"

	"mrnode/mr/wire"
)

// Buffers and a decoder's tables cost more to make than a small file does to read.
var buffers = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, 128<<10) }}

// reader decompresses, and tells a stream that is damaged from one that could not be fetched.
type reader struct {
	compression wire.Compression
	source      watched
	buffer      *bufio.Reader
	decoder     io.Reader
	err         error
}

// watched keeps its reader's error, which a decoder may report as something else.
type watched struct {
	io.Reader
	err error
}

func (w *watched) Read(p []byte) (int, error) {
	n, err := w.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		w.err = err
	}
	return n, err
}

// NewReader decompresses one stream or several in a row. If they are truncated or corrupt,
// the error has the code [wire.Invalid]. So it does if there are none.
func NewReader(c wire.Compression, source io.Reader) io.ReadCloser {
	r := &reader{compression: c, source: watched{Reader: source}, buffer: buffers.Get().(*bufio.Reader)}
	r.buffer.Reset(&r.source)
	return r
}

func (r *reader) open() error {
	if _, err := r.buffer.Peek(1); err != nil {
		return unexpected(err)
	}
	switch r.compression {
	case wire.Gzip:
		r.decoder = &members{gzip: gzipDecoders.Get().(*gzip.Reader), source: r.buffer}
	case wire.Zstd:
		decoder, err := openFrames(r.buffer)
		if err != nil {
			return err
		}
		r.decoder = decoder
	case wire.Deflate:
		r.decoder = &zlibStreams{source: r.buffer}
	default:
		r.decoder = bzip2.NewReader(r.buffer)
	}
	return nil
}

func (r *reader) Read(p []byte) (n int, err error) {
	if r.decoder == nil && r.err == nil {
		r.err = r.open()
	}
	// An empty stream gives nothing, and a [bufio.Reader] gives up after a hundred such reads.
	for r.err == nil && n == 0 && len(p) > 0 {
		n, r.err = r.decoder.Read(p)
	}
	const remedy = "Replace it with a whole copy, or leave it out of the input."
	switch {
	case r.source.err != nil || r.err == nil || errors.Is(r.err, io.EOF) || wire.HasCode(r.err, wire.Invalid):
		return n, cmp.Or(r.source.err, r.err)
	case errors.Is(r.err, io.ErrUnexpectedEOF):
		return n, wire.Errorf(wire.Invalid, "the %s file is truncated", r.compression).Fix(remedy)
	}
	return n, wire.Errorf(wire.Invalid, "the file is corrupt, or is not the %s that its name says (%v)", r.compression, r.err).Fix(remedy)
}

func (r *reader) Close() error {
	switch decoder := r.decoder.(type) {
	case *members:
		gzipDecoders.Put(decoder.gzip)
	case *frames:
		decoder.close()
	}
	if r.buffer != nil {
		buffers.Put(r.buffer)
	}
	r.decoder, r.buffer, r.err = nil, nil, io.ErrClosedPipe
	return nil
}

// zlibStreams reads one stream after another. The library takes no more from a buffered source than it needs.
type zlibStreams struct {
	source *bufio.Reader
	stream io.Reader // nil between two
}

func (z *zlibStreams) Read(p []byte) (n int, err error) {
	if z.stream == nil {
		if _, err := z.source.Peek(1); err != nil {
			return 0, err
		}
		if z.stream, err = zlib.NewReader(z.source); err != nil {
			return 0, unexpected(err)
		}
	}
	if n, err = z.stream.Read(p); errors.Is(err, io.EOF) {
		z.stream, err = nil, nil
	}
	return n, err
}

func unexpected(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

// NewWriter compresses. Once it is closed the stream is valid, even if nothing was written.
func NewWriter(c wire.Compression, to io.Writer) (io.WriteCloser, error) {
	switch c {
	case wire.Gzip:
		return gzip.NewWriter(to), nil
	case wire.Deflate:
		return zlib.NewWriter(to), nil
	case wire.Zstd:
		return zstd.NewWriter(to, zstd.WithEncoderConcurrency(1), zstd.WithZeroFrames(true), zstd.WithWindowSize(2<<20))
	}
	return nil, wire.Errorf(wire.Invalid, "output cannot be compressed with %s", c).Fix("Use gzip, zstd or deflate.")
}
