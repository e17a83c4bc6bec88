// Package sorter turns any number of records into one sorted, partitioned run, in bounded memory.
package sorter

import (
	"github.com/zeebo/xxh3"

	"mrnode/mr/internal/run"
	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
)

const (
	batchSize   = 128      // records that are looked up together
	stagingSize = 32 << 10 // for the long keys and the strings of one batch
	heavyUse    = 1 << 20  // bytes in the buffer from which huge pages pay
)

// Config says how records are sorted.
type Config struct {
	Region      *Region
	Size        int64 // of the buffer
	Partitioner Partitioner
	Merging     run.Merging
	// SpillThreshold is the percentage of the buffer that is filled before it spills. Zero means all.
	SpillThreshold int
	// CombineSpills is how many spills, the last buffer among them, it takes for their merge to combine again.
	CombineSpills int
	// Pulse is called often during any long work.
	Pulse func()
	// Fold, if not nil, joins the values of a key as they arrive. Their width must be fixed.
	Fold func(a, b uint64) uint64
	// Unsorted, if not nil, takes the place of the sink of [Sorter.Finish] if keys prove mostly distinct. It is then given
	// unsorted blocks as they fill, for partitions in any order, and at the end the rest for each partition in turn.
	Unsorted run.Sink
	// Rooms is where those blocks are made. It takes up to [run.UnsortedRoom] for each partition.
	Rooms *Region
	// FoldPanic turns what Fold panicked with into an error, before the stack unwinds.
	FoldPanic func(key string, cause any) error
}

// Sorter takes records and gives them back by partition and key, and otherwise in the order of their arrival.
// After an error it drops what it is given.
type Sorter struct {
	batch   [batchSize]record
	waiting int
	staging []byte
	buffer  buffer
	scatter *scatter // once set, it takes the place of the buffer
	spills  []run.Run
	records int64
	folded  int64
	err     error
	config  Config
}

// New returns an empty sorter, which has the region to itself until it is closed.
func New(c Config) (*Sorter, error) {
	region, err := c.Region.reserve(c.Size)
	if err != nil {
		return nil, err
	}
	if c.SpillThreshold > 0 && c.SpillThreshold < 100 {
		region = region[:max(len(region)/100*c.SpillThreshold, minRegion)]
	}
	c.Partitioner.prepare(c.Merging.Order)
	return &Sorter{config: c, buffer: newBuffer(region, &c), staging: make([]byte, 0, stagingSize)}, nil
}

// Add takes a record whose value has a fixed width. It does not keep key.
func (s *Sorter) Add(key string, word uint64) {
	if len(key) > headSize || !withinPage(key) || !s.buffer.indexed {
		s.add(key, word, "")
		return
	}
	head, mask := overread(key), &headMasks[len(key)]
	lo, hi := headWords(&head)
	lo, hi = lo&mask[0], hi&mask[1]
	r := &s.batch[s.waiting]
	r.lo, r.hi, r.word, r.size = lo, hi, word, uint32(len(key))
	if r.hash = hashShort(lo, hi, r.size); r.text != "" {
		r.text = "" // an earlier record's
	}
	if s.waiting++; s.waiting == batchSize {
		s.flush()
	}
}

// AddText takes a record whose value has a variable width. It keeps neither string.
func (s *Sorter) AddText(key, text string) {
	if len(text) <= shortText && len(key) <= headSize && withinPage(key) && s.buffer.indexed {
		s.Add(key, shortWord(text))
		return
	}
	s.add(key, 0, text)
}

func (s *Sorter) add(key string, word uint64, text string) {
	size := len(key) + len(text)
	if size > taskwire.MaxRecord {
		s.fail(TooLarge(size))
		return
	}
	if s.scatter != nil {
		s.scatterRecord(key, word, text)
		return
	}
	if b := &s.buffer; !b.indexed && s.waiting == 0 && b.addSingle(key, word, text) {
		s.count()
		return
	}
	if s.buffer.width == run.Variable && len(text) <= shortText {
		word, text = shortWord(text), ""
	}
	r := &s.batch[s.waiting]
	s.waiting++
	r.word, r.size = word, uint32(len(key))
	if len(key) > headSize {
		r.lo, r.hi = headWords((*[headSize]byte)([]byte(key[:headSize])))
		if s.buffer.indexed {
			r.hash = xxh3.HashString(key)
		}
	} else {
		var head [headSize]byte
		copy(head[:], key)
		r.lo, r.hi = headWords(&head)
		r.hash, key = hashShort(r.lo, r.hi, r.size), ""
	}
	// A record waits for its batch, as a copy, only if that makes its lookup cheaper.
	// Only what is copied counts, so that batches end at the same records as through Add, wherever keys lie.
	if s.buffer.indexed && s.waiting < batchSize && len(key)+len(text) <= cap(s.staging)-len(s.staging) {
		r.key, r.text = s.stage(key), s.stage(text)
		return
	}
	r.key, r.text = key, text
	s.flush()
}

