package lines

import (
	"io"
	"math"
	"strings"

	"golang.org/x/text/encoding/unicode"

	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
)

// Options say how a piece is read.
type Options struct {
	Format    wire.Format
	Sampling  bool   // keep to about the piece's length, even in a file that is [Reader.Sequential]
	Delimiter string // ends a line in place of LF and CRLF
	Aligned   bool   // the piece begins and ends between lines, so that UTF-16 need not be read from its start
	LoneCR    bool   // a CR that no LF follows ends a line too, and is read as an LF
}

// Open reads a piece, so that the pieces of a file give each of its lines once. The reader must be closed.
func Open(file io.ReaderAt, piece taskwire.Piece, o Options) *Reader {
	r := &Reader{Offset: piece.Offset, limit: o.Format.RecordLimit(), delimiter: o.Delimiter}
	compression := wire.CompressionOf(piece.Name)
	r.end, r.sequential = min(piece.Offset+piece.Length, piece.FileSize), compression != ""
	if o.Aligned && compression == "" {
		o.Sampling = true
	}
	switch {
	case piece.Offset > 0 && compression != "":
		r.Fail(nil)
	case compression != "":
		text := Stream(file, piece, 0)
		r.source, r.closer, r.end = text, text, r.end*wire.Expansion
		r.openStart(o)
	case piece.Offset >= r.end:
		r.Fail(nil)
	case piece.Offset == 0:
		r.source, r.size = Stream(file, piece, 0), piece.FileSize
		r.openStart(o)
	default:
		r.openWithin(file, piece, o)
	}
	return r
}

// openStart finds the file's signature in the first block of its text, so a small file is read once.
func (r *Reader) openStart(o Options) {
	r.Fill()
	e, err := encodingOf(r.unread)
	if err != nil {
		r.Fail(err)
		return
	}
	r.mark = e.mark
	r.Skip(int(e.mark))
	if (e.wide || o.LoneCR) && r.err == nil {
		var rest io.Reader = strings.NewReader(r.unread)
		if r.source != nil {
			rest = io.MultiReader(rest, r.source)
		}
		if e.wide {
			rest, r.size, r.wide = e.decode(rest), 0, true
		}
		if o.LoneCR {
			rest = newLoneCRs(rest)
		}
		r.source, r.unread = rest, ""
	}
	r.sequential = r.sequential || r.wide || overlaps(r.delimiter)
	if r.sequential && !o.Sampling && r.err == nil {
		r.end = math.MaxInt64
	}
}

func (r *Reader) openWithin(file io.ReaderAt, piece taskwire.Piece, o Options) {
	start := make([]byte, min(longestSignature, piece.FileSize))
	if _, err := io.ReadFull(&section{file, 0, piece.FileSize}, start); err != nil {
		r.Fail(err)
		return
	}
	e, err := encodingOf(string(start))
	r.mark, r.wide, r.sequential = e.mark, e.wide, e.wide || overlaps(r.delimiter)
	if err != nil || r.sequential && !o.Sampling {
		r.Fail(err)
		return
	}
	// A line starts at the piece's offset only if what comes just before ends one.
	if r.wide {
		r.next = max(piece.Offset&^1-2, e.mark)
		r.source = e.decode(&section{file, r.next, piece.FileSize})
	} else {
		r.next = max(piece.Offset-int64(max(len(r.delimiter), 1)), e.mark)
		r.source, r.size = &section{file, r.next, piece.FileSize}, piece.FileSize
	}
	if o.LoneCR {
		r.source = newLoneCRs(r.source)
	}
	if piece.Offset > e.mark {
		r.skipLine()
	}
}

// overlaps reports whether two occurrences of a delimiter can share bytes, as those of "\n\n" do in "\n\n\n".
// Which of them ends a record then depends on all that came before.
func overlaps(delimiter string) bool {
	for size := 1; size < len(delimiter); size++ {
		if strings.HasSuffix(delimiter, delimiter[:size]) {
			return true
		}
	}
	return false
}

// encoding is what the start of a file says about its text.
type encoding struct {
	mark  int64 // the size of the byte order mark
	wide  bool
	order unicode.Endianness
}

func encodingOf(start string) (encoding, error) {
	switch err := checkText(start); {
	case err != nil:
		return encoding{}, err
	case strings.HasPrefix(start, "\xef\xbb\xbf"):
		return encoding{mark: 3}, nil
	case strings.HasPrefix(start, "\xff\xfe"):
		return encoding{mark: 2, wide: true, order: unicode.LittleEndian}, nil
	case strings.HasPrefix(start, "\xfe\xff"):
		return encoding{mark: 2, wide: true, order: unicode.BigEndian}, nil
	}
	return encoding{}, nil
}

func (e encoding) decode(wide io.Reader) io.Reader {
	return unicode.UTF16(e.order, unicode.IgnoreBOM).NewDecoder().Reader(wide)
}
