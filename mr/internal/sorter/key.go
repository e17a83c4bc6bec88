package sorter

import (
	"encoding/binary"
	"math/bits"
	"unsafe"
)

// headSize is how much of a key is held, compared and hashed as two words.
const headSize = 16

// headMasks[n] keeps the first n bytes of a head.
var headMasks = func() (masks [headSize + 1][2]uint64) {
	for n := range masks {
		masks[n] = [2]uint64{1<<(8*n) - 1, 1<<(8*max(n-8, 0)) - 1}
	}
	return masks
}()

// withinPage reports whether headSize bytes from the start of key lie on a page that key itself is on.
func withinPage(key string) bool {
	const smallestPage = 4096
	return key != "" && uintptr(unsafe.Pointer(unsafe.StringData(key)))%smallestPage <= smallestPage-headSize
}

// overread gives the headSize bytes from the start of a key for which withinPage holds. Reading past a
// short key and masking the excess, as Go's own string hash does, avoids a branch on its length that
// no processor can predict.
//
//go:nocheckptr
//go:norace
func overread(key string) [headSize]byte {
	return *(*[headSize]byte)(unsafe.Pointer(unsafe.StringData(key)))
}

func headWords(head *[headSize]byte) (lo, hi uint64) {
	return binary.LittleEndian.Uint64(head[:]), binary.LittleEndian.Uint64(head[8:])
}

// hashShort hashes a key that fits in its head. It only places keys in the index, so no result depends on it.
func hashShort(lo, hi uint64, size uint32) uint64 {
	upper, lower := bits.Mul64(lo^0x9e3779b97f4a7c15, hi^0xc2b2ae3d27d4eb4f)
	upper, lower = bits.Mul64(upper^lower^uint64(size), 0xd6e8feb86659fd93)
	return upper ^ lower
}
