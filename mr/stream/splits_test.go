package stream

import (
	"slices"
	"testing"

	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
)

func TestSplitsHaveHadoopsSizes(t *testing.T) {
	for _, c := range []struct {
		splitting
		name        string
		size, total int64
		want        []int64
	}{
		{splitting{Maps: 2}, "a", 101, 101, []int64{50}},
		{splitting{Maps: 2}, "a", 110, 200, nil},
		{splitting{Maps: 2}, "a", 111, 200, []int64{100}},
		{splitting{Maps: 9, MinSize: 40}, "a", 100, 100, []int64{40, 80}},
		{splitting{Maps: 9}, "a", 3, 3, []int64{1, 2}},
		{splitting{Maps: 0}, "a", 2 * blockSize, 1 << 40, []int64{blockSize}},
		{splitting{Maps: 1, MinSize: 1 << 40}, "a", 1 << 39, 1 << 39, nil},
		{splitting{Maps: 2}, "a", 0, 0, nil},
		{splitting{Maps: 2}, "a.gz", 100, 100, nil},
	} {
		got, err := c.findStarts(taskwire.Piece{Name: c.name, FileSize: c.size}, c.total)
		if err != nil || !slices.Equal(got, c.want) {
			t.Errorf("%+v: got %v (%v)", c, got, err)
		}
	}
	_, err := splitting{Maps: 1 << 40}.findStarts(taskwire.Piece{FileSize: 1 << 40}, 1<<40)
	if !wire.HasCode(err, wire.Invalid) {
		t.Errorf("a map for each byte: got %v", err)
	}
}
