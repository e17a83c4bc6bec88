//go:build !amd64 && !arm64

package prefetch

import "runtime"

// Each makes do with loads that do not depend on each other, so that their misses overlap.
func Each(memory []byte, offsets []uint32) {
	var sum byte
	for _, offset := range offsets {
		sum += memory[offset]
	}
	runtime.KeepAlive(sum)
}
