//go:build linux

// Package lab gives the nodes of a fleet machines of their own: a network that can be cut, slowed and made
// to lose packets, and disks that can fill up and lose power.
//
// All of that lives in a mount and a network namespace that end with the process, however it ends,
// and that have no route to anywhere else.
package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"

	"mrnode/itest/fleet"
)

// dirVariable tells a process that it is inside a lab's namespaces, and where the lab's directory is.
const dirVariable = "MRNODE_LAB"

// Lab is a place to run clusters. It is safe for concurrent use.
type Lab struct {
	Binaries fleet.Binaries

	dir      string
	program  []byte
	exposed  error // why there are no namespaces, if so
	clusters atomic.Int32
}

// Main builds mrnode and the trial job, and returns the exit status of body. Where it may, it starts this
// program again in new namespaces and calls body there, so call it before doing anything else.
func Main(body func(*Lab) int) int {
	status, err := enter(body)
	if err != nil {
		fmt.Fprintln(os.Stderr, "lab:", err)
		return 1
	}
	return status
}

func enter(body func(*Lab) int) (status int, err error) {
	l := &Lab{dir: os.Getenv(dirVariable)}
	inside := l.dir != ""
	if !inside {
		if l.dir, err = fleet.TempDir(""); err != nil {
			return 0, err
		}
		defer os.RemoveAll(l.dir)
	}
	l.Binaries = fleet.Binaries(filepath.Join(l.dir, "bin"))
	if inside {
		err = l.furnish()
	} else if _, err = fleet.Build(context.Background(), string(l.Binaries), "mrnode/itest/jobs/trial"); err == nil {
		if status, l.exposed = l.runIsolated(); l.exposed == nil {
			return status, nil
		}
	}
	if err != nil {
		return 0, err
	}
	if l.program, err = os.ReadFile(l.Binaries.Path("trial")); err != nil {
		return 0, err
	}
	return body(l), nil
}

// runIsolated runs this program in new namespaces. It fails only if they can't be made.
func (l *Lab) runIsolated() (status int, err error) {
	if err := needTools("ip", "mount"); err != nil {
		return 0, err
	}
	cmd := exec.Command("/proc/self/exe", os.Args[1:]...)
	cmd.Env = append(os.Environ(), dirVariable+"="+l.dir)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS | syscall.CLONE_NEWNET, Pdeathsig: syscall.SIGKILL}
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM, syscall.SIGQUIT)
	defer signal.Stop(signals)
	if err := cmd.Start(); err != nil {
		return 0, fmt.Errorf("making namespaces needs root: %w", err)
	}
	go func() { _ = cmd.Process.Signal(<-signals) }() // it may have ended already
	if cmd.Wait() != nil {
		return max(1, cmd.ProcessState.ExitCode()), nil
	}
	return 0, nil
}

// furnish prepares the new namespaces.
func (l *Lab) furnish() error {
	return steps(
		[]string{"ip", "link", "set", "lo", "up"},
		// Go has cut these mounts off from the machine's. Sharing them anew lets an unmount reach the hosts' own views.
		[]string{"mount", "--make-rshared", "/"},
		[]string{"mount", "--mkdir", "-t", "tmpfs", "images", l.imageDir()},
	)
}

// imageDir is in memory, which makes a disk image's syncs cheap and no less real to its file system.
func (l *Lab) imageDir() string { return filepath.Join(l.dir, "images") }

// Lacks says why clusters of that shape can't be had here, or returns nil.
func (l *Lab) Lacks(shape Shape) error {
	var lacks []error
	if shape.Network {
		lacks = append(lacks, l.exposed, needTools("nft", "nsenter", "unshare"))
	}
	if shape.Delay > 0 {
		lacks = append(lacks, needTools("vde_switch", "wirefilter"))
	}
	if shape.Disks != Plain {
		lacks = append(lacks, l.exposed)
	}
	if shape.Disks == Image {
		_, err := os.Stat("/dev/loop-control")
		lacks = append(lacks, err, needTools("mkfs.ext4", "unshare"))
	}
	return cmp.Or(lacks...)
}

func needTools(names ...string) error {
	for _, name := range names {
		if _, err := exec.LookPath(name); err != nil {
			return errors.New(name + " is not installed; .ci/run names the packages")
		}
	}
	return nil
}

// steps runs command lines until one fails.
func steps(lines ...[]string) error {
	for _, line := range lines {
		if output, err := exec.Command(line[0], line[1:]...).CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w: %s", strings.Join(line, " "), err, output)
		}
	}
	return nil
}
