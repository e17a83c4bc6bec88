package store

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"

	"github.com/dgraph-io/badger/v4"
	"github.com/dgraph-io/badger/v4/options"
)

// This file holds all that the store assumes about Badger's files.
//
// Badger writes through sparse mappings on goroutines of its own, where a full disk is a fatal SIGBUS. So a
// database takes no more than fits its first memtable and its first value log: it then makes no file while it
// is being written, and the two that it has can be allocated ahead of it. It also never rolls over, which syncs.
const (
	memTableSize = 1 << 20
	maxEntries   = 8192 // at about 100 bytes each in the memtable and in its log
	entryFraming = 64   // more than Badger adds to an entry in the value log
	logHeader    = 4096 // covers what Badger has written to a log by the time it is open

	// A value is stored as entries of sliceSize. For each transaction Badger allocates a buffer as long as its
	// longest entry, so whole blocks would make as much garbage as data, and take half again as long to write.
	sliceSize    = 44 << 10
	slicesPerTxn = 256

	// allocationStep is the largest folio of the page cache: a write fault claims blocks for a whole one.
	allocationStep = 2 << 20

	memTableFile = "00001.mem"
	valueLogFile = "000001.vlog"
	discardFile  = "DISCARD"
)

// database is an open Badger instance.
type database struct {
	*badger.DB
	log    *badgerLog
	mapped int64 // address space

	// These are set only while it can be written.
	valueLog                  *os.File
	capacity, used, allocated int64
	entries                   int
}

func badgerOptions(dir string, capacity int64) badger.Options {
	return badger.DefaultOptions(dir).
		WithBypassLockGuard(true). // the node locks its whole directory
		WithValueThreshold(32).
		WithValueLogFileSize(capacity).
		WithMemTableSize(memTableSize).
		WithNumMemtables(2).
		WithNumCompactors(0). // there is never more than one table
		WithCompression(options.None).
		WithBlockCacheSize(0).
		WithDetectConflicts(false).
		WithMetricsEnabled(false)
}

// errPanicked marks a failure that may have left Badger's locks held, so that closing it could hang.
var errPanicked = errors.New("its files are unreadable")

// guard turns into an error both a fault on a mapped file and a panic over damaged bytes.
func guard(f func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%w: %v", errPanicked, cause)
		}
	}()
	return f()
}

func openBadger(opts badger.Options, mapped int64, log *slog.Logger) (*database, error) {
	db := &database{mapped: mapped, log: &badgerLog{log: log.With("dir", opts.Dir)}}
	err := guard(func() (err error) {
		db.DB, err = badger.Open(opts.WithLogger(db.log))
		return err
	})
	if err != nil {
		return nil, err
	}
	return db, nil
}

// createDatabase makes a database in an empty directory. If it fails once Badger is open, it returns that too.
func createDatabase(dir string, capacity int64, log *slog.Logger) (*database, error) {
	// Badger ends the process if it cannot make this file itself.
	if err := os.WriteFile(filepath.Join(dir, discardFile), make([]byte, logHeader), 0o600); err != nil {
		return nil, err
	}
	db, err := openBadger(badgerOptions(dir, capacity), 2*capacity, log)
	if err != nil {
		return nil, err
	}
	db.capacity, db.used, db.allocated = capacity, logHeader, logHeader
	if db.valueLog, err = os.OpenFile(filepath.Join(dir, valueLogFile), os.O_WRONLY, 0); err != nil {
		return db, err
	}
	memTable, err := os.OpenFile(filepath.Join(dir, memTableFile), os.O_WRONLY, 0)
	if err != nil {
		return db, err
	}
	return db, cmp.Or(allocate(memTable, logHeader, 2*memTableSize), memTable.Close())
}

// repairDatabase opens a database that was never closed. Closing it then makes it fit for [readDatabase].
func repairDatabase(dir string, log *slog.Logger) (*database, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		// A crash while Badger makes or deletes a file leaves it empty, and Badger then refuses to open.
		if info, err := entry.Info(); err == nil && info.Size() == 0 {
			if err := os.Remove(filepath.Join(dir, entry.Name())); err != nil {
				return nil, err
			}
		}
	}
	return openBadger(badgerOptions(dir, memTableSize), 0, log)
}

