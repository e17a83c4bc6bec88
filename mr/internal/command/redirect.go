package command

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"strings"

	"golang.org/x/sys/unix"
	"mvdan.cc/sh/v3/interp"
)

// open gives a redirection the command's own streams, where the file of that name would be the task process's.
func (sh *shell) open(ctx context.Context, path string, flag int, perm os.FileMode) (io.ReadWriteCloser, error) {
	hc := interp.HandlerCtx(ctx)
	switch path {
	case "/dev/stdin", "/dev/fd/0", "/proc/self/fd/0":
		if file, ok := hc.Stdin.(*os.File); ok {
			return duplicate(file)
		}
		path = os.DevNull
	case "/dev/stdout", "/dev/fd/1", "/proc/self/fd/1":
		return borrow(hc.Stdout)
	case "/dev/stderr", "/dev/fd/2", "/proc/self/fd/2":
		return borrow(hc.Stderr)
	}
	opened, err := interp.DefaultOpenHandler()(ctx, path, flag, perm)
	if err == nil && flag&os.O_WRONLY != 0 {
		return &watchedFile{opened, sh}, nil
	}
	return opened, err
}

// watchedFile fails the line if a builtin cannot write to it, which the builtin itself would not notice.
type watchedFile struct {
	io.ReadWriteCloser
	shell *shell
}

func (f *watchedFile) Write(p []byte) (int, error) {
	n, err := f.ReadWriteCloser.Write(p)
	if err != nil && !errors.Is(err, unix.EPIPE) {
		f.shell.lost.CompareAndSwap(nil, &Failure{Cause: err.Error(), Started: true})
	}
	return n, err
}

// unwatched gives the file that a program can be handed.
func unwatched(w io.Writer) io.Writer {
	if f, ok := w.(*watchedFile); ok {
		return f.ReadWriteCloser
	}
	return w
}

func borrow(w io.Writer) (io.ReadWriteCloser, error) {
	if file, ok := unwatched(w).(*os.File); ok {
		return duplicate(file)
	}
	return struct {
		io.ReadCloser
		io.Writer
	}{io.NopCloser(strings.NewReader("")), w}, nil
}

func duplicate(file *os.File) (io.ReadWriteCloser, error) {
	raw, err := file.SyscallConn()
	if err != nil {
		return nil, err
	}
	var copied int
	closedErr := raw.Control(func(fd uintptr) { copied, err = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) })
	if err := cmp.Or(closedErr, err); err != nil {
		return nil, &os.PathError{Op: "dup", Path: file.Name(), Err: err}
	}
	return os.NewFile(uintptr(copied), file.Name()), nil
}
