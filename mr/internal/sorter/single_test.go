package sorter

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"mrnode/mr/internal/run"
	"mrnode/mr/wire/taskwire"
)

// distinctThenRepeated passes the trial as distinct. Keys of every kind then follow, some of which have entries.
func distinctThenRepeated() []string {
	random, keys := rand.New(rand.NewPCG(5, 6)), make([]string, trialRecords+30_000)
	for i := range keys {
		switch kind := random.IntN(100); {
		case i < trialRecords || kind > 30:
			keys[i] = strings.Repeat("k", random.IntN(20)) + strconv.Itoa(random.IntN(1<<30))
		case kind > 10:
			keys[i] = keys[random.IntN(i)]
		case kind > 0:
			keys[i] = strings.Repeat("\x00", kind-1)
		default:
			keys[i] = strings.Repeat("long", 60+random.IntN(8))
		}
	}
	return keys
}

func TestSinglesAndEntriesSortAsOne(t *testing.T) {
	type record struct{ key, value string }
	keys := distinctThenRepeated()
	for _, s := range []struct {
		width   run.Width
		size    int64
		compare func(a, b string) int
		spills  int64
	}{{0, 16 << 20, nil, 0}, {run.Variable, 16 << 20, comparators["reversed"], 0}, {2, 7 << 20, nil, 1}} {
		t.Run(fmt.Sprint("width ", s.width), func(t *testing.T) {
			c := config(t, s.size, s.compare)
			c.Merging.Width = s.width
			sorter, err := New(c)
			if err != nil {
				t.Fatal(err)
			}
			defer sorter.Close()
			var got, want []record
			hadSingles := false
			for i, key := range keys {
				value := string([]byte{byte(i), byte(i >> 8)})
				if s.width == run.Variable {
					value = strings.Repeat(value, i%3)
					sorter.AddText(key, value)
				} else {
					value = value[:s.width]
					sorter.Add(key, uint64(i))
				}
				want, hadSingles = append(want, record{key, value}), hadSingles || sorter.buffer.singles > 0
			}
			compare := s.compare
			if compare == nil {
				compare = cmp.Compare
			}
			slices.SortStableFunc(want, func(a, b record) int { return compare(a.key, b.key) })

			sorted := run.Pull(taskwire.BlockSize, sorter.Finish)
			defer sorted.Close()
			m := c.Merging.Open([]run.Run{sorted})
			for m.NextKey() {
				for values := m.NextValues(); values.Count > 0; values = m.NextValues() {
					for i := range int(values.Count) {
						if s.width == run.Variable {
							got = append(got, record{m.Key, values.TakeText()})
						} else {
							got = append(got, record{m.Key, values.Data[i*int(s.width):][:s.width]})
						}
					}
				}
			}
			if m.Err() != nil || !slices.Equal(got, want) {
				t.Errorf("got %d records of %d, or in another order; error: %v", len(got), len(want), m.Err())
			}
			if !hadSingles || c.Merging.Disk.Files != s.spills {
				t.Errorf("there were %d spills, and singles: %v", c.Merging.Disk.Files, hadSingles)
			}
		})
	}
}
