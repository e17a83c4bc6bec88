package sorter

import (
	"cmp"

	"mrnode/mr/internal/run"
)

// scatter passes records on by partition, unsorted. Sorting keys that do not repeat would make the output
// no smaller, and a reduce that sorts its partition once does less than maps that sort and a reduce that merges.
type scatter struct {
	writers []*run.Writer // for each partition
	lender  lender
}

// startScattering empties the buffer for good.
func (s *Sorter) startScattering() {
	sink := func(partition int, block []byte) error {
		s.fail(s.config.Unsorted(partition, block))
		return s.err
	}
	count := s.config.Partitioner.Count
	rooms, err := s.config.Rooms.reserve(int64(count) * run.UnsortedRoom)
	if err != nil {
		s.fail(err)
		return
	}
	s.scatter = &scatter{writers: make([]*run.Writer, count)}
	for partition := range count {
		room := rooms[partition*run.UnsortedRoom:][:run.UnsortedRoom]
		s.scatter.writers[partition] = run.NewUnsortedWriter(s.buffer.width, partition, room, sink)
	}
	s.fail(s.drain(func(partition int, block []byte) error {
		return cmp.Or(run.Scan(s.buffer.width, block, s.scatter.writers[partition].Put), s.err)
	}))
}

func (s *Sorter) scatterRecord(key string, word uint64, text string) {
	var partition int
	var err error
	if table := s.config.Partitioner.table; table != nil {
		partition = table.find(key)
	} else if partition, err = s.partitionOf(key, &s.scatter.lender); err != nil {
		s.fail(err)
		return
	}
	s.scatter.writers[partition].PutRecord(key, word, text)
	s.folded++
	s.count()
}

// partitionOf keeps a panic of the user's partitioner from passing for one of the record that is being mapped.
func (s *Sorter) partitionOf(key string, l *lender) (partition int, err error) {
	p := &s.config.Partitioner
	if p.Func != nil || p.order != nil {
		defer s.config.Merging.Recover(&err)
	}
	return p.of(key, l)
}

func (c *scatter) close() error {
	for _, w := range c.writers {
		if err := w.Close(); err != nil {
			return err
		}
	}
	return nil
}

// AddRun takes all the records of a run, which need not be sorted, without counting them.
func (s *Sorter) AddRun(r run.Run) error {
	return r.Drain(func(_ int, block []byte) error {
		s.flush()
		if groups, ok := run.Groups(block); ok && s.err == nil && s.buffer.addGroups(groups) {
			return nil
		}
		return cmp.Or(run.Scan(s.buffer.width, block, s.addValues), s.err)
	})
}

func (s *Sorter) addValues(key string, values run.Values) {
	var word [1]uint64
	for width := s.buffer.width; values.Count > 0; {
		if width == run.Variable {
			s.AddText(key, values.TakeText())
		} else {
			values.TakeWords(width, word[:])
			s.Add(key, word[0])
		}
	}
}
