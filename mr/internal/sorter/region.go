package sorter

import (
	"fmt"
	"unsafe"

	"mrnode/mr/wire/offheap"
)

// The sizes of a region. Offsets into one take 32 bits, and the numbers of its entries 24.
const (
	minRegion = 4 << 10
	maxRegion = 1 << 30
)

// Region is the memory of a sort buffer, which the tasks of a process use in turn. It lies outside
// Go's heap, so that only the pages in use are ever touched and the collector's pace does not depend
// on it. Nothing that points into it may reach the user. The zero value is ready.
type Region struct {
	bytes []byte
	huge  bool
	keys  int // that its last use interned, and so a guess at the next
}

func (r *Region) reserve(size int64) ([]byte, error) {
	size = min(max(size, minRegion), maxRegion)
	if int64(len(r.bytes)) == size {
		return r.bytes, nil
	}
	r.Release()
	bytes, err := offheap.Map(int(size))
	if err != nil {
		return nil, fmt.Errorf("cannot get %d bytes of memory for the sort buffer: %w", size, err)
	}
	r.bytes = bytes
	return bytes, nil
}

// expectHeavyUse asks for huge pages, which would cost a small job dearly.
func (r *Region) expectHeavyUse() {
	if !r.huge {
		r.huge = true
		offheap.PreferHugePages(r.bytes)
	}
}

// Release gives the memory back. The region can be used again.
func (r *Region) Release() {
	if r.bytes != nil {
		offheap.Unmap(r.bytes)
	}
	*r = Region{}
}

// carve gives aligned memory as a slice of a type that has no pointers.
func carve[T any](memory []byte) []T {
	var element T
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(memory))), len(memory)/int(unsafe.Sizeof(element)))
}
