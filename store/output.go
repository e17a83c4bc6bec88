package store

import (
	"errors"
	"slices"
	"sync/atomic"

	"github.com/zeebo/xxh3"

	"mrnode/mr/wire"
)

// Output is a sequence of stored blocks: a map's output, or a spill.
type Output struct {
	store     *Store
	index     index
	instances []*instance // that of each value, then that of the index
	released  atomic.Bool
}

// Find gives a map output that is held here, or else [wire.NotFound].
func (s *Store) Find(name wire.MapOutput) (*Output, error) {
	if o := s.Lookup(name); o != nil {
		return o, nil
	}
	return nil, wire.Errorf(wire.NotFound, "the output of map %d of job %s is not here", name.Map, name.Job)
}

// Lookup is [Store.Find] for a caller that often misses, and gives nil then.
func (s *Store) Lookup(name wire.MapOutput) *Output {
	s.mu.Lock()
	defer s.mu.Unlock()
	if o := s.held[name]; o != nil || name.Digest != digest(nil) {
		return o
	}
	return &Output{store: s, index: index{Name: name}} // its digest says all that there is to an empty output
}

// Sync makes a held output outlast a power cut. It fails with [wire.NotFound] if the output is not here.
//
// Only an instance that was closed is trusted after a reboot, so this closes the output's instances, and later writes go to new ones.
func (s *Store) Sync(name wire.MapOutput) error {
	o, err := s.Find(name)
	if err != nil || s.fleeting {
		return err
	}
	for i, in := range o.instances {
		if slices.Index(o.instances, in) < i {
			continue
		}
		if err := in.secure(); err != nil {
			return in.disk.fail(err)
		}
	}
	return nil
}

// Blocks lists the blocks in order. The caller must not change the list.
func (o *Output) Blocks() []Block { return o.index.Blocks }

// Read returns block i, checked, in buf if that is large enough. A map output that fails is no longer held.
func (o *Output) Read(i int, buf []byte) ([]byte, error) {
	block, v := o.index.Blocks[i], o.index.valueOf(i)
	from := int(o.index.Offsets[i])
	var data []byte
	err := o.instances[v].read(func(db *database) (err error) {
		key := badgerKey(blocksKey, o.index.Values[v].Key)
		data, err = db.get(key, from, from+int(block.Size), slices.Grow(buf[:0], int(block.Size)))
		return err
	})
	switch {
	case errors.Is(err, errClosed):
		return nil, err
	case err == nil && len(data) == int(block.Size) && xxh3.Hash(data) == block.Sum:
		return data, nil
	case err == nil:
		err = errDamaged
	}
	name := o.index.Name
	if successor := o.store.Lookup(name); successor != nil && successor != o {
		return successor.Read(i, buf) // the same digest means the same blocks
	}
	o.store.condemn(o, o.instances[v], err)
	return nil, wire.Errorf(wire.NotFound, "the output of map %d of job %s is lost: block %d: %v", name.Map, name.Job, i, err)
}

// condemn stops holding an output that could not be read from an instance, and with it all
// that share the instance if the fault is the instance's as a whole.
func (s *Store) condemn(o *Output, in *instance, cause error) {
	if errors.Is(cause, errGone) {
		o.Release()
		return
	}
	s.log.Warn("dropping damaged map output", "job", o.index.Name.Job, "map", o.index.Name.Map, "dir", in.dir(), "cause", cause)
	_ = in.disk.check(cause) // only to remember it
	lost := []*Output{o}
	if errors.Is(cause, errUnopenable) || errors.Is(cause, errPanicked) {
		s.mu.Lock()
		for _, other := range s.held {
			if slices.Contains(other.instances, in) {
				lost = append(lost, other)
			}
		}
		s.mu.Unlock()
	}
	for _, o := range lost {
		o.Release()
	}
}

// Released reports whether the output has been given up, replaced or found damaged.
func (o *Output) Released() bool { return o.released.Load() }

// Release gives up the output. Its space returns once nothing else in the same instances is wanted.
func (o *Output) Release() {
	s := o.store
	s.mu.Lock()
	again := o.released.Swap(true)
	if s.held[o.index.Name] == o {
		delete(s.held, o.index.Name)
	}
	s.mu.Unlock()
	if !again {
		s.release(o.instances...)
	}
}
