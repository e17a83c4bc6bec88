package raftfsm

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"mrnode/mr/wire"
)

var quiet = slog.New(slog.DiscardHandler)

// lead opens the log of a sole voter and waits for its election, which with this patience only a shortcut can bring.
func lead(t testing.TB, dir string) (*Log, *Machine) {
	t.Helper()
	machine := NewMachine(func(err error) { t.Error(err) })
	log, err := OpenLog(LogConfig{ID: "a", Founders: []wire.NodeID{"a"}, Dir: dir, Patience: time.Hour, Logger: quiet}, machine)
	if err != nil {
		t.Fatal(err)
	}
	<-log.Leading()
	if err := log.Barrier(t.Context()); err != nil {
		t.Fatal(err)
	}
	return log, machine
}

func TestStateSurvivesRestartSnapshotAndRecovery(t *testing.T) {
	dir := t.TempDir()
	log, machine := lead(t, dir)
	_, err := log.Commit(t.Context(), finishJob(1)...)
	err = errors.Join(err, log.raft.Snapshot().Error())
	_, again := log.Commit(t.Context(), finishJob(2)...)
	if err := errors.Join(err, again, log.ChangeSeat(t.Context(), SeatChange{AddStandby, "b"}), log.Close()); err != nil {
		t.Fatal(err)
	}
	want := seal(machine.state)

	log, machine = lead(t, dir)
	if _, standbys := log.Seats(); !bytes.Equal(seal(machine.state), want) || !slices.Equal(standbys, []wire.NodeID{"b"}) {
		t.Errorf("after a restart there are %d jobs and the standbys %v", len(machine.state.Jobs), standbys)
	}
	if err := log.Close(); err != nil {
		t.Fatal(err)
	}

	if _, err := Recover(dir, "a", quiet); err != nil {
		t.Fatal(err)
	}
	log, machine = lead(t, dir)
	defer log.Close()
	if _, standbys := log.Seats(); !bytes.Equal(seal(machine.state), want) || len(standbys) != 0 {
		t.Errorf("after a recovery there are %d jobs and the standbys %v", len(machine.state.Jobs), standbys)
	}
}

func TestFoundingThatWasCutShortIsFinished(t *testing.T) {
	dir := t.TempDir()
	storage, err := openStorage(dir, debugOutput(quiet))
	if err != nil {
		t.Fatal(err)
	}
	err = raft.BootstrapCluster(raftSettings("a", time.Hour, debugOutput(quiet)), raft.NewInmemStore(), storage.stable,
		storage.snapshots, nil, votersOnly([]wire.NodeID{"a"})) // the term reaches the disk, and the entry does not
	if err := errors.Join(err, storage.close()); err != nil {
		t.Fatal(err)
	}
	log, err := OpenLog(LogConfig{ID: "a", Founders: []wire.NodeID{"a"}, Dir: dir, Patience: time.Hour, Logger: quiet}, NewMachine(nil))
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	if voters, _ := log.Seats(); len(voters) != 1 {
		t.Errorf("the voters are %v", voters)
	}
}

func TestASnapshotThatACrashCutShortIsRemoved(t *testing.T) {
	dir := t.TempDir()
	snapshots, err := raft.NewFileSnapshotStore(dir, 1, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	_, transport := raft.NewInmemTransport("a")
	sink, err := snapshots.Create(raft.SnapshotVersionMax, 1, 1, raft.Configuration{}, 1, transport)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = sink.Cancel() }() // its files are gone by then
	log, _ := lead(t, dir)
	defer log.Close()
	if left, err := os.ReadDir(filepath.Join(dir, "snapshots")); err != nil || len(left) > 0 {
		t.Errorf("there is still %v: %v", left, err)
	}
}

func TestRecoverRefusesANodeWithNoLog(t *testing.T) {
	if _, err := Recover(t.TempDir(), "a", quiet); !wire.HasCode(err, wire.Invalid) {
		t.Errorf("got %v", err)
	}
}

func TestMachineHaltsAtAnEntryThatItCannotRead(t *testing.T) {
	good := seal(Entry{Commands: finishJob(1)})
	for cause, at := range map[string]int{"format version 3": 0, "checksum": len(good) - 1} {
		var broken error
		machine := NewMachine(func(err error) { broken = err })
		bad := slices.Clone(good)
		bad[at] ^= 2
		machine.Apply(&raft.Log{Index: 1, Data: bad})
		machine.Apply(&raft.Log{Index: 2, Data: good})
		if broken == nil || !strings.Contains(broken.Error(), cause) || len(machine.state.Jobs) != 0 {
			t.Errorf("got %v and %d jobs, want word of the %s and none", broken, len(machine.state.Jobs), cause)
		}
	}
}

// BenchmarkCommit is a sole voter's time to encode, sync and decode an entry of outcomes with twelve counters each.
func BenchmarkCommit(b *testing.B) {
	outcome := &wire.Outcome{Counters: slices.Repeat([]wire.Counter{{Group: wire.BuiltinCounters, Name: "input-records", Value: 1e6}}, 12)}
	for _, outcomes := range []int{1, 64} {
		b.Run(fmt.Sprint(outcomes, "outcomes"), func(b *testing.B) {
			log, _ := lead(b, b.TempDir())
			defer log.Close()
			for b.Loop() {
				if _, err := log.Commit(b.Context(), slices.Repeat([]Command{{Outcome: outcome}}, outcomes)...); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
