// Package program turns the PROGRAM of "mrnode run" into an executable that nodes can run.
package program

import (
	"bytes"
	"context"
	"debug/buildinfo"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
)

// maxSize keeps a data file that was named by mistake from being read into memory.
const maxSize = 1 << 30

const whatToGive = "Name a Go package whose main function calls mr.Main, or a binary built from one."

// Program is an executable that links the task engine.
type Program struct {
	Name     string
	Platform string // as "linux/amd64"
	Binary   []byte
}

// Load reads a binary, or builds a Go package that is named by its directory, its one file or its import path.
// It never runs the program.
func Load(ctx context.Context, name string) (Program, error) {
	path := name
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		if dir := findPackage(ctx, name); dir != "" {
			path = dir
			info, err = os.Stat(path)
		}
	}
	if err != nil {
		return Program{}, unreadable(name, err)
	}
	if path, err = filepath.Abs(path); err != nil {
		return Program{}, err
	}

	program := Program{Name: strings.TrimSuffix(filepath.Base(path), ".go")}
	switch {
	case info.IsDir():
		program.Binary, err = build(ctx, name, path, ".")
	case filepath.Ext(path) == ".go":
		program.Binary, err = build(ctx, name, filepath.Dir(path), path)
	case !info.Mode().IsRegular() || info.Size() > maxSize:
		err = wire.Errorf(wire.Invalid, "%s is not an mr program: it is not a regular file of at most 1GiB", name).Fix(whatToGive)
	default:
		if program.Binary, err = os.ReadFile(path); err != nil {
			err = unreadable(name, err)
		}
	}
	if err != nil {
		return Program{}, err
	}
	program.Platform, err = inspect(name, program.Binary)
	return program, err
}

func unreadable(name string, err error) error {
	return wire.Errorf(wire.Invalid, "cannot read the program %s: %v", name, errors.Unwrap(err)).Fix(whatToGive)
}

// inspect checks that binary is an mr program and gives its platform.
func inspect(name string, binary []byte) (string, error) {
	info, err := buildinfo.Read(bytes.NewReader(binary))
	if err != nil {
		return "", wire.Errorf(wire.Invalid, "%s is not an mr program: it is not a Go executable", name).Fix(whatToGive)
	}
	if !taskwire.IsProgram(binary) {
		return "", wire.Errorf(wire.Invalid, "%s is not an mr program: it does not call mr.Main", name).Fix(whatToGive)
	}
	settings := make(map[string]string)
	for _, setting := range info.Settings {
		settings[setting.Key] = setting.Value
	}
	if settings["GOOS"] == "" || settings["GOARCH"] == "" {
		return "", wire.Errorf(wire.Invalid, "%s does not record which platform it is for", name).Fix(`Build it with "go build".`)
	}
	return settings["GOOS"] + "/" + settings["GOARCH"], nil
}
