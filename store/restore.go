package store

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"
)

// Two files beside Badger's own say whether an instance can be trusted. To lose one is safe, so only [Store.Sync] syncs them.
const (
	originFile = "ORIGIN" // the format's version, and the boot in which the instance was written
	syncedFile = "SYNCED" // made after a clean close: a checksum of Badger's tables

	shuffleVersion = "2"
)

func markUnsynced(dir string) error {
	return os.WriteFile(filepath.Join(dir, originFile), []byte(shuffleVersion+" "+bootID()), 0o600)
}

func markSynced(dir string) error {
	sum, err := sumTables(dir)
	if err != nil {
		return err
	}
	partial := filepath.Join(dir, partialPrefix+syncedFile)
	if err := os.WriteFile(partial, []byte(sum), 0o600); err != nil {
		return err
	}
	return os.Rename(partial, filepath.Join(dir, syncedFile))
}

// checkSynced keeps a damaged table from Badger, which would panic over it on a goroutine of its own.
func checkSynced(dir string) error {
	want, err := os.ReadFile(filepath.Join(dir, syncedFile))
	if err != nil {
		return err
	}
	sum, err := sumTables(dir)
	if err == nil && sum != string(want) {
		return errDamaged
	}
	return err
}

func sumTables(dir string) (string, error) {
	tables, err := fs.Glob(os.DirFS(dir), "*.sst")
	if err != nil {
		return "", err
	}
	var sum uint64
	for _, table := range tables {
		data, err := os.ReadFile(filepath.Join(dir, table))
		if err != nil {
			return "", err
		}
		sum = xxh3.HashSeed(data, sum)
	}
	return fmt.Sprintf("%016x", sum), nil
}

// restore takes back the outputs of an earlier process whose every instance is sound, and deletes the rest.
func (s *Store) restore() error {
	left, err := s.leftInstances()
	if err != nil {
		return err
	}
	sound := map[uint64]*instance{}
	indexes := map[*instance][]index{}
	var loading errgroup.Group
	loading.SetLimit(4)
	for _, in := range left {
		loading.Go(func() error {
			found, err := in.load()
			if err != nil {
				s.log.Warn("dropping map output, which will be made again if it is needed", "dir", in.dir(), "cause", err)
				return in.disk.check(in.discard())
			}
			in.recount()
			s.mu.Lock()
			defer s.mu.Unlock()
			s.instances[in], sound[in.id], indexes[in] = struct{}{}, in, found
			return nil
		})
	}
	if err := loading.Wait(); err != nil {
		s.log.Warn("cannot delete map output", "cause", err)
	}

	for home, found := range indexes {
		for _, ix := range found {
			s.serial = max(s.serial, ix.Serial)
			o := &Output{store: s, index: ix}
			for _, v := range ix.Values {
				o.instances = append(o.instances, sound[v.Instance])
			}
			o.instances = append(o.instances, home)
			if other := s.held[ix.Name]; !slices.Contains(o.instances, nil) && (other == nil || other.index.Serial < ix.Serial) {
				s.held[ix.Name] = o
			}
		}
	}
	for _, o := range s.held {
		for _, in := range o.instances {
			in.refs++
		}
	}
	s.release(slices.Collect(maps.Values(sound))...)
	return nil
}

// leftInstances lists the instances on all disks. A scratch disk that cannot be read has none.
func (s *Store) leftInstances() ([]*instance, error) {
	var left []*instance
	for _, d := range s.disks {
		entries, err := os.ReadDir(d.shuffleDir())
		if err != nil && d == s.disk {
			return nil, err
		}
		for _, entry := range entries {
			in := &instance{store: s, disk: d, refs: 1}
			if _, err := fmt.Sscanf(entry.Name(), instanceName, &in.job, &in.id); err == nil {
				left = append(left, in)
			}
		}
	}
	return left, nil
}

// load gives the indexes in an instance that an earlier process left, and leaves it synced and closed.
func (in *instance) load() ([]index, error) {
	origin, err := os.ReadFile(filepath.Join(in.dir(), originFile))
	if err != nil {
		return nil, err
	}
	version, boot, _ := strings.Cut(string(origin), " ")
	if version != shuffleVersion {
		return nil, fmt.Errorf("it has format %q, and this mrnode reads only format %s", version, shuffleVersion)
	}
	if _, err := os.Stat(filepath.Join(in.dir(), syncedFile)); err != nil {
		if boot == "" || boot != bootID() {
			return nil, errors.New("it was not synced when the machine stopped")
		}
		if err := in.repair(); err != nil {
			return nil, err
		}
	}
	var found []index
	err = in.read(func(db *database) error {
		values, err := db.scan([]byte{indexKey})
		for _, value := range values {
			if ix, err := decodeIndex(value); err == nil {
				found = append(found, ix)
			}
		}
		return err
	})
	return found, cmp.Or(err, in.close())
}

func (in *instance) repair() error {
	// The slow part comes first, for the reason given in [instance.close].
	valueLog, err := os.Open(filepath.Join(in.dir(), valueLogFile))
	if err != nil {
		return err
	}
	if err := cmp.Or(valueLog.Sync(), valueLog.Close(), in.disk.roomForTable()); err != nil {
		return err
	}
	db, err := repairDatabase(in.dir(), in.store.log)
	if err != nil {
		return err
	}
	if err := db.close(); err != nil {
		return err
	}
	return markSynced(in.dir())
}
