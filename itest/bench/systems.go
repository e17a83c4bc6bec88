package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"mrnode/itest/fleet"
)

// The two systems that are mrnode. Any other is a peer.
const (
	embedded = "embedded"
	cluster  = "cluster"
)

func isPeer(system string) bool { return system != embedded && system != cluster }

// prepare installs the peers that are missing, and gives each job's input.
func (b *bench) prepare(ctx context.Context) (inputs []string, err error) {
	for _, system := range b.systems {
		if len(b.jobs) == 0 || !isPeer(system) {
			continue
		}
		if _, err := b.peers(ctx, "ready", system); err != nil {
			if _, err := b.peers(ctx, "install"); err != nil {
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

// time runs a job once and gives the seconds that it took.
func (b *bench) time(ctx context.Context, system, job, input, output string) (seconds float64, err error) {
	if isPeer(system) {
		row, err := b.peers(ctx, "run", system, job, input, output)
		if err == nil {
			_, err = fmt.Sscanf(row, system+" "+job+" %f", &seconds)
		}
		return seconds, err
	}
	if system == cluster {
		input, output = "shared:"+input, "shared:"+output
	}
	return b.timeMrnode(ctx, system, job, append([]string{"-i", input, "-o", output}, b.runFlags...))
}

// timeMrnode needs no sync of its own: mrnode reports success only once the output is on disk.
func (b *bench) timeMrnode(ctx context.Context, system, job string, flags []string) (seconds float64, err error) {
	cli, args := b.fleet.CLI(), slices.Concat([]string{"run", b.binaries.Path(job)}, flags)
	if system == embedded {
		cli, args = fleet.CLI{Mrnode: b.binaries.Mrnode()}, append(args, "--local")
	}
	began := time.Now()
	_, err = cli.Run(ctx, args...)
	return time.Since(began).Seconds(), err
}
