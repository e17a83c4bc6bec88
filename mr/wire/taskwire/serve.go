package taskwire

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"mrnode/mr/wire/taskwire/proctree"
)

// ErrNotATask is what [Serve] returns in a process that no node started.
var ErrNotATask = errors.New("this process was not started by a node")

// Serve runs the tasks that the node sends, one at a time. Processes that a task starts end with that task.
// When the node goes away, however abruptly, this process ends them and itself, so Serve
// returns only if it cannot begin or the protocol breaks.
func Serve(engine Engine) error {
	if os.Getenv(EnvTask) == "" {
		return ErrNotATask
	}
	// Neither the variable nor the descriptors are for this process's children.
	os.Unsetenv(EnvTask)
	for fd := LinkFD; fd <= ProgramFD; fd++ {
		unix.CloseOnExec(fd)
	}
	link, err := NewLink(LinkFD)
	if err != nil {
		return fmt.Errorf("open the link to the node: %w", err)
	}
	// A node of another version may lay out everything else differently, so it hears from us first.
	if err := Send(link, Hello{Marker: marker, Version: Version}); err != nil {
		return fmt.Errorf("greet the node: %w", err)
	}
	shared, err := mapShared(SharedFD)
	if err != nil {
		return fmt.Errorf("map the node's memory: %w", err)
	}
	nameProcess(filepath.Base(os.Args[0]))
	proctree.AdoptOrphans()
	go watchLifeline()

	s := &server{engine: engine, link: link, shared: shared}
	for {
		err := s.serveTask()
		if errors.Is(err, io.EOF) || errors.Is(err, unix.EPIPE) || errors.Is(err, unix.ECONNRESET) {
			perish()
		}
		if err != nil {
			proctree.KillOwnDescendants()
			return fmt.Errorf("serve the node: %w", err)
		}
	}
}

func watchLifeline() {
	_, _ = io.Copy(io.Discard, os.NewFile(LifelineFD, "lifeline"))
	perish()
}

// perish ends this process and all that it started.
func perish() {
	proctree.KillOwnDescendants()
	// The group holds any child that the task started meanwhile.
	_ = unix.Kill(-os.Getpid(), unix.SIGKILL)
	os.Exit(1)
}

// server is what a task process keeps from task to task.
type server struct {
	engine Engine
	link   *Link
	shared *Shared

	dir     *os.File
	dirPath string
}

func (s *server) serveTask() error {
	order, err := Receive[Order](s.link)
	if err != nil {
		return err
	}
	if err := s.enter(); err != nil {
		return err
	}
	h := newHost(order.Task, s.link, s.shared)
	if h.input.small[0], err = h.unpackSmall(0, order.Small); err != nil {
		return err
	}
	result := s.engine(order.Task, h)
	proctree.KillOwnDescendants()
	report, err := h.finish(result)
	if err != nil {
		return err
	}
	return Send(s.link, Request{Done: &report})
}

// enter makes the task's directory the working directory and the place for temporary files, whatever the last task did to those.
func (s *server) enter() (err error) {
	fresh := s.dir == nil || len(s.link.received) > 0
	if fresh {
		s.dir.Close()
		if s.dir, err = s.link.TakeFile(); err != nil {
			return err
		}
	}
	if err := s.dir.Chdir(); err != nil {
		return err
	}
	if fresh {
		if s.dirPath, err = unix.Getwd(); err != nil || unix.Access(s.dirPath, unix.W_OK) != nil {
			s.dirPath = pathByDescriptor(s.dir)
		}
	}
	return os.Setenv("TMPDIR", s.dirPath)
}
