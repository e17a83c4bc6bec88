package stem

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"mrnode/mr/internal/run"
	"mrnode/mr/internal/sorter"
	"mrnode/mr/wire/taskwire"
)

const stemSize = 3

// job is a secondary sort of keys, whose values say when they were emitted.
type job struct {
	compare    func(a, b string) int
	same       func(a, b string) bool
	width      run.Width
	size, room int64
}

func (j job) config(t *testing.T) sorter.Config {
	order := run.Keys[string]{
		Compare: j.compare,
		Decode:  func(key *string, encoded string) { *key = encoded },
		DecodeLast: func(keys []string, words []uint64) {
			for i, key := range keys {
				keys[i] = key[:len(key)-wordSize] + word(words[i])
			}
		},
	}.Order()
	c := sorter.Config{Region: &sorter.Region{}, Size: j.size, Partitioner: sorter.Partitioner{Count: 1}, Pulse: func() {}}
	c.Merging = run.Merging{Width: j.width, Order: order, Factor: 8, Memory: 1 << 30, Disk: &run.Disk{Pulse: func() {}}}
	c.Merging.Blame = func(cause any) error { return errors.New(fmt.Sprint(cause)) }
	t.Cleanup(c.Region.Release)
	return c
}

type group struct {
	first  string
	values []uint64
}

func sameGroups(a, b group) bool { return a.first == b.first && slices.Equal(a.values, b.values) }

func (j job) run(t *testing.T, keys []string) (groups []group, err error) {
	var runs []run.Run
	var arrival uint64
	for split := range slices.Chunk(keys, len(keys)/3+1) {
		s, err := sorter.New(Sorting(j.config(t)))
		if err != nil {
			return nil, err
		}
		cutter := Cutter{To: s, Width: j.width, StemSize: func(string) int { return stemSize }}
		for _, key := range split {
			cutter.Add(append(cutter.Label(0), key...), arrival, string(binary.LittleEndian.AppendUint64(nil, arrival)))
			arrival++
		}
		cutter.Flush()
		runs = append(runs, run.Pull(taskwire.BlockSize, s.Finish))
	}
	defer run.Close(runs)
	c := Regrouping{Segments: j.config(t), Pile: j.config(t), Room: j.room, SameGroup: j.same}
	out := run.Pull(taskwire.BlockSize, func(sink run.Sink) error { return c.Write(Merging(c.Pile.Merging).Open(runs), sink) })
	defer out.Close()
	m := c.Pile.Merging.Open([]run.Run{out})
	for m.NextKey() {
		g := group{first: m.Key}
		for values := m.NextValues(); values.Count > 0; values = m.NextValues() {
			for word := []uint64{0}; values.Count > 0; g.values = append(g.values, word[0]) {
				if j.width == run.Variable {
					word[0] = binary.LittleEndian.Uint64([]byte(values.TakeText()))
				} else {
					values.TakeWords(j.width, word)
				}
			}
		}
		groups = append(groups, g)
	}
	return groups, m.Err()
}

func (j job) expect(keys []string) (groups []group) {
	arrivals := make([]uint64, len(keys))
	for i := range arrivals {
		arrivals[i] = uint64(i)
	}
	slices.SortFunc(arrivals, func(a, b uint64) int {
		return cmp.Or(j.compare(keys[a], keys[b]), strings.Compare(keys[a], keys[b]), cmp.Compare(a, b))
	})
	for _, arrival := range arrivals {
		if len(groups) == 0 || !j.same(groups[len(groups)-1].first, keys[arrival]) {
			groups = append(groups, group{first: keys[arrival]})
		}
		last := &groups[len(groups)-1]
		last.values = append(last.values, arrival)
	}
	return groups
}

func randomKeys(n, stems int, tail func(*rand.Rand) string) []string {
	random, keys := rand.New(rand.NewPCG(1, 2)), make([]string, n)
	for i := range keys {
		stem := random.IntN(stems)
		keys[i] = string([]byte{byte(stem / 12), byte(stem / 3 % 4), byte(stem % 3)}) + tail(random)
	}
	return keys
}

func word(n uint64) string { return string(binary.BigEndian.AppendUint64(nil, n)) }

func smallNumber(r *rand.Rand) string { return word(uint64(r.IntN(40)-20) ^ 1<<63) }

func sharing(n int) func(a, b string) bool { return func(a, b string) bool { return a[:n] == b[:n] } }

func stemsFalling(a, b string) int { return strings.Compare(b[:stemSize], a[:stemSize]) }

func tailsRising(a, b string) int { return strings.Compare(a[stemSize:], b[stemSize:]) }

