package fleet

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// Node is one node's process, over any number of restarts. A change to its fields takes effect at the next start.
type Node struct {
	Name    string
	Addr    string
	Dir     string
	LogFile string   // gets the output of every run
	Prefix  []string // a command that replaces itself with the node, such as "ip netns exec NAME"
	Verb    []string // such as "join", PEER; by default the first node starts and the others join the rest
	Flags   []string // added to the fleet's

	fleet *Fleet
	run   *process // the latest
}

type process struct {
	*exec.Cmd
	logStart int64
	exited   chan struct{}
	err      error // set before exited is closed
}

// Start starts the node, or starts it again, and does not wait for it to come up.
func (n *Node) Start() error {
	if n.Running() {
		return fmt.Errorf("%s is already running", n.Name)
	}
	log, err := os.OpenFile(n.LogFile, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	defer log.Close()
	info, err := log.Stat()
	if err != nil {
		return err
	}
	own := []string{"--name", n.Name, "--dir", n.Dir, "--listen", n.Addr, "--advertise", n.Addr}
	cli := CLI{Mrnode: n.fleet.mrnode, Token: n.fleet.Token, Prefix: n.Prefix}
	cmd := cli.Command(context.Background(), slices.Concat(n.verb(), own, n.fleet.flags, n.Flags)...)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, nodeAttributes()
	if err := cmd.Start(); err != nil {
		return err
	}
	run := &process{Cmd: cmd, logStart: info.Size(), exited: make(chan struct{})}
	go func() {
		run.err = cmd.Wait()
		close(run.exited)
	}()
	n.run = run
	return nil
}

func (n *Node) verb() []string {
	if n.Verb != nil {
		return n.Verb
	}
	if n == n.fleet.Nodes[0] {
		return []string{"start"}
	}
	verb := []string{"join"}
	for _, peer := range n.fleet.Nodes {
		if peer != n {
			verb = append(verb, peer.Addr)
		}
	}
	return verb
}

// WaitUp waits until the node says that it is a member, which takes a leader. It fails at once if the node exits.
func (n *Node) WaitUp(ctx context.Context) error {
	return Until(ctx, func() error {
		if !n.Running() {
			return final{fmt.Errorf("%s has exited:\n%s", n.Name, n.Log())}
		}
		if log := n.Log(); !strings.Contains(log, n.Name+" is up at ") {
			return fmt.Errorf("%s is not up:\n%s", n.Name, log)
		}
		return nil
	})
}

// Running reports whether the node has a process, frozen or not.
func (n *Node) Running() bool {
	if n.run == nil {
		return false
	}
	select {
	case <-n.run.exited:
		return false
	default:
		return true
	}
}

// PID gives the process ID of the latest run, or 0 before the first.
func (n *Node) PID() int {
	if n.run == nil {
		return 0
	}
	return n.run.Process.Pid
}

// Signal signals the node, and not its tasks.
func (n *Node) Signal(signal syscall.Signal) error {
	if !n.Running() {
		return fmt.Errorf("%s is not running", n.Name)
	}
	return n.run.Process.Signal(signal)
}

// Kill is kill -9, and returns once the process is gone. It does nothing to a node that is not running.
func (n *Node) Kill() {
	if n.Signal(syscall.SIGKILL) == nil {
		<-n.run.exited
	}
}

// Stop sends SIGTERM, and then is [Node.Wait].
func (n *Node) Stop(ctx context.Context) error {
	if err := n.Signal(syscall.SIGTERM); err != nil {
		return err
	}
	return n.Wait(ctx)
}

// Wait waits for the latest run to exit, and returns nil if its status was 0.
func (n *Node) Wait(ctx context.Context) error {
	select {
	case <-n.run.exited:
		if n.run.err != nil {
			return fmt.Errorf("%s: %w\n%s", n.Name, n.run.err, n.Log())
		}
		return nil
	case <-ctx.Done():
		return fmt.Errorf("%s has not exited: %w", n.Name, context.Cause(ctx))
	}
}

// Log gives what the latest run has printed.
func (n *Node) Log() string {
	text, err := os.ReadFile(n.LogFile)
	if err != nil || n.run == nil {
		return ""
	}
	return string(text[min(n.run.logStart, int64(len(text))):])
}

// CLI gives a command line that is told of this node only, and runs under its prefix.
func (n *Node) CLI() CLI {
	return CLI{Mrnode: n.fleet.mrnode, Token: n.fleet.Token, Addrs: []string{n.Addr}, Prefix: n.Prefix}
}

// Memory is a process's resident memory, in bytes.
type Memory struct {
	Own      int64 // anonymous and shared
	Resident int64 // with the pages of files, its executable included, that the kernel can take back
}

// Memory measures the node, without its tasks. It needs Linux.
func (n *Node) Memory() (Memory, error) { return processMemory(n.PID()) }

// TreeMemory gives the anonymous and shared memory of a process and its descendants. Pages that two of them share count twice.
func TreeMemory(pid int) int64 {
	memory, _ := processMemory(pid) // one that has ended has none
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", pid))
	for _, thread := range threads {
		children, _ := os.ReadFile(thread)
		for text := range strings.FieldsSeq(string(children)) {
			// Between its fork and its exec, a child shows its parent's memory as its own.
			if child, _ := strconv.Atoi(text); commandOf(child) != commandOf(pid) {
				memory.Own += TreeMemory(child)
			}
		}
	}
	return memory.Own
}

func commandOf(pid int) string {
	line, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	return string(line)
}

func processMemory(pid int) (Memory, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return Memory{}, err
	}
	sizes := make(map[string]int64)
	for line := range strings.Lines(string(status)) {
		var name string
		var kib int64
		if _, err := fmt.Sscanf(line, "%s %d kB", &name, &kib); err == nil {
			sizes[name] = kib << 10
		}
	}
	if sizes["RssAnon:"] == 0 {
		return Memory{}, fmt.Errorf("the kernel reports no anonymous memory for process %d", pid)
	}
	return Memory{Own: sizes["RssAnon:"] + sizes["RssShmem:"], Resident: sizes["VmRSS:"]}, nil
}
