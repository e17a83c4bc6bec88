package runner

import (
	"bytes"
	"fmt"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"mrnode/mr/wire"
	"mrnode/node/location"
)

func feedsOf(schemes ...wire.Scheme) (feeds []wire.Feed) {
	for i, scheme := range schemes {
		feeds = append(feeds, wire.Feed{Input: i, Location: wire.Location{Scheme: scheme}})
	}
	return feeds
}

func TestSplitsKeepWholeFilesAndGroupsApart(t *testing.T) {
	feeds := feedsOf(wire.Shared, wire.Client, wire.Each, wire.Shared)
	rapid.Check(t, func(t *rapid.T) {
		all := listing{feeds: feeds}
		for _, input := range []int{0, 1, 3} {
			for _, size := range rapid.SliceOfN(rapid.Int64Range(0, 300*mib), 0, 5).Draw(t, "sizes") {
				all.files = append(all.files, location.File{Feed: input, Size: size, Whole: rapid.Bool().Draw(t, "whole")})
			}
		}
		size := rapid.OneOf(rapid.Just[int64](0), rapid.Int64Min(4*mib)).Draw(t, "split size")
		s, err := all.split(all.layout(nil), nil, size, rapid.IntRange(1, 50).Draw(t, "slots"))
		if err != nil || s.Bounds[len(s.Bounds)-1] != location.Sum(all.files).Bytes {
			t.Fatal(s.Bounds, err)
		}
		for i := range len(s.Bounds) - 1 {
			spans := s.layout.spans(s.bounds(i))
			for _, sp := range spans {
				if sp.file.Whole && sp.length != sp.file.Size || (sp.file.Feed == 3) != (spans[0].file.Feed == 3) {
					t.Fatalf("split %d is %+v", i, spans)
				}
			}
			if len(spans) == 0 {
				t.Fatalf("split %d is empty", i)
			}
		}
	})
}

// evenStripes are stripes of that many bytes.
type evenStripes int64

func (size evenStripes) Stripe(f location.File, offset int64) (wire.Owner, int64) {
	at := f.Start + offset
	return wire.Owner{Stripe: uint64(at / int64(size))}, int64(size) - at%int64(size)
}

func TestMapsFollowTheInputsAndSayWhereTheyLie(t *testing.T) {
	feeds := feedsOf(wire.Stored, wire.Each, wire.Shared)
	common := listing{
		feeds:   feeds,
		files:   []location.File{{Size: 30 * mib}, {Size: 40 * mib, Start: 30 * mib}, {Feed: 2, Size: 10}},
		stripes: stripes{0: evenStripes(32 * mib)},
	}
	var d detail
	var err error
	d.Common, err = common.split(common.layout(nil), nil, 0, 1)
	must(t, err)
	stretches := d.Common.stretches(feeds, "")
	for node, slots := range map[string]int{"small": 1, "large": 4} {
		listed := listing{feeds: feeds, files: []location.File{{Feed: 1, Size: 40 * mib}}}
		own, err := listed.split(listed.layout(nil), nil, 0, slots)
		must(t, err)
		stretches = append(stretches, own.stretches(feeds, node)...)
	}
	var maps int
	d.Stretches, maps = arrange(stretches)
	want := []wire.Place{
		{First: 0, Owner: &wire.Owner{}}, {First: 1, Owner: &wire.Owner{Stripe: 1}}, {First: 2, Owner: &wire.Owner{Stripe: 2}},
		{First: 3, Node: "large"}, {First: 7, Node: "small"}, {First: 8},
	}
	if got := d.places(common.stripes); maps != 9 || !reflect.DeepEqual(got, want) {
		t.Errorf("%d maps, at %+v", maps, got)
	}
	if last := d.stretchOf(8); last.Node != "" || last.Split != 3 {
		t.Errorf("the last map is in %+v", last)
	}
}

func TestSamplesAreMergedByWeight(t *testing.T) {
	uniform := func(from int, weight float64) (s sample) {
		for key := from + 1; key < from+100; key++ {
			s.Cuts = append(s.Cuts, fmt.Appendf(nil, "%03d", key))
		}
		s.Weights = slices.Repeat([]float64{weight}, 100)
		return s
	}
	heavy := uniform(0, 1)
	heavy.Weights[10] = 1000
	for _, c := range []struct {
		samples  []sample
		reducers int
		want     string
	}{
		{[]sample{uniform(0, 1), uniform(0, 5)}, 4, "[025 050 075]"},
		{[]sample{uniform(100, 3), {}, uniform(0, 1)}, 2, "[133]"},
		{[]sample{heavy}, 4, "[010 011 056]"},
		{[]sample{{Cuts: [][]byte{[]byte("k")}, Weights: []float64{1, 0}}}, 3, "[k k]"},
		{[]sample{uniform(0, 1)}, 1, "[]"},
		{[]sample{{}, {}}, 4, "[]"},
	} {
		if got := fmt.Sprintf("%s", mergeSamples(c.samples, c.reducers, bytes.Compare)); got != c.want {
			t.Errorf("cut at %s, want %s", got, c.want)
		}
	}
}
