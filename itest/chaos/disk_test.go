//go:build linux

package chaos

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"mrnode/itest/fleet"
	"mrnode/itest/lab"
	"mrnode/mr/wire"
)

// requireQuiet fails if a node has flooded its log.
func requireQuiet(t *testing.T, c *lab.Cluster) {
	t.Helper()
	for _, h := range c.Hosts {
		lines := 0
		for _, event := range h.Events() {
			if event.Level != "DEBUG" {
				lines++
			}
		}
		if lines > 100 {
			t.Errorf("%s has logged %d lines", h.Name, lines)
		}
	}
}

func isFull(n wire.NodeStatus) bool { return notes(n, "is full") }

func TestNodeShortOfSpace(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		name   string
		leader bool
		leave  int64
	}{
		{"a follower fills up", false, 40 << 20}, // enough to be given work, and too little to finish it
		{"the leader fills up", true, 40 << 20},
		{"the leader has no byte left", true, 0},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			c := start(t, lab.Shape{Nodes: 3, Disks: lab.Tmpfs})
			victim := c.Leader()
			if !test.leader {
				victim = c.Others(victim)[0]
			}
			must(t, victim.Disk.Fill(test.leave))
			// The reduces wait, so that the map output stays until the disk has been seen full.
			j := newJob(t, c, newInput(t, c, 40_000), "wait=seen task=reduce-*").randomize().shareOutput().submit()
			awaitNode(t, c, victim, isFull)
			must(t, j.board.Open("seen"))
			j.finish()

			must(t, victim.Disk.Free())
			awaitRest(t, c)
			awaitWork(t, c, victim)
			requireQuiet(t, c)
		})
	}
}

func TestEveryNodeShortOfSpace(t *testing.T) {
	t.Parallel()
	c := start(t, lab.Shape{Nodes: 3, Disks: lab.Tmpfs})
	j := newJob(t, c, newInput(t, c, 100), "wait=filled task=map-*").submit()
	j.awaitBegun(1)
	for _, h := range c.Hosts {
		must(t, h.Disk.Fill(20<<20))
	}
	must(t, j.board.Open("filled"))
	if status := j.wait(); status.State != wire.JobFailed || !regexp.MustCompile(`n\d: .* is full`).MatchString(status.Error.Message) {
		t.Fatalf("the job should fail and name a node with a full disk, and is %s: %v", status.State, status.Error)
	}

	for _, h := range c.Hosts {
		must(t, h.Disk.Free())
		awaitNode(t, c, h, func(n wire.NodeStatus) bool { return !isFull(n) })
	}
	_, err := c.Client.Retry(j.ctx, j.id)
	must(t, err)
	j.finish()
	awaitRest(t, c)
	requireQuiet(t, c)
}

// Every other test of power loss would prove nothing without this.
func TestPowerLossDropsWhatWasNotSynced(t *testing.T) {
	t.Parallel()
	c := start(t, lab.Shape{Nodes: 1, Disks: lab.Image})
	h := c.Hosts[0]
	bootID := func() string {
		id, err := os.ReadFile(fmt.Sprintf("/proc/%d/root/proc/sys/kernel/random/boot_id", h.PID()))
		must(t, err)
		return string(id)
	}
	before := bootID()
	file, err := os.Create(filepath.Join(c.Shared.Dir, "old"))
	must(t, err)
	_, err = file.WriteString("synced")
	must(t, err)
	must(t, file.Sync())
	_, err = file.WriteAt([]byte("lost"), 0)
	must(t, err)
	must(t, file.Close())
	must(t, os.Rename(file.Name(), filepath.Join(c.Shared.Dir, "new")))

	must(t, c.CutPower(limited(t), nil, h))
	if text, err := os.ReadFile(file.Name()); string(text) != "synced" {
		t.Errorf("the file holds %q: %v", text, err)
	}
	must(t, h.Start())
	must(t, h.WaitUp(limited(t)))
	if bootID() == before {
		t.Error("the boot ID is the same")
	}
}

// Every node loses power while one writes a snapshot, with a job finished, one running and one just acknowledged.
func TestPowerLossDuringSnapshot(t *testing.T) {
	t.Parallel()
	c := start(t, lab.Shape{Nodes: 3, Disks: lab.Image})
	input := newInput(t, c, 100)
	finished := newJob(t, c, input).shareOutput().submit()
	finished.wait()
	uncollected := newJob(t, c, input).submit()
	uncollected.wait()
	running := newJob(t, c, input, "wait=end task=reduce-0").randomize().uploadInput().shareOutput().submit()
	running.awaitBegun(mapTasks + reducers)
	acknowledged := newJob(t, c, input, "wait=end task=map-0").submit()

	killDuringSnapshot(t, c)
	must(t, c.CutPower(running.ctx, newRandom(*firstSeed, 0), c.Hosts...))
	if partial, _ := filepath.Glob(filepath.Join(c.Dir, "n?", "node", "state", "raft", "snapshots", "*.tmp")); len(partial) == 0 {
		t.Error("no node is left with half a snapshot")
	}
	must(t, lab.Boot(c.Hosts[2], c.Hosts[0], c.Hosts[1]))
	for _, j := range []*job{finished, uncollected, running, acknowledged} {
		must(t, j.board.Open("end"))
		j.finish()
	}
	awaitRest(t, c)
}

// killDuringSnapshot lengthens the log, and kills every node once one has written a snapshot's state and
// is about to complete its description. The kernel holds up each opening of a file until it has been looked at here.
func killDuringSnapshot(t *testing.T, c *lab.Cluster) {
	fd, err := unix.FanotifyInit(unix.FAN_CLASS_CONTENT|unix.FAN_CLOEXEC|unix.FAN_NONBLOCK, unix.O_RDONLY|unix.O_CLOEXEC)
	if err != nil {
		t.Skip("this kernel cannot hold up the opening of a file: ", err)
	}
	openings := os.NewFile(uintptr(fd), "fanotify")
	defer openings.Close()
	for _, h := range c.Hosts {
		if err := unix.FanotifyMark(fd, unix.FAN_MARK_ADD|unix.FAN_MARK_FILESYSTEM, unix.FAN_OPEN_PERM, unix.AT_FDCWD, h.Disk.Dir); err != nil {
			t.Skip("this kernel cannot hold up the opening of a file: ", err)
		}
	}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go fleet.FillLog(ctx, c.Client) //nolint:errcheck // the kill cuts it short
	must(t, openings.SetReadDeadline(time.Now().Add(timeLimit)))
	for described := map[string]bool{}; ; {
		var opening unix.FanotifyEventMetadata
		must(t, binary.Read(openings, binary.NativeEndian, &opening))
		path, err := os.Readlink(fmt.Sprint("/proc/self/fd/", opening.Fd))
		must(t, errors.Join(err, unix.Close(int(opening.Fd))))
		if described[path] {
			lab.Kill(c.Hosts...)
			return
		}
		described[path] = strings.HasSuffix(path, ".tmp/meta.json")
		must(t, binary.Write(openings, binary.NativeEndian, unix.FanotifyResponse{Fd: opening.Fd, Response: unix.FAN_ALLOW}))
	}
}
