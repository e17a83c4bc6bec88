//go:build amd64 || arm64

package prefetch

// Each starts to load the cache line at each of the offsets, which must lie within memory.
//
//go:noescape
func Each(memory []byte, offsets []uint32)
