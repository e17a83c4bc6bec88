package stem

import (
	"cmp"
	"encoding/binary"

	"mrnode/mr/internal/run"
	"mrnode/mr/internal/sorter"
	"mrnode/mr/wire/taskwire"
)

const (
	recordCost   = 160      // the memory that sorting a record on the heap takes, beside its key and itself
	segmentSize  = 64 << 10 // within which all of its records start
	shortestPile = 16 << 10 // records; below this a sorter would cost more to start than to run
)

// Regrouping says how a reduce turns stems and records into groups.
type Regrouping struct {
	// Segments and Pile are for two sorters of the stage's own keys and values, with a region each.
	Segments, Pile sorter.Config
	// Room is the heap that the records of one stem may take.
	Room int64
	// SameGroup tells whether two keys belong together. Those that do must be neighbours.
	SameGroup func(a, b string) bool
}

// regrouper works in two steps. The first sorts each stem's records and cuts them into segments, which go to a sorter under
// their first keys. The second reads those back and writes their values. What is too much for the heap in the first, and
// segments that overlap in the second, are sorted as whole keys on a pile.
type regrouper struct {
	Regrouping
	order run.Order
	width run.Width
	keys  keys
	err   error

	pile  *sorter.Sorter // nil while it is empty
	piled int
	key   []byte

	segments *sorter.Sorter
	first    string // the key of the segment that is being made
	encoded  []byte // its records, each after its size
	lastAt   int    // where its last record starts in that

	out             *run.Writer
	group, previous string // the first key of the group that is being written, and its latest
	grouping        bool   // there is such a group
}

// Write reads the runs of one partition, and writes a run that has all of each group's values under its first key.
func (c Regrouping) Write(stems *run.Merger, sink run.Sink) (err error) {
	merging := c.Segments.Merging
	defer merging.Recover(&err)
	r := &regrouper{Regrouping: c, order: merging.Order, width: merging.Width, out: merging.NewWriter(sink)}
	r.Segments.Merging.Width, r.Pile.Merging.Width = run.Variable, run.Variable
	if r.segments, err = sorter.New(r.Segments); err != nil {
		return err
	}
	defer r.close()
	if r.sortFamilies(stems); r.err == nil {
		r.writeSegments()
	}
	if r.out.End(); r.err != nil {
		return r.err
	}
	return r.out.Close()
}

func (r *regrouper) close() {
	if r.segments.Close(); r.pile != nil {
		r.pile.Close()
	}
}

func (r *regrouper) fail(err error) { r.err = cmp.Or(r.err, err) }

func (r *regrouper) sortFamilies(stems *run.Merger) {
	f := family{order: r.order}
	var records []record
	var restored []byte
	for r.err == nil && stems.NextKey() {
		restored = appendStem(restored[:0], stems.Key)
		stem, room := run.View(restored), r.Room
		for values := stems.NextValues(); values.Count > 0; values = stems.NextValues() {
			room -= values.Count*int64(recordCost+len(stem)) + 2*int64(len(values.Data))
			for values.Count > 0 {
				records = append(records, record(values.TakeText()))
			}
			if room < 0 {
				for _, next := range records {
					r.addToPile(stem, next)
				}
				records = emptied(records)
			}
		}
		r.addToSegment(stem, f.sort(stem, records)...)
		if records = emptied(records); r.pile != nil {
			r.drainPile(func(_ string, next record) { r.addToSegment(stem, next) })
		}
		r.endSegment()
		r.Segments.Pulse()
	}
	r.fail(stems.Err())
}

// emptied lets go of the blocks that records lie in.
func emptied(records []record) []record {
	clear(records)
	return records[:0]
}

func (r *regrouper) addToSegment(stem string, records ...record) {
	encoded := r.encoded
	for _, next := range records {
		if len(encoded)+len(next) > segmentSize {
			r.encoded = encoded
			r.endSegment()
			encoded = r.encoded
		}
		if len(encoded) == 0 {
			r.first = r.keys.join(stem, next)
		}
		r.lastAt = len(encoded)
		encoded = next.appendSized(encoded)
	}
	r.encoded = encoded
}

