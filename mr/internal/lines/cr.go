package lines

import (
	"bufio"
	"bytes"
	"errors"
	"io"
)

// loneCRs turns each CR that no LF follows into an LF, which leaves all offsets as they are.
type loneCRs struct{ source *bufio.Reader }

// The buffer is only for the byte after a CR. Larger reads pass it by.
func newLoneCRs(source io.Reader) loneCRs { return loneCRs{bufio.NewReaderSize(source, 16)} }

func (l loneCRs) Read(p []byte) (int, error) {
	n, err := l.source.Read(p)
	for rest := p[:n]; ; {
		i := bytes.IndexByte(rest, '\r')
		if i < 0 {
			return n, err
		}
		next := rest[i+1:]
		if len(next) == 0 && err == nil {
			if next, err = l.source.Peek(1); errors.Is(err, io.EOF) {
				err = nil // the next call meets it
			}
		}
		if len(next) == 0 || next[0] != '\n' {
			rest[i] = '\n'
		}
		rest = rest[i+1:]
	}
}
