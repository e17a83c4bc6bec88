package itest

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
)

func TestLookingAtAnIdleClusterWritesNothing(t *testing.T) {
	r := newCluster(t, 3, steady)
	log := filepath.Join(r.leader().Dir, "state", "raft", "log.db")
	r.await(func() error { // a voter that is slow to answer does cost an entry
		before, err := os.ReadFile(log)
		r.must(err)
		for _, command := range []string{"jobs", "nodes", "pools", "ls"} {
			r.mrnode(command)
		}
		after, err := os.ReadFile(log)
		r.must(err)
		return unless(bytes.Equal(before, after), "the log has changed")
	})
}
