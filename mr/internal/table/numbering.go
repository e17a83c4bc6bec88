package table

import (
	"strings"
	"sync"

	"mrnode/mr/internal/engine"
	"mrnode/mr/wire"
)

// countLimit is how much of a file is read just to give an error its line. Past it, the offset has to do.
const countLimit = 4 << 30

// Numbering turns the count of the lines that a reader has read into a line of the file.
// The zero value is for a reader that started at the file's start.
type Numbering struct {
	before func() (count int64, known bool)
}

// NumberFrom is for a reader whose first line is at offset. The lines before it are counted only if an error needs them.
func NumberFrom(s engine.Source, offset int64) *Numbering {
	if s.Piece.Offset == 0 {
		return &Numbering{}
	}
	return &Numbering{sync.OnceValues(func() (count int64, known bool) {
		if s.Sampling || offset > countLimit {
			return 0, false
		}
		s.Piece.Offset, s.Piece.Length = 0, offset
		text := s.Lines()
		defer text.Close()
		for text.InPiece() && (text.Buffered() != "" || text.Fill()) {
			size := min(int64(len(text.Buffered())), offset-text.Position())
			count += int64(strings.Count(text.Skip(int(size)), "\n"))
			s.Attempt.Alive()
		}
		return count, text.Err() == nil
	})}
}

// At puts the line in front of an error's message. The reader's first line is 1.
func (n *Numbering) At(line int64, err *wire.Error) *wire.Error {
	if n.before != nil {
		before, known := n.before()
		if !known {
			return err
		}
		line += before
	}
	return wire.Errorf(err.Code, "line %d: %s", line, err.Message).Fix("%s", err.Remedy)
}
