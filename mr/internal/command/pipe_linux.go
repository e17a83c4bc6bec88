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

func openPipe(ends []int, size int) error {
	err := unix.Pipe2(ends, unix.O_CLOEXEC)
	if err == nil && size > 0 {
		_, _ = unix.FcntlInt(uintptr(ends[0]), unix.F_SETPIPE_SZ, size) // a small pipe is only slower
	}
	return err
}
