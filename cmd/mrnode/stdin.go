package main

import (
	"cmp"
	"context"
	"encoding/hex"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"

	"mrnode/mr/client"
	"mrnode/mr/client/scratch"
	"mrnode/mr/files"
	"mrnode/mr/wire"
)

// stdinHasData reports whether standard input is a pipe, a socket or a file, and not a terminal or /dev/null.
func stdinHasData() bool {
	info, err := os.Stdin.Stat()
	return err == nil && (info.Mode().IsRegular() || info.Mode()&(os.ModeNamedPipe|os.ModeSocket) != 0)
}

func isStdin(l wire.Location) bool { return l.Scheme == wire.Client && l.Path == client.StandardInput }

// withStdin calls use with the job's standard input, if it reads that, saved to a file: a task may have to read its input again.
func withStdin(ctx context.Context, spec wire.JobSpec, use func(wire.JobSpec) error) (err error) {
	if !slices.ContainsFunc(spec.Inputs, isStdin) {
		return use(spec)
	}
	// What is taken from a pipe cannot be put back, so the likeliest refusal comes first.
	if spec.Output.Scheme == wire.Client && spec.Output.Path != "" && spec.Key == "" {
		if err := files.CheckOutput(spec.Output.Path); err != nil {
			return refusal{spec.Name, err}
		}
	}
	dir, err := scratch.New()
	if err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, dir.Remove()) }()
	path := filepath.Join(dir.Path, "stdin")
	var suffix string
	err = untilDone(ctx, func() (err error) {
		suffix, err = spool(path, os.Stdin)
		return err
	})
	if ctx.Err() != nil {
		return context.Cause(ctx)
	} else if err != nil {
		return wire.Errorf(wire.Invalid, "cannot save standard input: %v", err).Fix("Set TMPDIR to a directory on a disk with room.")
	}
	spec.Inputs = each(spec.Inputs, func(input wire.Location) wire.Location {
		if isStdin(input) {
			input.Path = path + suffix
		}
		return input
	})
	return use(spec)
}

// signatures match the start of compressed streams, in hex. Jobs tell a file's compression by its name.
var signatures = map[wire.Compression]*regexp.Regexp{
	wire.Gzip:  regexp.MustCompile(`^1f8b08`),
	wire.Zstd:  regexp.MustCompile(`^28b52ffd`),
	wire.Bzip2: regexp.MustCompile(`^425a683[1-9]314159265359`),
}

// spool saves r at path, with a suffix if it is compressed.
func spool(path string, r io.Reader) (suffix string, err error) {
	file, err := os.Create(path)
	if err != nil {
		return "", err
	}
	defer func() { err = cmp.Or(err, file.Close()) }()
	if _, err := io.Copy(file, r); err != nil {
		return "", err
	}
	var start [10]byte
	n, _ := file.ReadAt(start[:], 0) // it may be shorter
	for compression, signature := range signatures {
		if signature.MatchString(hex.EncodeToString(start[:n])) {
			return compression.Suffix(), os.Rename(path, path+compression.Suffix())
		}
	}
	return "", nil
}
