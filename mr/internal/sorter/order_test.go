package sorter

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"mrnode/mr/internal/run"
	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
)

// placed is a record as it leaves the sorter. Its value says when it arrived.
type placed struct {
	partition int
	key       string
	arrival   uint64
}

func same(key *string, encoded string) { *key = encoded }

func config(t testing.TB, size int64, compare func(a, b string) int) Config {
	t.Chdir(t.TempDir())
	c := Config{Region: &Region{}, Size: size, Partitioner: Partitioner{Count: 1}, Pulse: func() {},
		Merging: run.Merging{Width: 8, Factor: 4, Memory: 1 << 30, Disk: &run.Disk{Pulse: func() {}}}}
	if compare != nil {
		c.Merging.Order = run.Keys[string]{Decode: same, Compare: compare}.Order()
	}
	t.Cleanup(c.Region.Release)
	return c
}

func sortKeys(c Config, keys []string) ([]placed, error) {
	return sortWith(c, func(s *Sorter) error {
		for i, key := range keys {
			s.Add(key, uint64(i))
		}
		return nil
	})
}

func sortWith(c Config, fill func(*Sorter) error) (records []placed, err error) {
	s, err := New(c)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	if err := fill(s); err != nil {
		return nil, err
	}
	sorted := run.Pull(taskwire.BlockSize, s.Finish)
	defer sorted.Close()
	m := c.Merging.Open([]run.Run{sorted})
	for m.NextKey() {
		for values := m.NextValues(); values.Count > 0; values = m.NextValues() {
			words := make([]uint64, values.Count)
			for _, word := range words[:values.TakeWords(8, words)] {
				records = append(records, placed{m.Partition, m.Key, word})
			}
		}
	}
	return records, m.Err()
}

func randomKeys(n, distinct, padding int) []string {
	random, keys := rand.New(rand.NewPCG(1, 2)), make([]string, n)
	for i := range keys {
		keys[i] = fmt.Sprintf("%07d", random.IntN(distinct)) + strings.Repeat("x", padding)
	}
	return keys
}

var comparators = map[string]func(a, b string) int{
	"reversed":       func(a, b string) int { return strings.Compare(b, a) },
	"second falling": func(a, b string) int { return cmp.Or(strings.Compare(a[:5], b[:5]), strings.Compare(b[5:7], a[5:7])) },
	"falling ties":   func(a, b string) int { return strings.Compare(b[:6], a[:6]) },
	"scattered ties": func(a, b string) int { return cmp.Or(cmp.Compare(a[6], b[6]), cmp.Compare(b[5], a[5])) },
}

func TestComparatorsGiveAStableSort(t *testing.T) {
	for shape, s := range map[string]struct {
		size int64
		keys []string
	}{
		"chunks":    {16 << 20, randomKeys(40_000, 200_000, 0)},
		"spills":    {16 << 10, randomKeys(3_000, 1_000, 12)},
		"long keys": {32 << 20, randomKeys(40, 1_000, 300<<10)},
		"too long":  {4 << 10, randomKeys(20, 1_000, 5_000)},
	} {
		for name, compare := range comparators {
			t.Run(shape+"/"+name, func(t *testing.T) {
				c := config(t, s.size, compare)
				total := func(a, b string) int { return cmp.Or(compare(a, b), strings.Compare(a, b)) }
				partition := func(key string) int { return int(key[4] % 2) }
				if c.Partitioner = (Partitioner{Count: 2, Func: partition}); strings.Contains(name, "ties") {
					c.Partitioner = Partitioner{Count: 2, Cuts: [][]byte{[]byte(s.keys[0])}}
					partition = func(key string) int { return min(total(key, s.keys[0])+1, 1) }
				}
				var want []placed
				for i, key := range s.keys {
					want = append(want, placed{partition(key), key, uint64(i)})
				}
				slices.SortFunc(want, func(a, b placed) int {
					return cmp.Or(a.partition-b.partition, total(a.key, b.key), cmp.Compare(a.arrival, b.arrival))
				})
				if got, err := sortKeys(c, s.keys); err != nil || !slices.Equal(got, want) {
					t.Errorf("got %d records of %d, or in another order; error: %v", len(got), len(want), err)
				}
			})
		}
	}
}