// count notes a record that has passed no batch.
func (s *Sorter) count() {
	if s.records++; s.records%batchSize == 0 {
		s.config.Pulse()
	}
}

// TooLarge is the error for a record of that size.
func TooLarge(size int) error {
	return wire.Errorf(wire.Invalid, "a key and value of %d bytes were emitted, and the limit is %d MiB", size, taskwire.MaxRecord>>20).
		Fix("Emit smaller records.")
}

func (s *Sorter) stage(text string) string {
	if text == "" {
		return ""
	}
	s.staging = append(s.staging, text...)
	return run.View(s.staging[len(s.staging)-len(text):])
}

// flush moves the batch into the buffer, which it spills when full.
func (s *Sorter) flush() {
	batch := s.batch[:s.waiting]
	s.records += int64(len(batch))
	s.waiting, s.staging = 0, s.staging[:0]
	for s.err == nil {
		if batch = batch[s.insert(batch):]; len(batch) == 0 || s.err != nil {
			break
		}
		if s.buffer.records == 0 {
			s.spill(func(sink run.Sink) error { return s.writeAlone(&batch[0], sink) })
			batch = batch[1:]
			continue
		}
		s.spill(s.writeBuffer)
		s.buffer.reset(len(s.buffer.entries))
		for i := range batch { // the index is in use again
			if r := &batch[i]; r.size > headSize {
				r.hash = xxh3.HashString(r.key)
			}
		}
	}
	if s.config.Unsorted != nil && !s.buffer.indexed && s.scatter == nil && len(s.spills) == 0 && s.err == nil {
		s.startScattering()
	}
	if s.buffer.used() > heavyUse {
		s.config.Region.expectHeavyUse()
	}
	s.config.Pulse()
}

func (s *Sorter) insert(batch []record) int {
	b := &s.buffer
	if b.fold != nil {
		defer func() {
			if cause := recover(); cause != nil {
				s.fail(s.config.FoldPanic(b.key(&b.entries[b.folding]), cause))
			}
		}()
	}
	return b.insert(batch)
}

func (s *Sorter) spill(write func(run.Sink) error) {
	spilled, err := s.config.Merging.Disk.Spill(write)
	if err != nil {
		s.fail(err)
		return
	}
	s.spills = append(s.spills, spilled)
}

// writeAlone makes a run of a record that is too large for the buffer.
func (s *Sorter) writeAlone(r *record, sink run.Sink) error {
	key := r.wholeKey(new([headSize]byte))
	partition, err := s.partitionOf(key, &lender{})
	if err != nil {
		return err
	}
	w := run.NewWriter(s.buffer.width, sink)
	w.SetPartition(partition)
	s.folded++
	w.Begin(key)
	w.Add(r.word, r.wholeText(s.buffer.width, new([8]byte)))
	w.End()
	return w.Close()
}

// writeBuffer writes what the buffer holds, combined.
func (s *Sorter) writeBuffer(sink run.Sink) error {
	if s.config.Merging.Combine == nil || s.config.Fold != nil {
		return s.drain(sink)
	}
	return s.config.Merging.Merge([]run.Run{run.Pull(taskwire.BlockSize, s.drain)}, sink)
}

func (s *Sorter) drain(sink run.Sink) (err error) {
	defer s.config.Merging.Recover(&err)
	s.folded += int64(len(s.buffer.entries) - 1 + s.buffer.singles)
	s.config.Region.keys = len(s.buffer.entries)
	return s.buffer.drain(&s.config.Partitioner, s.config.Pulse, s.config.Merging.NewWriter(sink))
}

func (s *Sorter) fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

// Err returns the first error.
func (s *Sorter) Err() error { return s.err }

// Records counts the records that were added, once the sorter has finished.
func (s *Sorter) Records() int64 { return s.records }

// Folded counts the records that [Config.Fold] left for the buffer to write, once the sorter has finished.
func (s *Sorter) Folded() int64 { return s.folded }

// Finish writes all records to sink. The sorter takes no more.
func (s *Sorter) Finish(sink run.Sink) error {
	if s.flush(); s.err != nil {
		return s.err
	}
	if s.scatter != nil {
		return s.scatter.close()
	}
	if len(s.spills) == 0 {
		return s.writeBuffer(sink)
	}
	merging, last := s.config.Merging, s.drain
	if len(s.spills)+1 < s.config.CombineSpills {
		merging.Combine, last = nil, s.writeBuffer
	}
	runs, err := merging.Narrow(append(s.spills, run.Pull(taskwire.BlockSize, last)))
	if s.spills = nil; err != nil {
		return err
	}
	return merging.Merge(runs, sink)
}

// Close deletes any spills.
func (s *Sorter) Close() { run.Close(s.spills) }
