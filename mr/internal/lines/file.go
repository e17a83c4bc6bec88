package lines

import (
	"errors"
	"io"
	"strings"

	"mrnode/mr/wire"
)

const longestSignature = 10

// unreadable are the signatures of files that hold text, but would give nonsense if they were cut into lines.
var unreadable = []struct{ signature, format string }{
	{"\xff\xfe\x00\x00", "UTF-32"},
	{"\x00\x00\xfe\xff", "UTF-32"},
	{"\x1f\x8b\x08", "gzip"},
	{"\x28\xb5\x2f\xfd", "zstd"},
	{"\xfd7zXZ\x00", "xz"},
	{"BZh91AY&SY", "bzip2"},
	{"PK\x03\x04", "zip"},
}

// checkText looks at the start of a file.
func checkText(start string) error {
	for _, u := range unreadable {
		if strings.HasPrefix(start, u.signature) {
			return wire.Errorf(wire.Invalid, "the file is in the %s format, which mr.Lines does not read", u.format).
				Fix("Convert it to plain UTF-8 text, or leave it out of the input.")
		}
	}
	return nil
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
