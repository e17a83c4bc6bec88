package fleet

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"slices"
)

// Binaries is a directory of executables, each named after its package.
type Binaries string

// Build builds mrnode and the given packages into dir, stripped and without cgo as they are shipped.
// The working directory must be in this module.
func Build(ctx context.Context, dir string, packages ...string) (Binaries, error) {
	return Variant{}.Build(ctx, dir, packages...)
}

// Variant is another way to build.
type Variant struct {
	Env, Flags []string // for the go command
}

// Build is as the function [Build].
func (v Variant) Build(ctx context.Context, dir string, packages ...string) (Binaries, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return "", err
	}
	args := slices.Concat([]string{"build", "-buildvcs=false", "-ldflags=-s -w", "-o", dir + "/"}, v.Flags, []string{"mrnode/cmd/mrnode"}, packages)
	cmd := exec.CommandContext(ctx, "go", args...)
	cmd.Env = slices.Concat(os.Environ(), []string{"CGO_ENABLED=0"}, v.Env)
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build: %w\n%s", err, output)
	}
	return Binaries(dir), nil
}

// Path gives the executable of a package, or of the last element of its path.
func (b Binaries) Path(pkg string) string { return filepath.Join(string(b), path.Base(pkg)) }

// Mrnode gives the mrnode executable.
func (b Binaries) Mrnode() string { return b.Path("mrnode") }

// TempDir makes a directory that a node may live under. Unlike those of [os.MkdirTemp] and package
// testing, it lets in the unprivileged user as whom a root node runs its tasks. The caller removes it.
func TempDir(parent string) (string, error) {
	dir, err := os.MkdirTemp(parent, "mrnode-fleet-")
	if err != nil {
		return "", err
	}
	if err := os.Chmod(dir, 0o755); err != nil {
		return "", err
	}
	return filepath.Abs(dir)
}