func TestAnInconsistentComparatorLosesNothing(t *testing.T) {
	random, keys := rand.New(rand.NewPCG(3, 4)), randomKeys(50_000, 1_000_000, 0)
	for _, compare := range []func(a, b string) int{
		func(_, _ string) int { return random.IntN(3) - 1 },
		func(_, _ string) int { return 1 },
		func(_, _ string) int { return -1 },
	} {
		c := config(t, 2<<20, compare)
		c.Partitioner = Partitioner{Count: 3, Cuts: [][]byte{[]byte("03"), []byte("06")}}
		got, err := sortKeys(c, keys)
		slices.SortFunc(got, func(a, b placed) int { return cmp.Compare(a.arrival, b.arrival) })
		if err != nil || !slices.EqualFunc(got, keys, func(r placed, key string) bool { return r.key == key }) {
			t.Errorf("got %d records of %d, or others; error: %v", len(got), len(keys), err)
		}
	}
}

func TestAComparatorThatFollowsTheBytesInStretchesIsCalledLittle(t *testing.T) {
	keys, calls := randomKeys(50_000, 200_000, 0), 0
	c := config(t, 16<<20, func(a, b string) int { calls++; return comparators["second falling"](a, b) })
	if _, err := sortKeys(c, keys); err != nil || calls > 2*len(keys) {
		t.Errorf("%d comparisons for %d keys; error: %v", calls, len(keys), err)
	}
}

func TestFaultsOfTheUsersFunctionsAreErrors(t *testing.T) {
	keys, blamed := randomKeys(1_000, 1_000, 0), errors.New("blamed")
	for _, size := range []int64{4 << 10, 1 << 20} {
		c := config(t, size, func(_, _ string) int { panic("no order") })
		c.Merging.Blame = func(any) error { return blamed }
		if _, err := sortKeys(c, keys); !errors.Is(err, blamed) {
			t.Errorf("a comparator's panic gave %v", err)
		}
		c = config(t, size, nil)
		c.Partitioner = Partitioner{Count: 2, Func: func(string) int { return 2 }}
		if _, err := sortKeys(c, keys); !wire.HasCode(err, wire.Invalid) {
			t.Errorf("a partition out of range gave %v", err)
		}
	}
}

func TestSpillSettings(t *testing.T) {
	keys := randomKeys(3_000, 100, 0)
	for _, s := range []struct{ threshold, combineSpills, spills, records int }{
		{100, 2, 0, 100}, {50, 2, 1, 100}, {50, 3, 1, 200},
	} {
		c := config(t, 96<<10, nil)
		c.SpillThreshold, c.CombineSpills = s.threshold, s.combineSpills
		c.Merging.Combine = func(_ *run.Merger, w *run.Writer) error { w.Add(0, ""); return nil }
		got, err := sortKeys(c, keys)
		if spills := int(c.Merging.Disk.Files); err != nil || spills != s.spills || len(got) != s.records {
			t.Errorf("%+v: %d spills and %d records; error: %v", s, spills, len(got), err)
		}
	}
}

func BenchmarkComparators(b *testing.B) {
	keys := randomKeys(1_000_000, 10_000_000, 8)
	bench := func(name string, compare func(a, b string) int) {
		b.Run(name, func(b *testing.B) {
			c := config(b, 128<<20, compare)
			for b.Loop() {
				s, err := New(c)
				if err != nil {
					b.Fatal(err)
				}
				for _, key := range keys {
					s.Add(key, 0)
				}
				if err := s.Finish(func(int, []byte) error { return nil }); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	bench("bytes", nil)
	for name, compare := range comparators {
		bench(name, compare)
	}
}
