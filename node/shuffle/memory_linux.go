package shuffle

import "syscall"

// preferHugePages spares most of the page faults of filling a mapping, if the kernel agrees.
func preferHugePages(mapping []byte) { _ = syscall.Madvise(mapping, syscall.MADV_HUGEPAGE) }
