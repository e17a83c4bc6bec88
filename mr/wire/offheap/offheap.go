// Package offheap maps memory that the garbage collector neither scans nor counts.
package offheap

import "syscall"

// Map gives zeroed memory, of which only the pages that are touched cost anything.
func Map(size int) ([]byte, error) {
	return syscall.Mmap(-1, 0, size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON)
}

// Unmap gives back all of what [Map] gave.
func Unmap(memory []byte) { _ = syscall.Munmap(memory) } // it fails only for what is not a mapping
