package command

import (
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// descriptor is our end of a pipe. It never blocks.
type descriptor int

// closed is a descriptor that poll passes over.
const closed descriptor = -1

func (d *descriptor) close() {
	if *d != closed {
		unix.Close(int(*d))
		*d = closed
	}
}

func (d descriptor) read(p []byte) (int, error)  { return moved(unix.Read(int(d), p)) }
func (d descriptor) write(p []byte) (int, error) { return moved(unix.Write(int(d), p)) }

func moved(n int, err error) (int, error) {
	if errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR) {
		err = nil
	}
	return max(n, 0), err
}

// queued gives the number of bytes that wait in a pipe.
func queued(fd int) int {
	n, _ := unix.IoctlGetInt(fd, bytesQueued)
	return n
}

// hasNoReader reports whether w is a pipe whose reader has gone.
func hasNoReader(w io.Writer) bool {
	file, ok := w.(*os.File)
	if !ok {
		return false
	}
	raw, err := file.SyscallConn()
	if err != nil {
		return false
	}
	events := []unix.PollFd{{Events: unix.POLLOUT}}
	_ = raw.Control(func(fd uintptr) { // a file that is closed is no such pipe
		events[0].Fd = int32(fd)
		for {
			if _, err := unix.Poll(events, 0); !errors.Is(err, unix.EINTR) {
				return
			}
		}
	})
	return events[0].Revents&(unix.POLLERR|unix.POLLHUP) != 0
}

// pipeMaker makes pipes until it meets an error. A size of 0 leaves it to the system.
type pipeMaker struct{ err error }

func (m *pipeMaker) fromCommand(size int) (descriptor, *os.File) { return m.open(0, size) }
func (m *pipeMaker) toCommand(size int) (descriptor, *os.File)   { return m.open(1, size) }

func (m *pipeMaker) open(ours, size int) (descriptor, *os.File) {
	var ends [2]int
	if m.err == nil {
		m.err = os.NewSyscallError("pipe", openPipe(ends[:], size))
	}
	if m.err != nil {
		return closed, nil
	}
	m.err = unix.SetNonblock(ends[ours], true)
	return descriptor(ends[ours]), os.NewFile(uintptr(ends[1-ours]), "pipe")
}
