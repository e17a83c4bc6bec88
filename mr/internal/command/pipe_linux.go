package command

import "golang.org/x/sys/unix"

const bytesQueued = unix.TIOCINQ

func openPipe(ends []int, size int) error {
	err := unix.Pipe2(ends, unix.O_CLOEXEC)
	if err == nil && size > 0 {
		_, _ = unix.FcntlInt(uintptr(ends[0]), unix.F_SETPIPE_SZ, size) // a small pipe is only slower
	}
	return err
}
