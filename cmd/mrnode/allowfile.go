package main

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"unicode"

	utf "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"mrnode/mr/wire"
	"mrnode/node/words"
)

// maxAllowFile is small because the paths are in every member's copy of the roster.
const maxAllowFile = 64 << 10

// readAllowFile reads lines of "read PATH" and "write PATH", and comments that begin with #.
func readAllowFile(path string) (read, write []string, err error) {
	const form = `Each line is "read PATH" or "write PATH", with an absolute path, or a comment that begins with #.`
	file, err := os.Open(path)
	var text []byte
	if err == nil {
		defer file.Close()
		text, err = io.ReadAll(io.LimitReader(transform.NewReader(file, utf.BOMOverride(transform.Nop)), maxAllowFile+1))
	}
	if err != nil {
		if cause := errors.Unwrap(err); cause != nil {
			err = cause
		}
		return nil, nil, wire.Errorf(wire.Invalid, "cannot read the --allow-file %q: %v", path, err).Fix("Name a file that the node can read. It may be empty.")
	}
	if len(text) > maxAllowFile {
		return nil, nil, wire.Errorf(wire.Invalid, "the --allow-file %q is larger than %s", path, words.Size(maxAllowFile)).Fix("Allow the paths' parents instead.")
	}
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)), "\n") {
		line = strings.TrimSpace(line)
		rest := strings.TrimLeftFunc(line, unicode.IsLetter)
		verb, dir := strings.ToLower(strings.TrimSuffix(line, rest)), strings.Trim(strings.TrimSpace(rest), `"`)
		wellFormed := filepath.IsAbs(dir) && !strings.HasPrefix(rest, "/") && !strings.Contains(dir, " #")
		switch {
		case line == "" || line[0] == '#':
		case verb == "read" && wellFormed:
			read = append(read, dir)
		case verb == "write" && wellFormed:
			write = append(write, dir)
		default: // not quoted, in case this is the token file
			return nil, nil, wire.Errorf(wire.Invalid, "cannot understand line %d of the --allow-file %q", i+1, path).Fix(form)
		}
	}
	return read, write, nil
}
