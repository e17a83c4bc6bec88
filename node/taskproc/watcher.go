package taskproc

import "io"

// Watcher is a user who looks on at an attempt. Any of its fields may be nil.
type Watcher struct {
	Stdout, Stderr io.Writer // get what the task prints, as it does

	// Hold is called when the process is ready for its task, which begins when Hold returns.
	// It must return once exited is closed.
	Hold func(pid int, exited <-chan struct{})
}

func (w Watcher) hold(p *process) {
	if w.Hold != nil {
		w.Hold(p.cmd.Process.Pid, p.exited)
	}
}
