package engine

import (
	"encoding/binary"
	"slices"

	"mrnode/mr/internal/run"
	"mrnode/mr/internal/sorter"
	"mrnode/mr/wire/taskwire"
)

// valueCost is the memory that sorting one value on the heap takes, beside its text.
const valueCost = 16

// sortedValues sorts the values of one group after another. That is done once, here, where a group is whole.
// A group that is too large for the heap goes through a sorter, with its values as the keys.
type sortedValues struct {
	attempt        *Attempt
	words, scratch []uint64
	texts          []string
	wordSorter     sorter.WordSorter

	// What is left to give of a group on the heap.
	restWords []uint64
	restTexts []string

	// A larger group.
	sorter  *sorter.Sorter
	run     run.Run
	merger  *run.Merger
	repeats int64 // of the merger's key
}

func (s *sortedValues) reset() {
	clear(s.texts)
	s.words, s.texts, s.restWords, s.restTexts = s.words[:0], s.texts[:0], nil, nil
	if s.sorter != nil {
		run.Close([]run.Run{s.run})
		s.sorter.Close()
		s.sorter, s.run, s.merger, s.repeats = nil, run.Run{}, nil, 0
	}
}

// load reads and sorts the values of a group.
func (s *sortedValues) load(g *Group) error {
	s.reset()
	width, room := s.attempt.stage.Width, min(mergeMemory(s.attempt.Task)/2, s.attempt.Task.SortBuffer)
	for values := g.Values(); values.Count > 0; values = g.Values() {
		room -= values.Count * valueCost
		if width == run.Variable {
			room -= int64(len(values.Data) + len(g.Key))
			for values.Count > 0 {
				s.texts = append(s.texts, values.TakeText())
			}
		} else {
			held := len(s.words)
			s.words = slices.Grow(s.words, int(values.Count))[:held+int(values.Count)]
			values.TakeWords(width, s.words[held:])
		}
		if room < 0 {
			if err := s.overflow(); err != nil {
				return err
			}
		}
	}
	if s.sorter != nil {
		s.run = run.Pull(taskwire.BlockSize, s.sorter.Finish)
		s.merger = run.NewMerger(0, []run.Run{s.run})
		return nil
	}
	if order := s.attempt.stage.ValueOrder; order != nil {
		s.sortBy(order)
		return nil
	}
	slices.Sort(s.texts)
	s.scratch = slices.Grow(s.scratch[:0], len(s.words))[:len(s.words)]
	s.restWords, s.restTexts = s.wordSorter.Sort(s.words, s.scratch), s.texts
	return nil
}

func (s *sortedValues) sortBy(order run.Order) {
	slices.SortFunc(s.texts, order.Compare)
	var x, y [8]byte
	slices.SortFunc(s.words, func(a, b uint64) int {
		binary.BigEndian.PutUint64(x[:], a)
		binary.BigEndian.PutUint64(y[:], b)
		return order.Compare(run.View(x[:]), run.View(y[:]))
	})
	s.restWords, s.restTexts = s.words, s.texts
}

// overflow moves the values on the heap to the sorter.
func (s *sortedValues) overflow() (err error) {
	if a := s.attempt; s.sorter == nil {
		merging := a.merging()
		merging.Width, merging.Order, merging.Combine = 0, a.stage.ValueOrder, nil
		s.sorter, err = sorter.New(sorter.Config{
			Region: &a.engine.region, Size: a.Task.SortBuffer, Partitioner: sorter.Partitioner{Count: 1}, Merging: merging, Pulse: a.tick,
		})
		if err != nil {
			return err
		}
	}
	key := make([]byte, 8)
	for _, word := range s.words {
		binary.BigEndian.PutUint64(key, word)
		s.sorter.Add(run.View(key), 0)
	}
	for _, text := range s.texts {
		s.sorter.Add(text, 0)
	}
	clear(s.texts)
	s.words, s.texts = s.words[:0], s.texts[:0]
	return s.sorter.Err()
}

func (s *sortedValues) nextWords(g *Group) []uint64 {
	if s.merger == nil {
		words := s.restWords
		s.restWords = nil
		return words
	}
	for i := range g.words {
		key, ok := s.nextMerged(g)
		if !ok {
			return g.words[:i]
		}
		g.words[i] = binary.BigEndian.Uint64([]byte(key))
	}
	return g.words[:]
}

func (s *sortedValues) nextText(g *Group) (text string, ok bool) {
	if s.merger != nil {
		return s.nextMerged(g)
	}
	if len(s.restTexts) == 0 {
		return "", false
	}
	text, s.restTexts = s.restTexts[0], s.restTexts[1:]
	return text, true
}

func (s *sortedValues) nextMerged(g *Group) (string, bool) {
	for s.repeats == 0 {
		if s.repeats = s.merger.NextValues().Count; s.repeats == 0 && !s.merger.NextKey() {
			g.err = s.merger.Err()
			return "", false
		}
	}
	s.repeats--
	return s.merger.Key, true
}
