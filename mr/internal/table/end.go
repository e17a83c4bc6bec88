package table

import "mrnode/mr/internal/engine"

// longestUnfinished bounds a row that is taken to be still being written. In a longer one the open quote is more
// likely a stray that swallows good rows, so it is left for a map to refuse.
const longestUnfinished = 64 << 10

// FindEnd is an [engine.EndFinder] for a file that ends with a whole line.
func FindEnd(s engine.Source, columns []string) (end int64, found bool) {
	r, size := Open(s, columns), s.Piece.FileSize
	defer r.Close()
	for ok := true; ok; {
		_, ok = r.Next()
		found = found || ok
	}
	switch {
	case r.unclosed && r.text.Err() == nil && r.width > 0 && size-r.offset <= longestUnfinished:
		return r.offset, true
	case r.Err() != nil:
		return size, true
	}
	return size, found
}
