package run

import (
	"fmt"
	"slices"
	"testing"

	"mrnode/mr/wire/taskwire"
)

func blocksOf(blocks ...[]byte) Run {
	return Pull(taskwire.BlockSize, func(sink Sink) error {
		for _, block := range blocks {
			if err := sink(0, block); err != nil {
				return err
			}
		}
		return nil
	})
}

// record is a block with one key, whose value is a byte.
func record(key string, value byte) []byte {
	return append(append([]byte{version, byte(len(key))}, key...), 1, value)
}

func readAll(m *Merger) (records []string) {
	for m.NextKey() {
		for values := m.NextValues(); values.Count > 0; values = m.NextValues() {
			for _, value := range []byte(values.Data) {
				records = append(records, fmt.Sprint(m.Key, value))
			}
		}
	}
	return records
}

func TestNarrowRewritesNoMoreThanItTakes(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, c := range []struct{ factor, blocksInMemory, rewritten int }{{128, 80, 0}, {128, 78, 3}, {78, 80, 3}, {128, 48, 33}} {
		g := Merging{Width: 1, Factor: c.factor, Memory: int64(c.blocksInMemory) * taskwire.BlockSize, Disk: &Disk{Pulse: func() {}}}
		var runs []Run
		var want []string
		for i := range byte(80) {
			runs, want = append(runs, blocksOf(record("k", i))), append(want, fmt.Sprint("k", i))
		}
		runs, err := g.Narrow(runs)
		if rewritten := 80 - len(runs) + int(g.Disk.Files); err != nil || rewritten != c.rewritten {
			t.Errorf("%+v: %d runs were rewritten; error: %v", c, rewritten, err)
		}
		if got := readAll(g.Open(runs)); !slices.Equal(got, want) {
			t.Errorf("%+v: got %v", c, got)
		}
		Close(runs)
	}
}

func TestASheafMergesAsTheRunsThatItStandsFor(t *testing.T) {
	sheaf := taskwire.AppendToSheaf(taskwire.AppendToSheaf(nil, record("c", 2)), record("a", 3))
	m := NewMerger(1, []Run{blocksOf(record("a", 0), record("c", 1)), blocksOf(), blocksOf(sheaf), blocksOf(record("a", 4))})
	if got := readAll(m); m.Err() != nil || !slices.Equal(got, []string{"a0", "a3", "a4", "c1", "c2"}) {
		t.Errorf("got %v and the error %v", got, m.Err())
	}
	if m = NewMerger(1, []Run{blocksOf(sheaf[:len(sheaf)-1])}); m.NextKey() || m.Err() == nil {
		t.Error("a sheaf that was cut short passed")
	}
}

func TestAKeptSpillHasManyReaders(t *testing.T) {
	t.Chdir(t.TempDir())
	kept, err := (&Disk{Pulse: func() {}}).Keep(func(sink Sink) error { return sink(0, record("a", 1)) })
	if err != nil {
		t.Fatal(err)
	}
	defer kept.Remove()
	for range 2 {
		runs := []Run{kept.Open(), kept.Open()}
		if got := readAll(NewMerger(1, runs)); !slices.Equal(got, []string{"a1", "a1"}) {
			t.Errorf("got %v", got)
		}
		Close(runs)
	}
}
