//go:build !linux

package command

import (
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

const bytesQueued = 0x4004667f // FIONREAD

func pause(d time.Duration) { time.Sleep(d) }

func copyPipe(_, _ descriptor, _ int) int { return 0 }

func openPipe(ends []int, _ int) error {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	err := unix.Pipe(ends)
	if err == nil {
		unix.CloseOnExec(ends[0])
		unix.CloseOnExec(ends[1])
	}
	return err
}
