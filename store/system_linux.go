package store

import (
	"errors"
	"os"
	"strings"
	"syscall"
)

// allocate gives a range of a sparse file its blocks. The range must hold nothing yet.
func allocate(file *os.File, from, to int64) error {
	for {
		switch err := syscall.Fallocate(int(file.Fd()), 0, from, to-from); {
		case errors.Is(err, syscall.EINTR):
		case errors.Is(err, errors.ErrUnsupported):
			return fill(file, from, to)
		default:
			return os.NewSyscallError("fallocate", err)
		}
	}
}

// bootID names this run of the kernel, and so of its page cache. It is empty if unknown.
func bootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id")
	return strings.TrimSpace(string(id))
}

// openUntouched opens a file for reading and leaves its access time alone, so that reading writes nothing.
func openUntouched(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NOATIME, 0)
	if errors.Is(err, syscall.EPERM) { // only the file's owner may ask that
		return os.Open(path)
	}
	return file, err
}
