package taskwire

import (
	"bytes"
	"errors"
	"os"
	"testing"

	"pgregory.net/rapid"
)

func TestBinaryThatDoesNotServeIsNoProgram(t *testing.T) {
	path, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	self, err := os.ReadFile(path)
	if err != nil || IsProgram(self) {
		t.Errorf("error %v, IsProgram %t", err, IsProgram(self))
	}
}

func TestUnpackRefusesWhatPackCannotHaveMade(t *testing.T) {
	shared := &Shared{make([]byte, sharedSize)}
	var good Batch
	shared.Pack(&good, 0, []byte("block"))
	copy(shared.slab(1), bytes.Repeat([]byte{0xff}, 64))
	for _, batch := range []Batch{{Slab: slabs}, {Slab: -1}, {Size: slabSize + 1}, {Size: 3}, {Size: good.Size - 1}, {Slab: 1, Size: 64}} {
		if err := new(Unpacker).Unpack(shared, batch, func(int, []byte) error { return nil }); !errors.Is(err, ErrBadBatch) {
			t.Errorf("%+v: got %v", batch, err)
		}
	}
}

func TestReadAheadAsksForEachBlockOnceAndKeepsToItsBudget(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		runs := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) Run {
			blocks := rapid.IntRange(1, 12).Draw(t, "blocks")
			return Run{Blocks: blocks, Bytes: int64(blocks) * rapid.Int64Range(1, 2*BlockSize).Draw(t, "size")}
		}), 1, 40).Draw(t, "runs")
		r := newReadAhead(runs, rapid.Int64Range(0, 1<<30).Draw(t, "memory"))
		asked := make([]int, len(runs))
		var order []int
		for i, run := range runs {
			for range run.Blocks {
				order = append(order, i)
			}
		}
		deliver := func(list []int) {
			for _, run := range list {
				asked[run]++
				r.arrive(run, nil)
			}
		}
		for _, run := range rapid.Permutation(order).Draw(t, "order") {
			if !r.has(run) {
				deliver(r.ask(run))
			}
			r.take(run)
			if deliver(r.ask(noRun)); r.held > r.budget {
				t.Fatalf("holds %d of %d", r.held, r.budget)
			}
		}
		for i, run := range runs {
			if asked[i] != run.Blocks || !r.finished(i) {
				t.Fatalf("run %d has %d blocks, and %d were asked for", i, run.Blocks, asked[i])
			}
		}
	})
}
