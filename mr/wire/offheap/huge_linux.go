package offheap

import "syscall"

// PreferHugePages spares page faults and TLB misses, and costs much where only a little of the memory is used.
func PreferHugePages(memory []byte) { _ = syscall.Madvise(memory, syscall.MADV_HUGEPAGE) } // a kernel without them is only slower
