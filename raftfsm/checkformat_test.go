package raftfsm

import (
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/raft"
	"go.etcd.io/bbolt"
)

func TestALogOfAnotherFormatIsRefusedUnchanged(t *testing.T) {
	dir := t.TempDir()
	path := filepath.Join(dir, "log.db")
	must := func(errs ...error) {
		t.Helper()
		if err := errors.Join(errs...); err != nil {
			t.Fatal(err)
		}
	}
	must(CheckFormat(dir))
	bare, err := bbolt.Open(path, 0o600, nil)
	must(err)
	must(bare.Close(), CheckFormat(dir))

	store := func(entries ...*raft.Log) {
		storage, err := openStorage(dir, io.Discard)
		must(err)
		must(storage.log.StoreLogs(entries), storage.close())
	}
	store(&raft.Log{Index: 1, Data: seal(Entry{})})
	must(CheckFormat(dir))

	store(&raft.Log{Index: 2, Data: []byte{9}}, &raft.Log{Index: 3, Type: raft.LogNoop})
	before, err := os.ReadFile(path)
	must(err)
	if err := CheckFormat(dir); err == nil || !strings.Contains(err.Error(), "format version 9") {
		t.Errorf("got %v", err)
	}
	if after, err := os.ReadFile(path); !bytes.Equal(after, before) {
		t.Errorf("the log has changed: %v", err)
	}
}
