package runner

import (
	"slices"
	"testing"

	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
	"mrnode/node/location"
)

func TestCompressedFilesStayWholeAndWeighAsTheirText(t *testing.T) {
	all := listing{feeds: feedsOf(wire.Shared), files: []location.File{{Name: "a.GZ", Size: 40}, {Name: "empty"}, {Name: "b", Size: 150}, {Name: "c.zst", Size: 2}}}
	for division, want := range map[taskwire.Division][]string{
		{}:                 {"a.GZ, bytes 0-40", "b, bytes 0-100", "b, bytes 100-150; c.zst, bytes 0-2"},
		{OneFile: true}:    {"a.GZ, bytes 0-40", "empty, bytes 0-0", "b, bytes 0-100", "b, bytes 100-150", "c.zst, bytes 0-2"},
		{WholeFiles: true}: {"a.GZ, bytes 0-40", "empty, bytes 0-0; b, bytes 0-150", "c.zst, bytes 0-2"},
	} {
		s, err := all.split(all.layout(divisions{division}), divisions{division}, 100, 1)
		must(t, err)
		var got []string
		for i := range len(s.Bounds) - 1 {
			got = append(got, describe(s.layout.spans(s.bounds(i))))
		}
		if !slices.Equal(got, want) {
			t.Errorf("%+v: got %q", division, got)
		}
	}
}
