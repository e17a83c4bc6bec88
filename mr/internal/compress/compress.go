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

// A decoder's tables cost more to make than a small file does to read.
var (
	buffers      = sync.Pool{New: func() any { return bufio.NewReaderSize(nil, 128<<10) }}
	gzipDecoders = sync.Pool{New: func() any { return new(gzip.Reader) }}
	zstdDecoders sync.Pool
)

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

func (r *reader) open() (err error) {
	if _, err := r.buffer.Peek(1); err != nil {
		return unexpected(err)
	}
	switch r.compression {
	case wire.Gzip:
		decoder := gzipDecoders.Get().(*gzip.Reader)
		r.decoder = &members{decoder, r.buffer}
		err = decoder.Reset(r.buffer)
		decoder.Multistream(false)
	case wire.Zstd:
		decoder, ok := zstdDecoders.Get().(*zstd.Decoder)
		if !ok {
			if decoder, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(false)); err != nil {
				return err
			}
		}
		r.decoder, err = decoder, decoder.Reset(r.buffer)
	case wire.Deflate:
		r.decoder = &zlibStreams{source: r.buffer}
	default:
		r.decoder = bzip2.NewReader(r.buffer)
	}
	return unexpected(err)
}

func (r *reader) Read(p []byte) (n int, err error) {
	if r.decoder == nil && r.err == nil {
		r.err = r.open()
	}
	if r.err == nil {
		n, r.err = r.decoder.Read(p)
	}
	const remedy = "Replace it with a whole copy, or leave it out of the input."
	switch {
	case r.source.err != nil || r.err == nil || errors.Is(r.err, io.EOF):
		return n, cmp.Or(r.source.err, r.err)
	case errors.Is(r.err, io.ErrUnexpectedEOF):
		return n, wire.Errorf(wire.Invalid, "the %s file is truncated", r.compression).Fix(remedy)
	case errors.Is(r.err, zstd.ErrWindowSizeExceeded) || errors.Is(r.err, zstd.ErrDecoderSizeExceeded):
		return n, wire.Errorf(wire.Invalid, "the zstd file is corrupt, or needs a window of more than 512 MiB").
			Fix("If it was made with --long, compress it again without.")
	}
	return n, wire.Errorf(wire.Invalid, "the file is corrupt, or is not the %s that its name says (%v)", r.compression, r.err).Fix(remedy)
}

func (r *reader) Close() error {
	switch decoder := r.decoder.(type) {
	case *members:
		gzipDecoders.Put(decoder.gzip)
	case *zstd.Decoder:
		if decoder.Reset(nil) == nil {
			zstdDecoders.Put(decoder)
		}
	}
	if r.buffer != nil {
		buffers.Put(r.buffer)
	}
	r.decoder, r.buffer, r.err = nil, nil, io.ErrClosedPipe
	return nil
}

// members reads the members of a gzip file. Left to do so itself, the library takes a file
// that is cut within a later member's header for a whole one.
type members struct {
	gzip   *gzip.Reader
	source *bufio.Reader
}

func (m *members) Read(p []byte) (int, error) {
	n, err := m.gzip.Read(p)
	if !errors.Is(err, io.EOF) {
		return n, err
	}
	// Zeros may follow a member, as they do on a tape or a block device.
	for next := byte(0); next == 0; {
		if next, err = m.source.ReadByte(); err != nil {
			return n, err
		}
	}
	err = cmp.Or(m.source.UnreadByte(), m.gzip.Reset(m.source))
	m.gzip.Multistream(false)
	return n, unexpected(err)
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
