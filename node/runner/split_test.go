package runner

import (
	"slices"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"mrnode/mr/wire"
	"mrnode/node/location"
)

const mib = 1 << 20

func layoutOf(sizes ...int64) layout {
	files := make([]location.File, len(sizes))
	for i, size := range sizes {
		files[i] = location.File{Name: strconv.Itoa(i), Size: size}
	}
	return newLayout(files)
}

func TestSplitsCoverEachByteOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sizes := rapid.SliceOf(rapid.Int64Range(1, 1000*mib)).Draw(t, "sizes")
		asked := rapid.OneOf(rapid.Just[int64](0), rapid.Int64Min(4*mib)).Draw(t, "split size")
		l := layoutOf(sizes...)
		bounds, err := l.split(asked, rapid.IntRange(0, 500).Draw(t, "slots"))
		if err != nil {
			t.Fatal(err)
		}
		covered := make([]int64, len(sizes))
		for i := 1; i < len(bounds); i++ {
			size, last := bounds[i]-bounds[i-1], i == len(bounds)-1
			if asked == 0 && (size > maxSplit || size < minSplit && !last) || asked > 0 && (size > asked || size < asked && !last) {
				t.Fatalf("split %d has %d bytes", i, size)
			}
			for _, s := range l.spans(bounds[i-1], bounds[i]) {
				file, _ := strconv.Atoi(s.file.Name)
				if s.offset != covered[file] || s.length <= 0 {
					t.Fatalf("%v follows offset %d", s, covered[file])
				}
				covered[file] += s.length
			}
		}
		if !slices.Equal(covered, sizes) {
			t.Fatalf("covered %v", covered)
		}
	})
}

func TestDefaultShapes(t *testing.T) {
	for _, c := range []struct {
		sizes                 []int64
		slots, maps, reducers int
	}{
		{nil, 2, 0, 1},
		{[]int64{1000}, 64, 1, 1},
		{[]int64{20 * mib}, 2, 2, 1},
		{[]int64{100 * mib}, 1000, 25, 6},
		{[]int64{1e9}, 2, 8, 16},
		{[]int64{1e9}, 6, 12, 18},
		{slices.Repeat([]int64{10}, 25_000), 2, 3, 1},
		{[]int64{10 << 40}, 100, 82_000, 800},
	} {
		l := layoutOf(c.sizes...)
		bounds, _ := l.split(0, c.slots)
		if reducers, _ := chooseReducers(0, l.size(), c.slots); len(bounds)-1 != c.maps || reducers != c.reducers {
			t.Errorf("%d bytes on %d slots: %d maps and %d reducers, want %d and %d", l.size(), c.slots, len(bounds)-1, reducers, c.maps, c.reducers)
		}
	}
}

func TestTooManyMapsAreRefused(t *testing.T) {
	if bounds, err := layoutOf(wire.MaxMaps).split(1, 1); err != nil || len(bounds) != wire.MaxMaps+1 {
		t.Errorf("at the limit: %v", err)
	}
	if _, err := layoutOf(wire.MaxMaps+1).split(1, 1); !wire.HasCode(err, wire.Invalid) {
		t.Errorf("past the limit: %v", err)
	}
}

func TestMemory(t *testing.T) {
	for _, c := range [][4]int64{{0, 1, 48, 24}, {0, 200, 200, 100}, {0, 4096, 512, 256}, {1, 200, 200, 1}, {1024, 200, 2048, 1024}} {
		if task, sort, err := chooseMemory(wire.Settings{SortBuffer: c[0] * mib}, c[1]*mib); err != nil || task != c[2]*mib || sort != c[3]*mib {
			t.Errorf("%v: got %d and %d", c, task/mib, sort/mib)
		}
	}
}

func TestOnlyAShareAboveAQuarterOfTheMachineOutgrowsTheCache(t *testing.T) {
	for _, c := range []struct {
		slotBytes, machine int64
		want               bool
	}{{500 * mib, 4096 * mib, false}, {600 * mib, 4096 * mib, true}, {600 * mib, 0, false}} {
		r := &Runner{config: Config{Slots: 2, MachineMemory: c.machine}}
		if got := r.outgrowsCache(&detail{SlotBytes: c.slotBytes}); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

func TestSampleIsSmallAndReachesTheEnd(t *testing.T) {
	for _, l := range []layout{layoutOf(10), layoutOf(1e9, 5, 1e9), layoutOf(slices.Repeat([]int64{10}, 50_000)...)} {
		spans := l.sample(4)
		var size int64
		for _, s := range spans {
			size += s.length
		}
		last := spans[len(spans)-1]
		file, _ := strconv.Atoi(last.file.Name)
		if reach := l.starts[file] + last.offset + last.length; len(spans) > maxPieces || size > minWindows*sampleWindow || reach < l.size()/100*99 {
			t.Errorf("of %d bytes: %d spans with %d bytes, up to %d", l.size(), len(spans), size, reach)
		}
	}
}

func TestReducesSortOnlyWhereThatCostsNoSlotAndNoSpill(t *testing.T) {
	for _, c := range []struct {
		maps, reducers   int
		text, sortBuffer int64
		want             bool
	}{
		{8, 16, 1e9, 256 * mib, true},
		{8, 1, 100 * mib, 256 * mib, false},
		{80, 16, 10e9, 256 * mib, false},
		{80, 16, 10e9, 48 * mib, true},
	} {
		if got := sortsLate(wire.Plan{Maps: c.maps, Reducers: c.reducers}, c.text, c.sortBuffer, 2); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
