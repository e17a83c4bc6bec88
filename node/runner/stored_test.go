package runner

import (
	"testing"

	"mrnode/mr/wire"
	"mrnode/node/location"
)

func TestStripeThatIsALittleLongerThanASplitStaysOneMap(t *testing.T) {
	const size = 1_000_000_000
	stripe := int64(wire.StripeRun(size)) * wire.ChunkSize
	var breaks []int64
	for at := stripe; at < size; at += stripe {
		breaks = append(breaks, at)
	}
	bounds, err := newLayout([]location.File{{Size: size}}).split(0, 6, breaks...)
	if err != nil || len(bounds) != len(breaks)+2 {
		t.Errorf("%d stripes were split at %v, error %v", len(breaks)+1, bounds, err)
	}
}
