package taskwire

import (
	"bufio"
	"errors"
	"io"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"mrnode/mr/wire"
)

// maxFiles is the most descriptors that travel with one message.
const maxFiles = 1

// Link is one end of a Unix socket pair that carries messages and open files.
// It does without package net, which would make job programs link the C library.
type Link struct {
	socket   *os.File
	raw      syscall.RawConn
	incoming *bufio.Reader
	control  []byte
	received []*os.File
}

// NewLink takes over a connected socket.
func NewLink(fd int) (*Link, error) {
	if err := unix.SetNonblock(fd, true); err != nil {
		return nil, os.NewSyscallError("fcntl", err)
	}
	l := &Link{socket: os.NewFile(uintptr(fd), "task link"), control: make([]byte, unix.CmsgSpace(4*maxFiles))}
	l.incoming = bufio.NewReader(readerFunc(l.read))
	var err error
	l.raw, err = l.socket.SyscallConn()
	return l, err
}

// Send writes a message. The other end gets its own descriptors for files, from [Link.TakeFile].
func Send[T any](l *Link, message T, files ...*os.File) error {
	return wire.WriteFrame(writerFunc(func(frame []byte) (int, error) { return l.write(frame, files) }), message)
}

// Receive reads the next message.
func Receive[T any](l *Link) (T, error) { return wire.ReadFrame[T](l.incoming) }

// TakeFile gives the next file that came with the messages received so far. The caller closes it.
func (l *Link) TakeFile() (*os.File, error) {
	if len(l.received) == 0 {
		return nil, errors.New("a file from the node did not arrive; the task may have too many files open")
	}
	file := l.received[0]
	l.received = l.received[1:]
	return file, nil
}

// Shutdown makes sends fail, and receives too once they have had what was already sent.
// Unlike the other methods, it may be called at any time.
func (l *Link) Shutdown() {
	_ = l.raw.Control(func(fd uintptr) { _ = unix.Shutdown(int(fd), unix.SHUT_RDWR) }) // fails only if already closed
}

// Close closes the socket and the files that were not taken.
func (l *Link) Close() error {
	for _, file := range l.received {
		file.Close()
	}
	l.received = nil
	return l.socket.Close()
}

func (l *Link) write(frame []byte, files []*os.File) (int, error) {
	if len(files) == 0 {
		return l.socket.Write(frame)
	}
	fds := make([]int, len(files))
	for i, file := range files {
		fds[i] = int(file.Fd())
	}
	var sent int
	err := whenReady(l.raw.Write, func(fd int) (err error) {
		sent, err = unix.SendmsgN(fd, frame, unix.UnixRights(fds...), nil, 0)
		return err
	})
	if err != nil || sent == len(frame) {
		return sent, err
	}
	rest, err := l.socket.Write(frame[sent:])
	return sent + rest, err
}

func (l *Link) read(p []byte) (int, error) {
	var n, controlSize int
	err := whenReady(l.raw.Read, func(fd int) (err error) {
		n, controlSize, _, _, err = unix.Recvmsg(fd, p, l.control, receiveFlags)
		return err
	})
	if err != nil {
		return 0, err
	}
	if n == 0 {
		return 0, io.EOF
	}
	messages, err := unix.ParseSocketControlMessage(l.control[:controlSize])
	for _, message := range messages {
		fds, _ := unix.ParseUnixRights(&message) // any other kind of message holds no files
		for _, fd := range fds {
			unix.CloseOnExec(fd)
			l.received = append(l.received, os.NewFile(uintptr(fd), "file from the node"))
		}
	}
	return n, err
}

// whenReady repeats a non-blocking call until it gets through, and parks in poll between tries.
func whenReady(poll func(func(uintptr) bool) error, call func(fd int) error) error {
	var callErr error
	pollErr := poll(func(fd uintptr) bool {
		for callErr = unix.EINTR; errors.Is(callErr, unix.EINTR); {
			callErr = call(int(fd))
		}
		return !errors.Is(callErr, unix.EAGAIN)
	})
	if pollErr != nil {
		return pollErr
	}
	return callErr
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }
