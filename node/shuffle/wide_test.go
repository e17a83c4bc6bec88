package shuffle

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"testing"

	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
	"mrnode/mr/wire/testkit"
)

// wideBlock is what a map of a wide job has for a partition: as a rule a few bytes, or nothing.
func wideBlock(m, partition int) []byte {
	block := fmt.Appendf(nil, "%d for %d;", m, partition)
	switch n := m*31 + partition*17; {
	case n%3 == 0:
		return nil
	case n%1009 == 0:
		return bytes.Repeat(block, taskwire.TinyBlock)
	case partition == 5:
		return bytes.Repeat(block, 150)
	}
	return block
}

func (c *cluster) runWide(maps, reducers int, holders ...*node) (digests []wire.Digest) {
	for m := range maps {
		holder := holders[m%len(holders)]
		w := testkit.Must(holder.config.Store.CreateMap(testJob, m))
		for partition := range reducers {
			if block := wideBlock(m, partition); block != nil {
				_ = w.Put(partition, block) // Commit reports it
			}
		}
		digests = append(digests, testkit.Must(w.Commit()))
		c.sources = append(c.sources, wire.MapSource{Output: wire.MapOutput{Job: testJob, Map: m, Digest: digests[m]}, Holders: []wire.NodeID{holder.id}})
	}
	return digests
}

func (n *node) readWide(t testing.TB, partition int, digests []wire.Digest) (runs []taskwire.Run, blocks [][]byte) {
	in := testkit.Must(n.Open(t.Context(), testJob, partition, digests, nil))
	defer in.Close(true)
	runs = in.Runs()
	for r := range runs {
		for block, err := in.Next(r); !errors.Is(err, io.EOF); block, err = in.Next(r) {
			blocks = slices.AppendSeq(blocks, taskwire.Unbind(bytes.Clone(testkit.Must(block, err))))
		}
	}
	return runs, blocks
}

func TestTinyPairsShareSegmentsAndRunsHoweverTheyAreHeld(t *testing.T) {
	const reducers = 150
	for _, maps := range []int{sheavesAbove, 100} {
		c := newCluster(t)
		holder, other := c.add("holder", plenty), c.add("other", 0)
		digests := c.runWide(maps, reducers, holder, other)
		ahead, spilling, heir := c.add("ahead", plenty), c.add("spilling", 0), c.add("heir", plenty)
		var odd []int
		for partition := 1; partition < reducers; partition += 2 {
			odd = append(odd, partition)
		}
		nodes := []*node{holder, ahead, spilling, heir}
		for _, source := range c.sources {
			testkit.Must(0, heir.Copy(t.Context(), source))
		}
		for _, n := range nodes {
			n.Prefetch(testJob, odd)
			n.Update(testJob, c.sources)
		}
		for _, partition := range append(odd, 0, 128) {
			var want [][]byte
			for m := range maps {
				if block := wideBlock(m, partition); block != nil {
					want = append(want, block)
				}
			}
			var first []taskwire.Run
			for _, n := range nodes {
				runs, blocks := n.readWide(t, partition, digests)
				if first == nil {
					first = runs
				}
				if !slices.EqualFunc(blocks, want, bytes.Equal) || !slices.Equal(runs, first) || maps > sheavesAbove && len(runs) > 4 {
					t.Fatalf("%s has partition %d as %d blocks in %v, want %d in %v", n.id, partition, len(blocks), runs, len(want), first)
				}
			}
			if ahead.cached() > 3*maps {
				t.Fatalf("%d segments for %d maps", ahead.cached(), maps)
			}
		}
		for _, n := range nodes {
			n.Forget(testJob)
			if used, _ := n.memoryInUse(); used != 0 {
				t.Errorf("%d bytes outlast the job on %s", used, n.id)
			}
		}
	}
}

// BenchmarkWide pulls half of the pairs, and reads all.
func BenchmarkWide(b *testing.B) {
	const maps, reducers = 2000, 500
	c := newCluster(b)
	reducer := c.add("reducer", plenty)
	digests, all := c.runWide(maps, reducers, reducer, c.add("holder", 0)), make([]int, reducers)
	for i := range all {
		all[i] = i
	}
	for b.Loop() {
		reducer.Prefetch(testJob, all)
		reducer.Update(testJob, c.sources)
		for partition := range reducers {
			reducer.readWide(b, partition, digests)
		}
		reducer.Forget(testJob)
	}
	b.ReportMetric(float64(b.Elapsed())/float64(b.N*maps*reducers), "ns/pair")
}
