package lines

import (
	"bytes"
	"errors"
	"io"
	"strings"

	"mrnode/mr/internal/compress"
	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
)

// Stream gives the bytes of a piece's file from an offset to the file's end, decompressed if its name says so,
// in which case the offset must be 0. The file is not touched once Close has returned.
func Stream(file io.ReaderAt, piece taskwire.Piece, offset int64) io.ReadCloser {
	stored := Stored(file, piece, offset)
	if c := wire.CompressionOf(piece.Name); c != "" {
		return compress.ReadAhead(c, stored, piece.FileSize)
	}
	return stored
}

// Stored is like [Stream], but never decompresses.
func Stored(file io.ReaderAt, piece taskwire.Piece, offset int64) io.ReadCloser {
	return &section{file, offset, piece.FileSize}
}

// ReadAll gives all that [Stream] does, as a record that may not be longer than limit.
func ReadAll(file io.ReaderAt, piece taskwire.Piece, limit int) ([]byte, error) {
	if piece.FileSize > int64(limit) && wire.CompressionOf(piece.Name) == "" {
		return nil, TooLong(limit)
	}
	stream := Stream(file, piece, 0)
	defer stream.Close()
	data := bytes.NewBuffer(make([]byte, 0, min(piece.FileSize, int64(limit))+bytes.MinRead))
	if _, err := data.ReadFrom(io.LimitReader(stream, int64(limit)+1)); err != nil {
		return nil, err
	}
	if data.Len() > limit {
		return nil, TooLong(limit)
	}
	return data.Bytes(), nil
}

// HasCRLF reports whether the first line of a piece's file ends in CRLF. Errors are left to the piece's reader.
func HasCRLF(file io.ReaderAt, piece taskwire.Piece) bool {
	piece.Offset, piece.Length = 0, 1
	r := Open(file, piece, Options{Sampling: true, Format: wire.Format{MaxRecord: readSize}})
	defer r.Close()
	line, _ := r.NextRaw()
	return strings.HasSuffix(line, "\r\n")
}

// section reads a file from offset to size. Unlike an [io.SectionReader], it fails if the file ends sooner.
type section struct {
	file         io.ReaderAt
	offset, size int64
}

func (s *section) Read(p []byte) (int, error) {
	if s.offset >= s.size {
		return 0, io.EOF
	}
	p = p[:min(int64(len(p)), s.size-s.offset)]
	n, err := s.file.ReadAt(p, s.offset)
	s.offset += int64(n)
	switch {
	case n == len(p):
		return n, nil
	case errors.Is(err, io.EOF):
		return n, wire.Errorf(wire.Invalid, "the file has become shorter since the job was planned").Fix("Run the job again.")
	}
	return n, err
}

func (*section) Close() error { return nil }

// FindEnd reads the rest of a piece that ends with its file, of that size, and says where the last line that has its
// terminator ends, unless none starts in the piece. After an error it gives the size.
func (r *Reader) FindEnd(size int64) (end int64, found bool) {
	for r.InPiece() {
		raw, ok := r.NextRaw()
		if !ok {
			break
		}
		if end, found = r.next, true; r.trim(raw) == raw {
			end = r.Offset
		}
	}
	if r.err != nil {
		return size, true
	}
	return end, found
}
