package node

import (
	"runtime"
	"strings"
	"testing"

	"mrnode/mr/wire"
)

func TestDefaultSlotsFitTheMemory(t *testing.T) {
	for memory, want := range map[int64]int{minMemory: 1, 1 << 40: runtime.GOMAXPROCS(0)} {
		if c, err := (Config{Memory: memory}).withDefaults(); err != nil || c.Slots != want {
			t.Errorf("%d bytes gave %d slots, want %d; error: %v", memory, c.Slots, want, err)
		}
	}
}

func TestMeansThatCannotWorkAreRefusedByFlag(t *testing.T) {
	for flag, c := range map[string]Config{
		"--disk-quota": {DiskQuota: 10}, "--min-free": {MinFree: 10}, "--bandwidth": {Bandwidth: 10}, "--scratch": {Scratch: []string{""}},
		"65 labels":        {Labels: make([]wire.Label, maxLabels+1)},
		"--label \"k\"":    {Labels: []wire.Label{{Key: "k", Value: strings.Repeat("v", maxLabel)}}},
		"--allow has 1025": {Allow: make([]string, maxPaths+1)},
	} {
		if _, err := c.withDefaults(); err == nil || !strings.Contains(err.Error(), flag) {
			t.Errorf("%s: got %v", flag, err)
		}
	}
}
