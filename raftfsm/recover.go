package raftfsm

import (
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/hashicorp/raft"

	"mrnode/mr/wire"
)

// Recover makes a stopped node the only voter of the log in dir, and returns the state that results.
// Every entry there counts as committed, and any that only other nodes had is lost.
func Recover(dir string, id wire.NodeID, logger *slog.Logger) (*State, error) {
	output := debugOutput(logger)
	storage, err := openStorage(dir, output)
	if err != nil {
		return nil, err
	}
	defer storage.close() //nolint:errcheck // every write was synced when it was made

	if last, err := storage.log.LastIndex(); err != nil {
		return nil, err
	} else if snapshots, _ := storage.snapshots.List(); last == 0 && len(snapshots) == 0 {
		return nil, wire.Errorf(wire.Invalid, "this node never had a seat, so it has no copy of the log").
			Fix(`Run "mrnode recover" on a node that was a voter or a standby.`)
	}
	var unreadable error
	machine := NewMachine(func(err error) { unreadable = err })
	_, transport := raft.NewInmemTransport(raft.ServerAddress(id))
	err = raft.RecoverCluster(raftSettings(id, time.Second, output), machine,
		storage.log, storage.stable, storage.snapshots, transport, votersOnly([]wire.NodeID{id}))
	if err := errors.Join(unreadable, err); err != nil {
		return nil, fmt.Errorf("replay the log: %w", err)
	}
	return machine.state, nil
}
