package client

import (
	"bytes"
	"context"
	"debug/buildinfo"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
)

// ThisPlatform is that of this machine.
const ThisPlatform = runtime.GOOS + "/" + runtime.GOARCH

// maxProgram keeps a data file that was named by mistake from being read into memory.
const maxProgram = 1 << 30

// slowBuild is how long a build may take before the user is told of it. The first for a platform compiles Go's library.
const slowBuild = 3 * time.Second

const whatToGive = "Name a Go package whose main function calls mr.Main, or a binary built from one."

// Program is a Go package or an executable that links the task engine. It is not safe for concurrent use.
type Program struct {
	Notice func(message string) // if set, is told of each build that is slow
	Debug  bool                 // a package is built for a debugger

	given, name string            // as the user wrote it, and for the job
	dir, target string            // where the go command runs, and what it builds; empty for a binary
	platform    string            // of a binary
	binaries    map[string][]byte // by platform
}

// FindProgram reads a binary, or finds a Go package that is named by its directory, its one file or its import path.
// It never runs the program.
func FindProgram(ctx context.Context, given string) (*Program, error) {
	path := given
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		if dir := findPackage(ctx, given); dir != "" {
			path = dir
			info, err = os.Stat(path)
		}
	}
	if err != nil {
		return nil, unreadableProgram(given, err)
	}
	if path, err = filepath.Abs(path); err != nil {
		return nil, err
	}

	p := &Program{given: given, name: strings.TrimSuffix(filepath.Base(path), ".go"), binaries: make(map[string][]byte)}
	switch {
	case info.IsDir():
		p.dir, p.target = path, "."
	case filepath.Ext(path) == ".go":
		p.dir, p.target = filepath.Dir(path), path
	case !info.Mode().IsRegular() || info.Size() > maxProgram:
		return nil, wire.Errorf(wire.Invalid, "%s is not an mr program: it is not a regular file of at most 1GiB", given).Fix(whatToGive)
	default:
		binary, err := os.ReadFile(path)
		if err != nil {
			return nil, unreadableProgram(given, err)
		}
		if p.platform, err = inspect(given, binary); err != nil {
			return nil, err
		}
		p.binaries[p.platform] = binary
	}
	return p, nil
}

func (p *Program) isPackage() bool { return p.target != "" }

// Equip gives a job its name and this program. A package is built for each of platforms, or with none for this machine.
func (p *Program) Equip(ctx context.Context, job *Job, platforms ...string) error {
	if !p.isPackage() {
		platforms = []string{p.platform}
	} else if len(platforms) == 0 {
		platforms = []string{ThisPlatform}
	}
	job.Spec.Name, job.Spec.Platforms, job.Programs = p.name, platforms, nil
	for _, platform := range platforms {
		binary, err := p.Binary(ctx, platform)
		if err != nil {
			return err
		}
		job.Programs = append(job.Programs, binary)
	}
	return nil
}

// Binary gives the program's executable for a platform such as "linux/arm64", which it builds at most once.
func (p *Program) Binary(ctx context.Context, platform string) ([]byte, error) {
	if binary, ok := p.binaries[platform]; ok {
		return binary, nil
	}
	if !p.isPackage() {
		return nil, wire.Errorf(wire.Invalid, "%s is built for %s, and has to run on %s", p.given, p.platform, platform).
			Fix("Build it for that, or name its Go package instead.")
	}
	if p.Notice != nil {
		defer time.AfterFunc(slowBuild, func() { p.Notice(fmt.Sprintf("building %s for %s", p.given, platform)) }).Stop()
	}
	binary, err := p.build(ctx, platform)
	if err != nil {
		return nil, err
	}
	if _, err := inspect(p.given, binary); err != nil {
		return nil, err
	}
	p.binaries[platform] = binary
	return binary, nil
}

func unreadableProgram(name string, err error) error {
	return wire.Errorf(wire.Invalid, "cannot read the program %s: %v", name, errors.Unwrap(err)).Fix(whatToGive)
}

// inspect checks that binary is an mr program and gives its platform.
func inspect(name string, binary []byte) (string, error) {
	info, err := buildinfo.Read(bytes.NewReader(binary))
	if err != nil {
		return "", wire.Errorf(wire.Invalid, "%s is not an mr program: it is not a Go executable", name).Fix(whatToGive)
	}
	// mrnode itself serves tasks too, but only those of commands.
	if !taskwire.IsProgram(binary) || info.Path == "mrnode/cmd/mrnode" {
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
