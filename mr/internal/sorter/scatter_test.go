package sorter

import (
	"bytes"
	"io"
	"math/rand/v2"
	"slices"
	"sort"
	"strings"
	"testing"

	"mrnode/mr/internal/run"
	"mrnode/mr/wire/taskwire"
)

func runOf(blocks [][]byte) run.Run {
	return run.Run{Next: func() (block run.Block, err error) {
		if len(blocks) == 0 {
			return block, io.EOF
		}
		block.Data, blocks = blocks[0], blocks[1:]
		return block, nil
	}}
}

func TestScatteringAndSortingLateGivesWhatSortingGives(t *testing.T) {
	keys := distinctThenRepeated()
	for name, s := range map[string]struct {
		partitioner Partitioner
		size        int64 // of the late sorter
	}{
		"hash":    {Partitioner{Count: 3}, 16 << 20},
		"cuts":    {Partitioner{Count: 3, Cuts: [][]byte{[]byte("kk"), []byte("kkkkkkkkkk5")}}, 16 << 20},
		"spills":  {Partitioner{Count: 2, Func: func(key string) int { return len(key) % 2 }}, 1 << 20},
		"no room": {Partitioner{Count: 1}, 200 << 10},
	} {
		t.Run(name, func(t *testing.T) {
			c := config(t, 16<<20, nil)
			c.Partitioner = s.partitioner
			want, err := sortKeys(c, keys)
			if err != nil {
				t.Fatal(err)
			}
			blocks, lastShort := make([][][]byte, c.Partitioner.Count), 0
			c.Rooms = &Region{}
			defer c.Rooms.Release()
			c.Unsorted = func(partition int, block []byte) error {
				if partition < lastShort {
					t.Errorf("partition %d came after a short block of %d", partition, lastShort)
				} else if len(block) < taskwire.BlockSize {
					lastShort = partition
				}
				blocks[partition] = append(blocks[partition], bytes.Clone(block))
				return nil
			}
			if sorted, err := sortKeys(c, keys); err != nil || len(sorted) > 0 {
				t.Fatalf("%d records were sorted, and the error is %v", len(sorted), err)
			}
			if m := run.NewMerger(8, []run.Run{runOf(blocks[0])}); m.NextKey() || m.Err() == nil {
				t.Error("a merger took unsorted blocks")
			}
			var got []placed
			for partition := range blocks {
				late := config(t, s.size, nil)
				records, err := sortWith(late, func(s *Sorter) error { return s.AddRun(runOf(blocks[partition])) })
				if err != nil {
					t.Fatal(err)
				}
				for _, r := range records {
					got = append(got, placed{partition, r.key, r.arrival})
				}
			}
			if !slices.Equal(got, want) {
				t.Errorf("got %d records, which differ from the %d that are wanted", len(got), len(want))
			}
		})
	}
}

func TestACutTableCountsTheCutsUpToAKey(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 2000 {
		stem := strings.Repeat("s", random.IntN(12))
		draw := func() string {
			key := []byte(stem[:len(stem)-random.IntN(len(stem)+1)*(random.IntN(8)/7)])
			for range random.IntN(11) {
				key = append(key, "\x00\x00\x00s\xff"[random.IntN(5)])
			}
			return string(key)
		}
		cuts := make([][]byte, 1+random.IntN(9))
		for i := range cuts {
			cuts[i] = []byte(draw())
		}
		slices.SortFunc(cuts, bytes.Compare)
		table := newCutTable(cuts)
		for _, key := range []string{draw(), draw(), draw(), string(cuts[random.IntN(len(cuts))])} {
			if want := sort.Search(len(cuts), func(i int) bool { return key < string(cuts[i]) }); table.find(key) != want {
				t.Fatalf("among %q, %q is after %d and not %d", cuts, key, want, table.find(key))
			}
		}
	}
}
