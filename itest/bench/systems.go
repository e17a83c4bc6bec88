package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"mrnode/itest/fleet"
)

// The two systems that are mrnode. Any other is a peer.
const (
	embedded = "embedded"
	cluster  = "cluster"
)

const (
	hadoop = "hadoop"
	spark  = "spark"
)

func onJVM(system string) bool { return system == hadoop || system == spark }

func isPeer(system string) bool { return system != embedded && system != cluster }

// prepare installs the peers that are missing, and gives each job's input.
func (b *bench) prepare(ctx context.Context) (inputs []string, err error) {
	for _, system := range b.systems {
		if len(b.jobs) > 0 && isPeer(system) {
			if err := b.needPeer(ctx, system); err != nil {
				return nil, err
			}
		}
	}
	for _, job := range b.jobs {
		input, err := b.peers(ctx, "input", job, strconv.Itoa(b.megabytes))
		if err != nil {
			return nil, err
		}
		if input, err = filepath.Abs(input); err != nil {
			return nil, err
		}
		inputs = append(inputs, input)
	}
	return inputs, nil
}

func (b *bench) needPeer(ctx context.Context, peer string) error {
	_, err := b.peers(ctx, "ready", peer)
	if err != nil {
		_, err = b.peers(ctx, "install")
	}
	return err
}

// peers runs the script and gives what it printed.
func (b *bench) peers(ctx context.Context, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, b.script, args...)
	cmd.Stderr = os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	stdout, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("peers %s: %w", strings.Join(args, " "), err)
	}
	return strings.TrimSpace(string(stdout)), nil
}

// measure runs a job once. The flags are for "mrnode run".
func (b *bench) measure(ctx context.Context, system, job, input, output string, flags ...string) (cost sample, err error) {
	if !isPeer(system) {
		args := []string{"run", b.binaries.Path(job), "-i", place(system, input), "-o", place(system, output)}
		return b.mrnode(ctx, system, nil, slices.Concat(args, flags, b.runFlags)...)
	}
	row, err := b.peers(ctx, "run", system, job, input, output)
	if err != nil {
		return cost, err
	}
	layout, fields := system+" "+job+" %f %d", []any{&cost.seconds, &cost.peak}
	if system == spark { // its time less start-up follows, and is the one that counts
		layout, fields = layout+" %f", append(fields, &cost.seconds)
	}
	_, err = fmt.Sscanf(row, layout, fields...)
	cost.peak <<= 20
	return cost, err
}

// time gives the seconds of [bench.measure].
func (b *bench) time(ctx context.Context, system, job, input, output string) (seconds float64, err error) {
	cost, err := b.measure(ctx, system, job, input, output)
	return cost.seconds, err
}

// timeMrnode gives the seconds that a program takes with those flags alone.
func (b *bench) timeMrnode(ctx context.Context, system, program string, flags []string) (seconds float64, err error) {
	cost, err := b.mrnode(ctx, system, nil, slices.Concat([]string{"run", b.binaries.Path(program)}, flags)...)
	return cost.seconds, err
}

// mrnode runs a command. It needs no sync of its own: a job reports success only once its output is on disk.
func (b *bench) mrnode(ctx context.Context, system string, stdout io.Writer, args ...string) (sample, error) {
	cli, nodes := b.fleet.CLI(), b.nodePIDs()
	if system == embedded {
		cli, nodes, args = fleet.CLI{Mrnode: b.binaries.Mrnode()}, nil, slices.Concat(args[:1], []string{"--local"}, args[1:])
	}
	cmd := cli.Command(ctx, args...)
	cmd.Stdout = stdout
	return watchCommand(cmd, nodes...)
}

func (b *bench) nodePIDs() (pids []int) {
	for _, n := range b.fleet.Nodes {
		pids = append(pids, n.PID())
	}
	return pids
}

// place gives the location at which a system finds a path without a copy.
func place(system, path string) string {
	if system == cluster {
		return "shared:" + path
	}
	return path
}
