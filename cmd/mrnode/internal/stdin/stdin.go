// Package stdin makes standard input a job's input. It is saved to a file, since a task may have to read its input again.
package stdin

import (
	"cmp"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mrnode/mr/client"
	"mrnode/mr/wire"
)

// HasData reports whether standard input is a pipe, a socket or a file, and not a terminal or /dev/null.
func HasData() bool {
	info, err := os.Stdin.Stat()
	return err == nil && (info.Mode().IsRegular() || info.Mode()&(os.ModeNamedPipe|os.ModeSocket) != 0)
}

// Is reports whether a location stands for standard input.
func Is(l wire.Location) bool { return l.Scheme == wire.Client && l.Path == client.StandardInput }

// Save copies standard input to a file in dir, and gives inputs with that file in its place.
func Save(dir string, inputs []wire.Location) ([]wire.Location, error) {
	path, err := spool(filepath.Join(dir, "stdin"), os.Stdin)
	if err != nil {
		return nil, wire.Errorf(wire.Invalid, "cannot save standard input: %v", err).Fix("Set TMPDIR to a directory on a disk with room.")
	}
	inputs = slices.Clone(inputs)
	for i, input := range inputs {
		if Is(input) {
			inputs[i].Path = path
		}
	}
	return inputs, nil
}

// spool saves r at path, and gives the file's name. That has a suffix if it is compressed, which is how jobs tell.
func spool(path string, r io.Reader) (name string, err error) {
	file, err := os.Create(path)
	if err != nil {
		return "", err
	}
	defer func() { err = cmp.Or(err, file.Close()) }()
	if _, err := io.Copy(file, r); err != nil {
		return "", err
	}
	var start [10]byte
	_, _ = file.ReadAt(start[:], 0) // it may be shorter
	name = path + suffixFor(string(start[:]))
	return name, os.Rename(path, name)
}

// suffixFor names the compression of a stream by its first ten bytes.
func suffixFor(start string) string {
	switch {
	case strings.HasPrefix(start, "\x1f\x8b\x08"):
		return wire.Gzip.Suffix()
	case strings.HasPrefix(start, "\x28\xb5\x2f\xfd"):
		return wire.Zstd.Suffix()
	case strings.HasPrefix(start, "BZh") && strings.HasSuffix(start, "1AY&SY"): // the level is between them
		return wire.Bzip2.Suffix()
	}
	return ""
}
