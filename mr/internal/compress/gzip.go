package compress

import (
	"bufio"
	"errors"
	"io"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"

	"mrnode/mr/wire"
)

const (
	gzipMagic = "\x1f\x8b"
	repack    = `If "gzip -dc" gives all of its content, compress that again. Otherwise replace it with a whole copy.`
)

var gzipDecoders = sync.Pool{New: func() any { return new(gzip.Reader) }}

// members reads the members of a gzip file. Left to do so itself, the library refuses zeros after one,
// and does not tell other bytes there from a file that is truncated or is no gzip.
type members struct {
	gzip    *gzip.Reader
	source  *bufio.Reader
	within  bool // a member
	started bool
}

func (m *members) Read(p []byte) (n int, err error) {
	if !m.within {
		if err := m.next(); err != nil {
			return 0, err
		}
	}
	if n, err = m.gzip.Read(p); errors.Is(err, io.EOF) {
		m.within, err = false, nil
	}
	return n, err
}

func (m *members) next() error {
	start, err := m.source.Peek(len(gzipMagic))
	// Zeros may follow a member, as they do on a tape or a block device.
	for m.started && len(start) > 0 && start[0] == 0 {
		_, _ = m.source.Discard(1) // it is buffered
		start, err = m.source.Peek(len(gzipMagic))
	}
	switch fits := strings.HasPrefix(gzipMagic, string(start)); {
	case len(start) == 0:
		return err
	case !fits && m.started:
		return wire.Errorf(wire.Invalid, "the gzip file has other bytes after its compressed data").Fix(repack)
	case !fits:
		return gzip.ErrHeader
	}
	m.started, m.within = true, true
	if err = m.gzip.Reset(m.source); errors.Is(err, gzip.ErrHeader) {
		return wire.Errorf(wire.Invalid, "the gzip file has a header that is corrupt, or whose name or comment is longer than 511 bytes").Fix(repack)
	}
	m.gzip.Multistream(false)
	return unexpected(err)
}
