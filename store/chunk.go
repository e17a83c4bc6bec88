package store

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/zeebo/xxh3"

	"mrnode/mr/wire"
)

// Chunk names a chunk of one owner.
type Chunk struct {
	Owner wire.Owner `msgpack:"owner"`
	Hash  wire.Hash  `msgpack:"hash"`
}

func (c Chunk) String() string { return fmt.Sprintf("chunk %.12s of job %s", c.Hash, c.Owner.Job) }

// PutChunk stores a chunk durably. The caller vouches that data has the chunk's hash.
func (s *Store) PutChunk(c Chunk, data []byte) error {
	if len(data) > wire.ChunkSize {
		return wire.Errorf(wire.Invalid, "%s has %d bytes, over the limit of %d", c, len(data), wire.ChunkSize)
	}
	if !s.HasChunk(c) {
		if err := s.writeChunk(c, data); err != nil {
			return s.disk.fail(err)
		}
	}
	return s.syncEntry(c) // also for a chunk that was here, since whoever wrote it may not have come this far
}

func (s *Store) syncEntry(c Chunk) error {
	err := cmp.Or(s.syncPath(s.ownerDir(c.Owner)), s.syncPath(s.chunkDir))
	if errors.Is(err, fs.ErrNotExist) {
		return ended(c.Owner.Job)
	}
	return s.disk.fail(err)
}

func (s *Store) writeChunk(c Chunk, data []byte) error {
	if err := s.disk.room(int64(len(data))); err != nil {
		return err
	}
	file, err := os.CreateTemp(s.chunkDir, partialPrefix)
	if err != nil {
		return err
	}
	sum := xxh3.New()
	_, err = io.MultiWriter(sum, file).Write(data)
	if err == nil {
		_, err = file.Write(trailer(sum, c.Hash, uint32(len(data)), chunkVersion))
	}
	if err == nil && !s.fleeting {
		err = file.Sync()
	}
	if err = cmp.Or(err, file.Close()); err == nil {
		err = s.placeChunk(c, file.Name(), os.Rename)
	}
	if err != nil {
		_ = os.Remove(file.Name()) // or else the next Open does
	}
	return err
}

func (s *Store) placeChunk(c Chunk, source string, place func(from, to string) error) error {
	s.placing.RLock()
	defer s.placing.RUnlock()
	s.mu.Lock()
	closed, kept := s.closed, s.retention.KeepsChunks(c.Owner)
	s.mu.Unlock()
	switch {
	case closed:
		return errClosed
	case !kept:
		return ended(c.Owner.Job)
	}
	if err := os.MkdirAll(s.ownerDir(c.Owner), 0o700); err != nil {
		return err
	}
	return s.quota.track(s.chunkPath(c), func() error { return place(source, s.chunkPath(c)) })
}

// OpenChunk checks a chunk and opens its file, in which a trailer follows the chunk's bytes.
func (s *Store) OpenChunk(c Chunk) (*os.File, error) { return s.openChunk(c, nil) }

// HasChunk reports whether a chunk is here and intact.
func (s *Store) HasChunk(c Chunk) bool {
	file, err := s.OpenChunk(c)
	return err == nil && file.Close() == nil
}

// ListsChunk reports whether a chunk is here, without checking it.
func (s *Store) ListsChunk(c Chunk) bool {
	_, err := os.Stat(s.chunkPath(c))
	return err == nil
}

// ReadChunk returns a chunk's bytes.
func (s *Store) ReadChunk(c Chunk) ([]byte, error) {
	var data bytes.Buffer
	file, err := s.openChunk(c, &data)
	if err != nil {
		return nil, err
	}
	return data.Bytes(), file.Close()
}

