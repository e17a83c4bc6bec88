package store

import (
	"errors"
	"math"
	"math/rand/v2"
	"slices"

	"mrnode/mr/wire"
)

// Blocks shorter than smallBlock share Badger values of about packSize, so that cost follows bytes, not partitions.
const (
	smallBlock = 64 << 10
	packSize   = 256 << 10
)

var errFinished = errors.New("the map's output has already been committed or aborted")

// MapWriter stores the output of one run of a map. It is not safe for concurrent use.
type MapWriter struct {
	out     *Output
	bundler Bundler
	pack    []byte // the blocks from stored on
	stored  int    // how many blocks are in Badger
	err     error  // once set, nothing more is written
}

// CreateMap starts a map's output. The caller ends it with Commit, Spill or Abort.
func (s *Store) CreateMap(job wire.JobID, mapIndex int) (*MapWriter, error) {
	s.mu.Lock()
	err := s.admit(job)
	s.mu.Unlock()
	if err == nil {
		err = s.explain(job, s.anyScratch(func(d *disk) error { return d.room(0) }))
	}
	if err != nil {
		return nil, err
	}
	w := &MapWriter{out: &Output{store: s, index: index{Name: wire.MapOutput{Job: job, Map: mapIndex}}}}
	w.bundler.Emit = w.keep
	return w, nil
}

// Put adds a block, which it does not keep. Partitions must not fall. After an error, so does all else fail.
func (w *MapWriter) Put(partition int, block []byte) error {
	if w.err == nil {
		w.err = w.put(partition, block)
	}
	return w.err
}

func (w *MapWriter) put(partition int, block []byte) error {
	ix := &w.out.index
	if partition < 0 || partition >= math.MaxInt32 || partition < w.bundler.next-1 {
		return wire.Errorf(wire.Invalid, "map %d wrote partition %d out of order", ix.Name.Map, partition)
	}
	if len(block) > MaxBlock {
		return wire.Errorf(wire.Invalid, "map %d wrote a block of %d bytes, over the limit of %d", ix.Name.Map, len(block), MaxBlock)
	}
	return w.bundler.Add(partition, block)
}

// Copy adds a block or bundle as another store listed it. An output is either copied or put.
func (w *MapWriter) Copy(b Block, data []byte) error {
	if w.err == nil {
		w.err = w.keep(b, data)
	}
	return w.err
}

func (w *MapWriter) keep(b Block, block []byte) error {
	ix, large := &w.out.index, len(block) >= smallBlock
	if large || len(w.pack)+len(block) > packSize {
		if err := w.flush(w.pack); err != nil {
			return err
		}
	}
	ix.Blocks = append(ix.Blocks, b)
	ix.Offsets = append(ix.Offsets, uint32(len(w.pack)))
	if large {
		return w.flush(block)
	}
	w.pack = append(w.pack, block...)
	return nil
}

// flush stores value, which consists of the blocks that are not stored yet.
func (w *MapWriter) flush(value []byte) error {
	ix := &w.out.index
	if w.stored == len(ix.Blocks) {
		return nil
	}
	key := rand.Uint64()
	in, err := w.write(badgerKey(blocksKey, key), value)
	if err != nil {
		return err
	}
	ix.Values = append(ix.Values, location{First: w.stored, Instance: in.id, Key: key})
	w.pack, w.stored = w.pack[:0], len(ix.Blocks)
	return nil
}

func (w *MapWriter) write(key, value []byte) (*instance, error) {
	s := w.out.store
	in, err := s.write(w.out.index.Name.Job, key, value)
	if err != nil {
		return nil, s.explain(w.out.index.Name.Job, err)
	}
	w.out.instances = append(w.out.instances, in)
	return in, nil
}

// Digest names the blocks copied so far.
func (w *MapWriter) Digest() wire.Digest { return digest(w.out.index.Blocks) }

// Commit makes the output held, in place of any with the same digest. If it fails, the output is aborted.
func (w *MapWriter) Commit() (wire.Digest, error) {
	if err := w.finish(w.commit); err != nil {
		return 0, err
	}
	return w.out.index.Name.Digest, nil
}

