package taskwire

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

const receiveFlags = unix.MSG_CMSG_CLOEXEC

// AnonymousFile makes a file in memory. It is sealed, so that a task cannot fault the node by shrinking it.
func AnonymousFile(size int64) (*os.File, error) {
	fd, err := unix.MemfdCreate("mrnode-task", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	file := os.NewFile(uintptr(fd), "shared memory")
	if err = file.Truncate(size); err == nil {
		_, err = unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, unix.F_SEAL_SHRINK|unix.F_SEAL_SEAL)
	}
	if err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// nameProcess sets what top shows, which would otherwise be the number of [ProgramFD].
// Only the file under task/ can be written by a process that has given up root.
func nameProcess(name string) {
	_ = os.WriteFile(fmt.Sprintf("/proc/self/task/%d/comm", os.Getpid()), []byte(name), 0)
}

// pathByDescriptor leads this process and its descendants to dir, whoever may search its parents.
func pathByDescriptor(dir *os.File) string {
	return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), dir.Fd())
}

// evict drops from the page cache what is clean in a range. It is a hint.
func evict(file *os.File, offset, length int64) {
	_ = unix.Fadvise(int(file.Fd()), offset, length, unix.FADV_DONTNEED)
}

// startWriteback has the disk begin on a range. It is a hint: the final sync reports any error.
func startWriteback(file *os.File, offset, length int64) {
	_ = unix.SyncFileRange(int(file.Fd()), offset, length, unix.SYNC_FILE_RANGE_WRITE)
}