// endSegment follows the records with where the last starts.
func (r *regrouper) endSegment() {
	if len(r.encoded) > 0 {
		r.encoded = binary.LittleEndian.AppendUint16(r.encoded, uint16(r.lastAt))
		r.segments.AddText(r.first, run.View(r.encoded))
		r.fail(r.segments.Err())
		r.encoded = r.encoded[:0]
	}
}

// segment is some sorted records of one stem. The zero value has none.
type segment struct {
	stem, first, last string
	encoded           string // each record after its size
}

func (r *regrouper) decodeSegment(first, text string) segment {
	s := segment{first: first, last: first, encoded: text[:len(text)-2]}
	recordAt := func(at uint16) record { return record((&run.Values{Data: s.encoded[at:]}).TakeText()) }
	s.stem = first[:len(first)-recordAt(0).tailSize()]
	if lastAt := binary.LittleEndian.Uint16([]byte(text[len(text)-2:])); lastAt > 0 {
		s.last = r.keys.join(s.stem, recordAt(lastAt))
	}
	return s
}

func (s *segment) records(yield func(record) bool) {
	for rest := (run.Values{Data: s.encoded}); rest.Data != ""; {
		if !yield(record(rest.TakeText())) {
			return
		}
	}
}

// writeSegments holds each back until the next is seen to start after it. Equal keys have one stem,
// whose segments come in order, so their values keep theirs.
func (r *regrouper) writeSegments() {
	var held segment
	var reach string // the last of all keys so far
	release := func() {
		r.writeSegment(&held)
		r.drainPile(r.writeRecord)
	}
	r.drain(r.segments, func(first string, encoded record) {
		next := r.decodeSegment(first, string(encoded))
		overlaps := (held.encoded != "" || r.pile != nil) && r.order.Compare(first, reach) < 0
		if !overlaps || r.order.Compare(next.last, reach) > 0 {
			reach = next.last
		}
		if overlaps || r.pile != nil && r.piled < shortestPile {
			r.pileSegment(&held)
			r.pileSegment(&next)
			held = segment{}
			return
		}
		release()
		held = next
	})
	release()
}

func (r *regrouper) writeSegment(s *segment) {
	if s.encoded == "" {
		return
	}
	if r.enter(s.first); s.last != s.first && !r.SameGroup(r.group, s.last) {
		for next := range s.records {
			r.writeRecord(r.keys.join(s.stem, next), next)
		}
		return
	}
	for next := range s.records {
		next.addValue(r.out, r.width)
	}
	r.previous = s.last
}

func (r *regrouper) writeRecord(key string, next record) {
	r.enter(key)
	next.addValue(r.out, r.width)
}

// enter starts a group at a key, unless it belongs to the present one.
func (r *regrouper) enter(key string) {
	if !r.grouping || key != r.previous && !r.SameGroup(r.group, key) {
		r.out.End()
		r.out.Begin(key)
		r.group, r.grouping = key, true
	}
	r.previous = key
}

func (r *regrouper) pileSegment(s *segment) {
	for next := range s.records {
		r.addToPile(s.stem, next)
	}
}

func (r *regrouper) addToPile(stem string, next record) {
	if r.pile == nil && r.err == nil {
		r.pile, r.err = sorter.New(r.Pile)
	}
	if r.err != nil {
		return
	}
	r.piled++
	r.key = next.appendTail(append(r.key[:0], stem...))
	r.pile.AddText(run.View(r.key), string(next))
	r.err = r.pile.Err()
}

func (r *regrouper) drainPile(take func(key string, next record)) {
	if r.pile != nil {
		r.drain(r.pile, take)
		r.pile.Close()
		r.pile, r.piled = nil, 0
	}
}

func (r *regrouper) drain(s *sorter.Sorter, take func(key string, next record)) {
	sorted := run.Pull(taskwire.BlockSize, s.Finish)
	defer sorted.Close()
	m := run.NewMerger(run.Variable, []run.Run{sorted})
	for m.NextKey() {
		for values := m.NextValues(); values.Count > 0; values = m.NextValues() {
			for values.Count > 0 {
				if r.fail(r.out.Err()); r.err != nil {
					return
				}
				take(m.Key, record(values.TakeText()))
			}
		}
	}
	r.fail(m.Err())
}