func (w *MapWriter) commit() error {
	s, ix := w.out.store, &w.out.index
	s.mu.Lock()
	s.serial++
	ix.Serial = s.serial
	s.mu.Unlock()
	ix.Name.Digest = w.Digest()
	if len(ix.Blocks) > 0 { // see [Store.Lookup]
		if _, err := w.write(badgerKey(indexKey, rand.Uint64()), ix.encode()); err != nil {
			return err
		}
	}
	s.mu.Lock()
	replaced, err := s.held[ix.Name], s.admit(ix.Name.Job)
	if err == nil {
		s.held[ix.Name] = w.out
	}
	s.mu.Unlock()
	if err == nil && replaced != nil {
		replaced.Release()
	}
	return err
}

// Spill ends the output without committing it. Only the caller can read it, until it releases
// it, the job is swept or the process ends. If it fails, the output is aborted.
func (w *MapWriter) Spill() (*Output, error) {
	if err := w.finish(func() error { return nil }); err != nil {
		return nil, err
	}
	return w.out, nil
}

func (w *MapWriter) finish(last func() error) error {
	err := w.err
	if err == nil {
		err = w.bundler.Flush()
	}
	if err == nil {
		err = w.flush(w.pack)
	}
	if err == nil {
		ix := &w.out.index // it lasts as long as the job, so it gives up its spare capacity
		ix.Blocks, ix.Offsets = slices.Clone(ix.Blocks), slices.Clone(ix.Offsets)
		err = last()
	}
	if err != nil {
		w.Abort()
	}
	w.err, w.pack, w.bundler = errFinished, nil, Bundler{}
	return err
}

// Abort gives the output up. After Commit or Spill it does nothing.
func (w *MapWriter) Abort() {
	if !errors.Is(w.err, errFinished) {
		w.err = errFinished
		w.out.Release()
	}
}

// lanes are the instances of a job that take writes. Badger copies values on one goroutine
// for each instance, so writers that coincide are given different ones.
type lanes struct {
	turns chan struct{} // holds a token for each write under way
	free  []*instance   // guarded by the store's lock
}

// write stores a value in one of a job's instances, and gives the caller a reference to that.
func (s *Store) write(job wire.JobID, key, value []byte) (*instance, error) {
	l, err := s.lanesOf(job)
	if err != nil {
		return nil, err
	}
	l.turns <- struct{}{}
	defer func() { <-l.turns }()
	// Where there are other disks, a write that fails goes on to the next lane or the next disk.
	retries := (len(s.scratch) - 1) * (s.limits.lanes + 1)
	for {
		in := s.takeLane(l)
		if in == nil {
			in, err = s.createInstance(job, len(value))
		}
		if in != nil {
			var stored bool
			stored, err = in.write(key, value)
			if stored || retries == 0 && wire.HasCode(err, wire.DiskFault) { // a refusal for lack of room leaves it usable
				s.mu.Lock()
				l.free = append(l.free, in)
				s.mu.Unlock()
			}
			if stored {
				return in, nil
			}
			err = in.disk.fail(err)
			s.release(in)
		}
		if err == nil {
			continue
		}
		if retries--; retries < 0 || !wire.HasCode(err, wire.DiskFault) {
			return nil, err
		}
	}
}

// explain adds to a refusal for lack of room how much the job has here already.
func (s *Store) explain(job wire.JobID, err error) error {
	if !wire.HasCode(err, wire.DiskFault) {
		return err
	}
	var size int64
	s.mu.Lock()
	for in := range s.instances {
		if in.job == job {
			size += in.claim.size()
		}
	}
	s.mu.Unlock()
	if size == 0 {
		return err
	}
	refusal := wire.AsError(err)
	return wire.Errorf(wire.DiskFault, "job %s needs room for more than its %s of map output here, and %s", job, sizeText(size), refusal.Message).
		Fix("%s", refusal.Remedy)
}

func (s *Store) lanesOf(job wire.JobID) (*lanes, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.admit(job); err != nil {
		return nil, err
	}
	if s.lanes[job] == nil {
		s.lanes[job] = &lanes{turns: make(chan struct{}, s.limits.lanes)}
	}
	return s.lanes[job], nil
}

// takeLane gives a reference to the instance written last, or nil if none is free.
func (s *Store) takeLane(l *lanes) *instance {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(l.free) > 0 {
		in := l.free[len(l.free)-1]
		l.free = l.free[:len(l.free)-1]
		if in.refs > 0 {
			in.refs++
			return in
		}
	}
	return nil
}
