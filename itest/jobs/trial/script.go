package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"mrnode/mr"
)

// gatePoll is how often a waiting task looks at its gate.
const gatePoll = 20 * time.Millisecond

type rule struct {
	action, argument          string
	task, node, record, until string
	each, first               bool
}

// script is the rules, and what a process remembers of its attempt.
type script struct {
	board   string
	rules   []rule
	attempt *mr.Task
	armed   []int // the rules whose task and node are this attempt's
}

func newScript(board string, rules []string) (*script, error) {
	s := &script{board: board}
	for _, text := range rules {
		r := rule{task: "*"}
		for field := range strings.FieldsSeq(text) {
			switch name, value, _ := strings.Cut(field, "="); name {
			case "task":
				r.task = value
			case "node":
				r.node = value
			case "record":
				r.record = value
			case "until":
				r.until = value
			case "each":
				r.each = true
			case "first":
				r.first = true
			default:
				if r.action != "" {
					return nil, fmt.Errorf("rule %q: unknown condition %q", text, name)
				}
				r.action, r.argument = name, value
			}
		}
		if board == "" && (r.first || r.until != "" || r.action == "wait") {
			return nil, fmt.Errorf("rule %q needs -board", text)
		}
		s.rules = append(s.rules, r)
	}
	return s, nil
}

// play does what the rules ask at one record or key. What an action has to tell goes to say.
func (s *script) play(t *mr.Task, record string, say func(string)) error {
	starting := t != s.attempt
	if starting {
		s.attempt, s.armed = t, nil
		for i, r := range s.rules {
			if named, _ := path.Match(r.task, t.Name()); named && (r.node == "" || r.node == t.Node()) {
				s.armed = append(s.armed, i)
			}
		}
		if err := s.note("start", os.Getpid()); err != nil {
			return err
		}
	}
	for _, i := range s.armed {
		r := s.rules[i]
		due := r.each || starting
		if r.record != "" {
			due = record == r.record
		}
		if !due || r.until != "" && s.isOpen(r.until) || r.first && !s.claim(i) {
			continue
		}
		if err := s.act(r, say); err != nil {
			return err
		}
	}
	return nil
}

func (s *script) act(r rule, say func(string)) error {
	switch r.action {
	case "sleep":
		pause, err := time.ParseDuration(r.argument)
		time.Sleep(pause)
		return err
	case "wait":
		return s.wait(r.argument)
	case "hang":
		return s.hang()
	case "panic":
		panic("trial panics as told")
	case "error":
		return errors.New("trial fails as told")
	case "exit":
		fmt.Fprintln(os.Stderr, "trial exits as told")
		os.Exit(3)
	case "spawn":
		return s.spawn()
	case "killnode":
		if err := syscall.Kill(os.Getppid(), syscall.SIGKILL); err != nil {
			return fmt.Errorf("kill the node: %w", err)
		}
		return s.hang()
	case "describe":
		return describe(say)
	case "read":
		return tryToRead(r.argument, say)
	}
	return fmt.Errorf("unknown action %q", r.action)
}

func (s *script) isOpen(gate string) bool {
	_, err := os.Stat(filepath.Join(s.board, gate))
	return err == nil
}

// claim reports whether this is the first attempt of its task to ask about that rule.
func (s *script) claim(rule int) bool {
	return os.Mkdir(filepath.Join(s.board, fmt.Sprintf("first.%d.%s", rule, s.attempt.Name())), 0o755) == nil
}

func (s *script) note(event string, pid int) error {
	if s.board == "" {
		return nil
	}
	journal, err := os.OpenFile(filepath.Join(s.board, "journal"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(journal, event, s.attempt.Name(), s.attempt.Node(), pid)
	return errors.Join(err, journal.Close())
}

func (s *script) wait(gate string) error {
	if s.isOpen(gate) {
		return nil
	}
	err := s.note("wait", os.Getpid())
	for err == nil && !s.isOpen(gate) {
		s.attempt.Alive()
		time.Sleep(gatePoll)
	}
	return err
}

func (s *script) hang() error {
	err := s.note("hang", os.Getpid())
	for err == nil {
		time.Sleep(time.Hour)
	}
	return err
}

func (s *script) spawn() error {
	child := exec.Command("sleep", "600")
	child.Stdout, child.Stderr = os.Stdout, os.Stderr
	child.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := child.Start(); err != nil {
		return err
	}
	return s.note("spawn", child.Process.Pid)
}

func describe(say func(string)) error {
	cwd, err := os.Getwd()
	say(fmt.Sprint("uid=", os.Getuid()))
	say("cwd=" + cwd)
	for _, variable := range os.Environ() {
		say("env:" + variable)
	}
	return err
}

func tryToRead(path string, say func(string)) error {
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrPermission) {
		say("read:" + path + "=denied")
		return nil
	}
	if err != nil {
		return err
	}
	say("read:" + path + "=ok")
	return file.Close()
}