// readDatabase opens a database that was closed. It writes nothing, so it works on a full disk.
func readDatabase(dir string, log *slog.Logger) (*database, error) {
	info, err := os.Stat(filepath.Join(dir, valueLogFile))
	if err != nil {
		return nil, err
	}
	return openBadger(badgerOptions(dir, memTableSize).WithReadOnly(true), info.Size(), log)
}

// footprint gives what a value takes: entries, and bytes of the value log.
func footprint(size int) (entries int, bytes int64) {
	entries = (size + sliceSize - 1) / sliceSize
	return entries, int64(size + entries*entryFraming)
}

func sliceKey(key []byte, offset int) []byte {
	return binary.BigEndian.AppendUint16(slices.Clip(key), uint16(offset/sliceSize))
}

func (db *database) fits(value []byte) bool {
	entries, size := footprint(len(value))
	return db.valueLog != nil && db.entries+entries <= maxEntries && db.used+size <= db.capacity
}

// set allocates the space for a value that fits, then writes it. Only one call may run at a time.
func (db *database) set(d *disk, key, value []byte) error {
	entries, size := footprint(len(value))
	end := db.used + size
	if end > db.allocated {
		to := (end + allocationStep - 1) / allocationStep * allocationStep
		if err := d.room(to - db.allocated); err != nil {
			return err
		}
		if err := allocate(db.valueLog, db.allocated, to); err != nil {
			return err
		}
		db.allocated = to
	}
	db.used, db.entries = end, db.entries+entries
	offset := 0
	for batch := range slices.Chunk(value, slicesPerTxn*sliceSize) {
		err := db.Update(func(txn *badger.Txn) error {
			for slice := range slices.Chunk(batch, sliceSize) {
				if err := txn.Set(sliceKey(key, offset), slice); err != nil {
					return err
				}
				offset += sliceSize
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// get appends a range of a value to buf. If the value is damaged, the bytes may be wrong or too few with no error.
func (db *database) get(key []byte, from, to int, buf []byte) ([]byte, error) {
	txn := db.NewTransaction(false)
	defer txn.Discard()
	for start := from - from%sliceSize; start < to && from < to; start += sliceSize {
		item, err := txn.Get(sliceKey(key, start))
		if err == nil {
			err = item.Value(func(slice []byte) error {
				slice = slice[:min(to-start, len(slice))]
				buf = append(buf, slice[min(max(from-start, 0), len(slice)):]...)
				return nil
			})
		}
		if err != nil {
			return nil, err
		}
	}
	return buf, nil
}

// scan gives the values whose keys have a prefix, which may be damaged as in get.
func (db *database) scan(prefix []byte) ([][]byte, error) {
	txn := db.NewTransaction(false)
	defer txn.Discard()
	items := txn.NewIterator(badger.IteratorOptions{Prefix: prefix})
	defer items.Close()
	values := map[string][]byte{}
	for items.Rewind(); items.Valid(); items.Next() {
		key := items.Item().Key()
		name := string(key[:len(key)-2])
		err := items.Item().Value(func(slice []byte) error {
			values[name] = append(values[name], slice...)
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return slices.Collect(maps.Values(values)), nil
}

// close syncs the database and writes its table, for which the caller has seen room.
func (db *database) close() error {
	if db.valueLog != nil {
		defer db.valueLog.Close()
	}
	return guard(db.Close)
}

// abandon frees a database whose directory has been deleted, and writes none of it to the disk.
// Every step but the first ends in an error about the missing directory.
func (db *database) abandon(wedged bool) {
	db.log.abandoned.Store(true)
	if db.valueLog != nil {
		_ = db.valueLog.Truncate(0) // drops the dirty pages, which Close would sync
		_ = db.valueLog.Close()
	}
	if wedged {
		return
	}
	if !db.Opts().ReadOnly {
		_ = guard(db.DropAll) // drops the memtable, which Close would forever try to flush
	}
	_ = guard(db.Close)
}
