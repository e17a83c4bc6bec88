package raftfsm

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"

	"mrnode/store/durable"
)

// storage is Raft's three stores. It is itself a [raft.StableStore] that outwaits a full disk.
type storage struct {
	log       raft.LogStore
	stable    raft.StableStore
	snapshots raft.SnapshotStore
	close     func() error

	stopped      chan struct{}
	stopRetrying func()
}

// openStorage opens the stores in dir, or in memory if it is empty.
func openStorage(dir string, output io.Writer) (*storage, error) {
	s := &storage{stopped: make(chan struct{})}
	s.stopRetrying = sync.OnceFunc(func() { close(s.stopped) })
	if dir == "" {
		memory := raft.NewInmemStore()
		s.log, s.stable, s.snapshots = memory, memory, raft.NewInmemSnapshotStore()
		s.close = func() error { return nil }
		return s, nil
	}

	var err error
	if s.snapshots, err = raft.NewFileSnapshotStore(dir, 2, output); err != nil {
		return nil, fmt.Errorf("open Raft's snapshots: %w", err)
	}
	bolt, err := raftboltdb.New(raftboltdb.Options{
		Path:        filepath.Join(dir, "log.db"),
		BoltOptions: &bbolt.Options{Timeout: time.Second, FreelistType: bbolt.FreelistMapType},
	})
	if err != nil {
		return nil, fmt.Errorf("open Raft's log: %w", err)
	}
	s.stable, s.close = bolt, bolt.Close
	removeUnfinishedSnapshots(dir)
	if s.log, err = raft.NewLogCache(128, bolt); err == nil {
		// bbolt syncs its file but not the file's name, without which a vote would not survive power loss.
		err = errors.Join(durable.SyncDir(dir), durable.SyncDir(filepath.Dir(dir)))
	}
	if err != nil {
		bolt.Close()
		return nil, fmt.Errorf("open Raft's log: %w", err)
	}
	return s, nil
}

// removeUnfinishedSnapshots removes what a crash left, which Raft passes over but keeps for ever.
func removeUnfinishedSnapshots(dir string) {
	dir = filepath.Join(dir, "snapshots")
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == ".tmp" {
			_ = os.RemoveAll(filepath.Join(dir, entry.Name())) // it only takes space
		}
	}
}

func (s *storage) Get(key []byte) ([]byte, error)       { return s.stable.Get(key) }
func (s *storage) GetUint64(key []byte) (uint64, error) { return s.stable.GetUint64(key) }

// Set saves a vote. A node that is stopping casts none, since its term may not have been saved.
func (s *storage) Set(key, value []byte) error {
	select {
	case <-s.stopped:
		return raft.ErrRaftShutdown
	default:
		return s.stable.Set(key, value)
	}
}

// SetUint64 saves a term, and waits for as long as the disk refuses: Raft panics if this fails.
// Meanwhile the node neither votes nor follows, which is safe.
func (s *storage) SetUint64(key []byte, value uint64) error {
	for {
		if err := s.stable.SetUint64(key, value); err == nil {
			return nil
		}
		select {
		case <-time.After(time.Second):
		case <-s.stopped:
			return nil // a forgotten term does no harm without a vote in it
		}
	}
}