func TestGroupsAreThoseOfAStableSort(t *testing.T) {
	t.Chdir(t.TempDir())
	lastBit := func(key string) int { return int(key[len(key)-1] % 2) }
	orders := map[string]job{
		"by stems":           {compare: stemsFalling, same: sharing(stemSize)},
		"all falling":        {compare: func(a, b string) int { return strings.Compare(b, a) }, same: sharing(1)},
		"overlapping stems":  {compare: func(a, b string) int { return cmp.Or(cmp.Compare(b[0], a[0]), tailsRising(a, b)) }, same: sharing(1)},
		"by tails":           {compare: tailsRising, same: func(a, b string) bool { return tailsRising(a, b) == 0 }},
		"groups within them": {compare: func(a, b string) int { return cmp.Or(stemsFalling(a, b), lastBit(b)-lastBit(a)) }},
	}
	within := orders["groups within them"]
	within.same = func(a, b string) bool { return within.compare(a, b) == 0 }
	orders["groups within them"] = within
	for shape, keys := range map[string][]string{
		"none":          nil,
		"small numbers": randomKeys(600, 30, smallNumber),
		"any words":     randomKeys(600, 30, func(r *rand.Rand) string { return word(r.Uint64N(4)<<62 | r.Uint64N(8)) }),
		"short tails":   randomKeys(600, 30, func(r *rand.Rand) string { return word(r.Uint64())[:2] }),
		"texts": randomKeys(600, 30, func(r *rand.Rand) string {
			return strings.Repeat("\x00", []int{0, 1, 7, 8, longestTail - 1, longestTail}[r.IntN(6)]) + "\x00ab"[r.IntN(4):]
		}),
	} {
		for name, j := range orders {
			want := j.expect(keys)
			for i, memory := range [][2]int64{{1 << 20, 1 << 20}, {1 << 20, 2 << 10}, {16 << 10, 4 << 10}} {
				j.size, j.room, j.width = memory[0], memory[1], []run.Width{8, run.Variable, 2}[i]
				if got, err := j.run(t, keys); err != nil || !slices.EqualFunc(got, want, sameGroups) {
					t.Errorf("%s, %s, in %v bytes: got %d groups of %d, or others; error: %v", shape, name, memory, len(got), len(want), err)
				}
			}
		}
	}
}

func TestLongStemsAndSeveralPiles(t *testing.T) {
	t.Chdir(t.TempDir())
	keys := randomKeys(3*shortestPile, 36, smallNumber)
	for i := range shortestPile {
		keys = append(keys, "\x01\x00\x00"+word(uint64(i%2)))
	}
	j := job{same: sharing(1), width: 4, size: 8 << 20, room: 1 << 20}
	j.compare = func(a, b string) int { return cmp.Or(cmp.Compare(b[0], a[0]), tailsRising(a, b)) }
	if got, err := j.run(t, keys); err != nil || !slices.EqualFunc(got, j.expect(keys), sameGroups) {
		t.Errorf("got %d groups, or others; error: %v", len(got), err)
	}
}

func TestTheUsersFunctionsAreCalledLittle(t *testing.T) {
	t.Chdir(t.TempDir())
	keys, calls := randomKeys(5_000, 100, func(r *rand.Rand) string { return word(r.Uint64()) }), 0
	j := job{width: 8, size: 1 << 20, room: 1 << 20}
	j.compare = func(a, b string) int { calls++; return cmp.Or(stemsFalling(a, b), tailsRising(b, a)) }
	j.same = func(a, b string) bool { calls++; return stemsFalling(a, b) == 0 }
	if got, err := j.run(t, keys); err != nil || len(got) != 100 || calls > len(keys)*5/4 {
		t.Errorf("%d calls for %d keys in %d groups; error: %v", calls, len(keys), len(got), err)
	}
}

func TestFaultyComparators(t *testing.T) {
	t.Chdir(t.TempDir())
	keys, random := randomKeys(1_000, 30, smallNumber), rand.New(rand.NewPCG(3, 4))
	j := job{compare: func(_, _ string) int { return random.IntN(3) - 1 }, same: sharing(1), width: 8, size: 16 << 10, room: 6 << 10}
	groups, err := j.run(t, keys)
	var values []uint64
	for _, g := range groups {
		values = append(values, g.values...)
	}
	if slices.Sort(values); err != nil || len(values) != len(keys) || len(slices.Compact(values)) != len(keys) {
		t.Errorf("one that contradicts itself left %d values of %d; error: %v", len(values), len(keys), err)
	}
	j.compare = func(_, _ string) int { panic("no order") }
	if _, err := j.run(t, keys); err == nil || err.Error() != "no order" {
		t.Errorf("one that panics gave %v", err)
	}
}

func TestWordsComeBackFromARecord(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		tail, value := uint64(rapid.Int64().Draw(t, "tail"))^1<<63, rapid.Uint64().Draw(t, "value")
		r := record(appendRecord(nil, word(tail), 8, value, ""))
		if r.tailWord() != tail || unsqueeze(r[r.tailEnd():]) != value {
			t.Fatalf("got %x", r)
		}
	})
}
