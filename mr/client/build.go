package client

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"mrnode/mr/client/scratch"
	"mrnode/mr/wire"
)

// BuildError is a package that does not compile.
type BuildError struct {
	error
	Output string // the go command's
}

func (e BuildError) Unwrap() error { return e.error }

// build compiles the package as seen from its directory, which puts it in its own module whichever one the user is in.
func (p *Program) build(ctx context.Context, platform string) (binary []byte, err error) {
	name := p.given
	work, err := scratch.New()
	if err != nil {
		return nil, err
	}
	defer func() { err = cmp.Or(err, work.Remove()) }()

	// Unlike "go build", "go run" keeps what it links in the build cache, so a repeat links nothing.
	// With -exec it hands the executable to cat instead of running it.
	cmd := goCommand(ctx, platform, "run", "-ldflags=-s -w", "-exec=cat", p.target)
	executable := filepath.Join(work.Path, "program")
	if p.Debug { // "go run" leaves out the symbols. Other modules, and so the engine, stay optimised
		cmd = goCommand(ctx, platform, "build", "-trimpath=false", "-gcflags=-N -l", "-gcflags=work=-N -l", "-o", executable, p.target)
	}
	cmd.Dir = p.dir
	cmd.Env = append(cmd.Environ(), "GOTMPDIR="+work.Path)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	binary, err = cmd.Output()
	_, exited := errors.AsType[*exec.ExitError](err)
	switch {
	case err == nil && p.Debug:
		return os.ReadFile(executable)
	case err == nil:
		return binary, nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case errors.Is(err, exec.ErrNotFound):
		return nil, wire.Errorf(wire.Invalid, "cannot build %s: there is no go command in PATH", name).
			Fix(`Install Go, or build the program elsewhere with "CGO_ENABLED=0 go build" and name the binary.`)
	case !exited:
		return nil, wire.Errorf(wire.Invalid, "cannot build %s: %v", name, err).Fix(whatToGive)
	case strings.Contains(stderr.String(), "is not a main package"):
		return nil, wire.Errorf(wire.Invalid, "%s is not a main package", name).Fix(whatToGive)
	case strings.Contains(stderr.String(), "no Go files in"):
		return nil, wire.Errorf(wire.Invalid, "%s is a directory with no Go files", name).Fix(whatToGive)
	case strings.Contains(stderr.String(), "missing go.sum entry"), strings.Contains(stderr.String(), "updates to go.mod needed"):
		return nil, wire.Errorf(wire.Invalid, "%s does not build: its go.mod or go.sum is incomplete", name).Fix(`Run "go mod tidy" in %s.`, p.dir)
	case platform != ThisPlatform:
		return nil, BuildError{
			error: wire.Errorf(wire.Invalid, "%s does not build for %s, which some of the nodes are", name, platform).
				Fix("Fix that, or select the other nodes with --on. Programs are built with CGO_ENABLED=0."),
			Output: stderr.String(),
		}
	}
	return nil, BuildError{
		error:  wire.Errorf(wire.Invalid, "%s does not build", name).Fix("Fix that and run it again. Programs are built with CGO_ENABLED=0."),
		Output: stderr.String(),
	}
}

// findPackage gives the directory of an import path that the current module can resolve, or "".
func findPackage(ctx context.Context, path string) string {
	if !strings.Contains(path, "/") || strings.ContainsAny(path[:1], "./-") || strings.Contains(path, "...") {
		return ""
	}
	dir, _ := goCommand(ctx, ThisPlatform, "list", "-find", "-f={{.Dir}}", path).Output() // then it is just a missing file
	return strings.TrimSpace(string(dir))
}

// goCommand runs the go command for a platform. When ctx ends, so do its compilers.
func goCommand(ctx context.Context, platform string, args ...string) *exec.Cmd {
	system, architecture, _ := strings.Cut(platform, "/")
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+architecture)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	return cmd
}