func (s *Store) openChunk(c Chunk, keep *bytes.Buffer) (*os.File, error) {
	file, err := openUntouched(s.chunkPath(c))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, wire.Errorf(wire.NotFound, "%s is not here", c)
	} else if err != nil {
		return nil, s.disk.check(err)
	}
	if err = checkChunk(file, c, keep); err == nil {
		return file, nil
	}
	defer file.Close()
	if err = s.disk.check(err); !errors.Is(err, errDamaged) && !IsDiskFault(err) {
		return nil, err
	}
	s.log.Warn("deleting a damaged chunk", "path", file.Name(), "cause", err)
	s.removeChunk(file)
	if tell := s.onDamage.Load(); tell != nil {
		(*tell)(c)
	}
	return nil, wire.Errorf(wire.NotFound, "%s was damaged: %v", c, err)
}

// OnDamage has tell called with each chunk that is deleted for being damaged.
func (s *Store) OnDamage(tell func(Chunk)) { s.onDamage.Store(&tell) }

// DropChunk deletes this node's copy of a chunk, if it has one.
func (s *Store) DropChunk(c Chunk) error {
	if err := s.removeCounted(s.chunkPath(c)); !errors.Is(err, fs.ErrNotExist) {
		return s.disk.check(err)
	}
	return nil
}

func (s *Store) removeCounted(path string) error {
	return s.quota.track(path, func() error { return os.Remove(path) })
}

// Lend puts a chunk in a file that has no name, and so goes when it is closed. It is never synced.
func (s *Store) Lend(c Chunk, data []byte) (*os.File, error) {
	if err := s.disk.room(int64(len(data))); err != nil {
		return nil, err
	}
	file, err := os.CreateTemp(s.chunkDir, partialPrefix)
	if err != nil {
		return nil, s.disk.fail(err)
	}
	if err = os.Remove(file.Name()); err == nil {
		_, err = file.WriteAt(data, 0)
	}
	if err == nil {
		sum := xxh3.New()
		_, _ = sum.Write(data) // hashing cannot fail
		_, err = file.WriteAt(trailer(sum, c.Hash, uint32(len(data)), chunkVersion), int64(len(data)))
	}
	if err != nil {
		file.Close()
		return nil, s.disk.fail(err)
	}
	return file, nil
}

// removeChunk deletes an open file, unless a good copy has taken its place meanwhile.
func (s *Store) removeChunk(file *os.File) {
	s.placing.Lock()
	defer s.placing.Unlock()
	opened, openedErr := file.Stat()
	current, currentErr := os.Stat(file.Name())
	if openedErr == nil && currentErr == nil && os.SameFile(opened, current) {
		_ = s.disk.check(s.removeCounted(file.Name())) // a file that stays will fail its check again
	}
}

// Chunks lists the chunks here, without checking them.
func (s *Store) Chunks() ([]Chunk, error) {
	owners, err := s.owners()
	if err != nil {
		return nil, s.disk.check(err)
	}
	var chunks []Chunk
	for _, owner := range owners {
		names, err := readNames(s.ownerDir(owner))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, s.disk.check(err)
		}
		for _, name := range names {
			if c, ok := parseChunk(owner, name); ok {
				chunks = append(chunks, c)
			}
		}
	}
	return chunks, nil
}

func (s *Store) owners() ([]wire.Owner, error) {
	names, err := readNames(s.chunkDir)
	var owners []wire.Owner
	for _, name := range names {
		var owner wire.Owner
		if _, err := fmt.Sscanf(name, "%d-%d", &owner.Job, &owner.Purpose); err == nil {
			owners = append(owners, owner)
		}
	}
	return owners, err
}

func (s *Store) sweepChunks(r wire.Retention) error {
	owners, err := s.owners()
	for _, owner := range owners {
		if !r.KeepsChunks(owner) {
			err = errors.Join(err, s.quota.track(s.ownerDir(owner), func() error {
				s.spare(owner)
				return os.RemoveAll(s.ownerDir(owner))
			}))
		}
	}
	return err
}

func readNames(path string) ([]string, error) {
	dir, err := openUntouched(path)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return dir.Readdirnames(-1)
}

func (s *Store) removeLeftovers() error {
	entries, err := os.ReadDir(s.chunkDir)
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), partialPrefix) || strings.HasPrefix(entry.Name(), sparePrefix) {
			err = errors.Join(err, os.Remove(filepath.Join(s.chunkDir, entry.Name())))
		}
	}
	return err
}
