package raftfsm

import (
	"fmt"
	"path/filepath"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"

	"mrnode/mr/wire"
)

// CheckFormat refuses a log whose latest command has an unknown format, and writes nothing. The machine would halt
// there too, but only after the node had voted and taken entries. Any other trouble is left for [OpenLog] to report.
func CheckFormat(dir string) error {
	path := filepath.Join(dir, "log.db")
	if data := latestCommand(path); data != nil {
		if _, err := unseal[Entry](data); wire.HasCode(err, wire.Invalid) {
			return fmt.Errorf("read the Raft log %q: %w", path, err)
		}
	}
	return nil
}

func latestCommand(path string) []byte {
	log, err := raftboltdb.New(raftboltdb.Options{Path: path, BoltOptions: &bbolt.Options{ReadOnly: true, Timeout: time.Millisecond}})
	if err != nil {
		return nil
	}
	defer log.Close()
	// A founding that was cut short may have left no buckets, which the store takes for granted.
	defer func() { _ = recover() }()
	index, _ := log.LastIndex()
	for entry := (raft.Log{}); log.GetLog(index, &entry) == nil; index-- {
		if entry.Type == raft.LogCommand {
			return entry.Data
		}
	}
	return nil
}
