//go:build linux

package chaos

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"mrnode/itest/fleet"
	"mrnode/itest/lab"
)

// fault is something that goes wrong for a while.
type fault struct {
	name   string
	fits   func(lab.Shape) bool
	target target
	inject func(s strike) (lift func() error, err error)
}

// target says whom a fault strikes.
type target int

const (
	anyone target = iota // the leader, or the node that has just begun an attempt
	theLeader
	everyone
)

// strike is one occasion of a fault.
type strike struct {
	ctx     context.Context
	cluster *lab.Cluster
	victims []*lab.Host
	random  *rand.Rand
}

// errMissed means that a fault found nothing to damage.
var errMissed = errors.New("there was nothing to damage")

func always(lab.Shape) bool           { return true }
func networked(shape lab.Shape) bool  { return shape.Network }
func smallDisks(shape lab.Shape) bool { return shape.Disks != lab.Plain }
func images(shape lab.Shape) bool     { return shape.Disks == lab.Image }

var faults = []fault{
	{"kill -9", always, anyone, kill},
	{"kill -9 of the leader", always, theLeader, kill},
	{"kill -9 of every node", always, everyone, kill},
	{"SIGSTOP", always, anyone, freeze},
	{"flipped bytes in the shuffle store", always, anyone, flip("shuffle")},
	{"flipped bytes in chunks", always, anyone, flip("chunks")},
	{"full disk", smallDisks, anyone, fill},
	{"power loss", images, anyone, cutPower},
	{"power loss on every node", images, everyone, cutPower},
	{"partition", networked, anyone, partition},
	{"partition between two nodes", networked, anyone, cutLink},
	{"one-way partition", networked, anyone, partitionOneWay},
	{"packet loss", networked, anyone, losePackets},
}

// mild faults touch neither a node's process nor its disk.
var mild = []string{"SIGSTOP", "partition", "partition between two nodes", "one-way partition", "packet loss"}

// faultsFor lists the faults that a cluster of that shape can suffer.
func faultsFor(shape lab.Shape) []fault {
	return slices.DeleteFunc(slices.Clone(faults), func(f fault) bool { return !f.fits(shape) })
}

// reboot brings the victims back in any order.
func (s strike) reboot() error {
	s.random.Shuffle(len(s.victims), func(a, b int) { s.victims[a], s.victims[b] = s.victims[b], s.victims[a] })
	return lab.Boot(s.victims...)
}

func kill(s strike) (func() error, error) {
	lab.Kill(s.victims...)
	return s.reboot, nil
}

func freeze(s strike) (func() error, error) {
	victim := s.victims[0]
	return func() error { return victim.Signal(syscall.SIGCONT) }, victim.Signal(syscall.SIGSTOP)
}

func cutPower(s strike) (func() error, error) {
	tearing := s.random
	if s.random.IntN(2) == 0 {
		tearing = nil
	}
	return s.reboot, s.cluster.CutPower(s.ctx, tearing, s.victims...)
}

func fill(s strike) (func() error, error) {
	return s.victims[0].Disk.Free, s.victims[0].Disk.Fill(0)
}

// flip damages every file in one of a node's directories, for good.
func flip(dir string) func(strike) (func() error, error) {
	return func(s strike) (func() error, error) {
		err := errMissed
		for _, path := range fleet.Files(filepath.Join(s.victims[0].Dir, dir)) {
			if flipBytes(path, s.random) {
				err = nil
			}
		}
		return func() error { return nil }, err
	}
}

// flipBytes flips a few bits, and reports whether it could: the file may be empty, or gone.
func flipBytes(path string, random *rand.Rand) (flipped bool) {
	file, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return false
	}
	defer file.Close()
	data, _ := io.ReadAll(io.LimitReader(file, 1<<20))
	for len(data) > 0 && data[len(data)-1] == 0 { // room that was claimed ahead
		data = data[:len(data)-1]
	}
	for range min(len(data), 8) {
		at := random.IntN(len(data))
		_, err := file.WriteAt([]byte{data[at] ^ 1<<random.IntN(8)}, int64(at))
		flipped = flipped || err == nil
	}
	return flipped
}

// sever applies a rule to all that passes between two groups of hosts, in both directions.
func sever(rule lab.Rule, these, those []*lab.Host) (func() error, error) {
	var lifts []func() error
	var errs []error
	for _, h := range slices.Concat(these, those) {
		peers := these
		if slices.Contains(these, h) {
			peers = those
		}
		lift, err := h.Filter(rule, peers...)
		lifts, errs = append(lifts, lift), append(errs, err)
	}
	return func() (err error) {
		for _, lift := range lifts {
			err = errors.Join(err, lift())
		}
		return err
	}, errors.Join(errs...)
}

// peers gives the hosts other than the victims, in random order.
func (s strike) peers() []*lab.Host {
	peers := s.cluster.Others(s.victims...)
	s.random.Shuffle(len(peers), func(a, b int) { peers[a], peers[b] = peers[b], peers[a] })
	return peers
}

// partition cuts off the victim, with up to half of the cluster on its side.
func partition(s strike) (func() error, error) {
	peers := s.peers()
	company := s.random.IntN(len(s.cluster.Hosts) / 2)
	return sever(lab.Drop, slices.Concat(s.victims, peers[:company]), peers[company:])
}

func cutLink(s strike) (func() error, error) { return sever(lab.Drop, s.victims, s.peers()[:1]) }

func partitionOneWay(s strike) (func() error, error) {
	rules := []lab.Rule{lab.Drop, lab.DropCalls, lab.DropAnswers, lab.RefuseCalls}
	return s.victims[0].Filter(rules[s.random.IntN(len(rules))], s.peers()...)
}

func losePackets(s strike) (func() error, error) {
	return sever(lab.Lose(5+s.random.IntN(36)), s.victims, s.peers())
}
