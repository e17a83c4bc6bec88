package command

import (
	"time"

	"golang.org/x/sys/unix"
)

const bytesQueued = unix.TIOCINQ

// pause is like [time.Sleep], which takes at least a millisecond in an idle process.
func pause(d time.Duration) {
	_ = unix.Nanosleep(new(unix.NsecToTimespec(d.Nanoseconds())), nil) // a signal only shortens it
}

// copyPipe copies up to size bytes from one pipe to another and leaves them in the first, if it can do so at once.
func copyPipe(from, to descriptor, size int) int {
	n, _ := unix.Tee(int(from), int(to), size, unix.SPLICE_F_NONBLOCK)
	return int(max(n, 0))
}

func openPipe(ends []int, size int) error {
	err := unix.Pipe2(ends, unix.O_CLOEXEC)
	if err == nil && size > 0 {
		_, _ = unix.FcntlInt(uintptr(ends[0]), unix.F_SETPIPE_SZ, size) // a small pipe is only slower
	}
	return err
}
