package taskproc

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"mrnode/mr/wire"
)

// Of each thing that an attempt prints, this much of the start and of the end is kept.
const (
	logHead = 512 << 10
	logTail = 512 << 10

	gapFormat = "\n[mrnode: %d bytes left out]\n" // stands between the two, if anything does
)

// logs are what one attempt prints, kept as <job>/<task>.<attempt>.stdout and .stderr.
type logs struct{ stdout, stderr logFile }

func newLogs(dir string, a wire.Attempt) *logs {
	path := logPath(dir, a)
	return &logs{logFile{path: path + ".stdout"}, logFile{path: path + ".stderr"}}
}

func (l *logs) close(s *shelf) {
	l.stdout.close(s)
	l.stderr.close(s)
}

// logFile is made when its first byte comes. A log that cannot be written is lost, and its task goes on.
type logFile struct {
	path string    // empty if only the tail is wanted
	echo io.Writer // if set, gets all of it too
	file *os.File

	mu   sync.Mutex // is for those who read while it is written
	size int64      // of all that was printed
	tail []byte     // at least the last logTail bytes of that
}

func (l *logFile) write(p []byte) {
	if l.echo != nil {
		_, _ = l.echo.Write(p) // the task goes on without its audience
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.size == 0 && l.path != "" && os.MkdirAll(filepath.Dir(l.path), private) == nil {
		l.file, _ = os.OpenFile(l.path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	}
	if l.size < logHead {
		_, _ = l.file.Write(p[:min(int64(len(p)), logHead-l.size)])
	}
	l.size += int64(len(p))
	if len(l.tail) > 2*logTail {
		l.tail = append(l.tail[:0], l.tail[len(l.tail)-logTail:]...)
	}
	l.tail = append(l.tail, p...)
}

func (l *logFile) close(s *shelf) {
	if l.file == nil {
		return
	}
	unwritten := max(l.size-logHead, 0)
	if unwritten > logTail {
		fmt.Fprintf(l.file, gapFormat, unwritten-logTail)
	}
	_, _ = l.file.Write(l.tail[len(l.tail)-int(min(unwritten, logTail)):])
	l.file.Close()
	s.add(l.path, min(l.size, logHead+logTail))
}

// stream carries a process's standard output or error to the log of its current attempt.
// Nothing waits for the pipe to close, so a descendant that keeps it open holds up nobody.
type stream struct {
	pipe *os.File
	raw  syscall.RawConn

	mu     sync.Mutex
	log    *logFile // nil between attempts
	buffer [16 << 10]byte
}

// newStream also gives the end that the process writes to.
func newStream(log *logFile) (*stream, *os.File, error) {
	r, w, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	s := &stream{pipe: r, log: log}
	if s.raw, err = r.SyscallConn(); err != nil {
		closeAll(r, w)
		return nil, nil, err
	}
	go func() {
		for open := true; open; {
			err := s.raw.Read(func(fd uintptr) bool {
				s.mu.Lock()
				defer s.mu.Unlock()
				n, err := s.copyOnce(fd)
				open = n > 0 || errors.Is(err, syscall.EINTR)
				return !errors.Is(err, syscall.EAGAIN)
			})
			open = open && err == nil
		}
	}()
	return s, w, nil
}

func (s *stream) copyOnce(fd uintptr) (int, error) {
	n, err := syscall.Read(int(fd), s.buffer[:])
	if n > 0 && s.log != nil {
		s.log.write(s.buffer[:n])
	}
	return n, err
}

// sendTo gives the old log what has been printed so far, and log whatever comes next.
func (s *stream) sendTo(log *logFile) {
	const largestPipe = 1 << 20
	s.mu.Lock()
	defer s.mu.Unlock()
	_ = s.raw.Control(func(fd uintptr) { // fails only once the stream is closed
		for range largestPipe / len(s.buffer) {
			if n, _ := s.copyOnce(fd); n <= 0 {
				return
			}
		}
	})
	s.log = log
}

func (s *stream) close() {
	if s != nil {
		s.pipe.Close()
	}
}

// logPath gives the path of an attempt's logs, less their suffixes.
func logPath(dir string, a wire.Attempt) string {
	return filepath.Join(dir, a.Job.String(), a.Task.String()+"."+a.ID.String())
}
