package store

import (
	"cmp"
	"errors"
	"math"
	"math/rand/v2"
	"slices"
	"sort"

	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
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

	unlisted []unlistedBlock // by partition, and then in the order of their arrival
}

// unlistedBlock is a full block, which is stored as it comes but enters the index only in its partition's turn.
type unlistedBlock struct {
	Block
	instance *instance
	key      uint64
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

// Put adds a block, which it does not keep. After one that is shorter than [taskwire.BlockSize], none may come for a
// lower partition. After an error, so does all else fail.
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
	if len(block) < taskwire.BlockSize {
		if err := w.listUpTo(partition); err != nil {
			return err
		}
		return w.bundler.Add(partition, block)
	}
	in, key, err := w.write(blocksKey, block)
	if err == nil {
		w.unlisted = slices.Insert(w.unlisted, w.unlistedUpTo(partition), unlistedBlock{newBlock(partition, partition, block), in, key})
	}
	return err
}

func (w *MapWriter) unlistedUpTo(partition int) int {
	return sort.Search(len(w.unlisted), func(i int) bool { return int(w.unlisted[i].Partition) > partition })
}

// listUpTo enters the unlisted blocks of a partition, and of those below it, in the index.
func (w *MapWriter) listUpTo(partition int) error {
	ix := &w.out.index
	for range w.unlistedUpTo(partition) {
		b := w.unlisted[0]
		if err := cmp.Or(w.bundler.makeWay(int(b.Partition)), w.flush(w.pack)); err != nil {
			return err
		}
		ix.Blocks, ix.Offsets, w.unlisted = append(ix.Blocks, b.Block), append(ix.Offsets, 0), w.unlisted[1:]
		w.list(b.instance, b.key)
	}
	return nil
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
	if w.stored == len(w.out.index.Blocks) {
		return nil
	}
	in, key, err := w.write(blocksKey, value)
	if err == nil {
		w.list(in, key)
	}
	return err
}

// list notes the value that holds the blocks that were not stored yet.
func (w *MapWriter) list(in *instance, key uint64) {
	ix := &w.out.index
	ix.Values, w.out.instances = append(ix.Values, location{First: w.stored, Instance: in.id, Key: key}), append(w.out.instances, in)
	w.pack, w.stored = w.pack[:0], len(ix.Blocks)
}

// write stores a value under a new key, and gives the caller a reference to its instance.
func (w *MapWriter) write(kind byte, value []byte) (in *instance, key uint64, err error) {
	s, job, key := w.out.store, w.out.index.Name.Job, rand.Uint64()
	if in, err = s.write(job, badgerKey(kind, key), value); err != nil {
		return nil, 0, s.explain(job, err)
	}
	return in, key, nil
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
		in, _, err := w.write(indexKey, ix.encode())
		if err != nil {
			return err
		}
		w.out.instances = append(w.out.instances, in)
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
		err = w.listUpTo(math.MaxInt32)
	}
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
		for _, b := range w.unlisted {
			w.out.store.release(b.instance)
		}
	}
}
