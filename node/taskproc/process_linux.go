package taskproc

import (
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"mrnode/mr/wire/taskwire"
)

// childPaths go by descriptor, since the node's directory may lie under one that the child cannot search.
// The child changes directory while it still has our descriptors, and executes once it has its own.
func childPaths(_, dir *os.File) paths {
	return paths{
		program: fmt.Sprintf("/proc/self/fd/%d", taskwire.ProgramFD),
		dir:     fmt.Sprintf("/proc/self/fd/%d", dir.Fd()),
		temp:    "/proc/self/cwd",
	}
}

// attributes have the kernel wake a stopped process when the node dies, so that it can end its tree.
// The node stops one itself on the way to killing it, and may die in between.
func attributes(user *account) *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Credential: user.credential(), Pdeathsig: syscall.SIGCONT}
}

// selfPath leads to the executable that this process runs, even once an upgrade has replaced its file.
func selfPath() (string, error) { return "/proc/self/exe", nil }

// grantsCapabilities reports whether whoever runs an executable gains capabilities by it.
func grantsCapabilities(path string) bool {
	_, err := unix.Getxattr(path, "security.capability", nil)
	return err == nil
}

// lowerIOPriority gives a process group the last rank of the ordinary class. The idle class could starve it for ever.
func lowerIOPriority(group int) {
	const whoGroup, bestEffort, classShift, lastRank = 2, 2, 13, 7
	_, _, _ = unix.Syscall(unix.SYS_IOPRIO_SET, whoGroup, uintptr(group), bestEffort<<classShift|lastRank)
}

// preferForOOMKill has the kernel take a task before the node when memory runs out.
func preferForOOMKill(pid int) {
	_ = os.WriteFile(fmt.Sprintf("/proc/%d/oom_score_adj", pid), []byte("500"), 0)
}

// armTripwire has the kernel kill a process group when the other end of pipe closes.
// That covers a program for as long as it has not reached mr.Main, which may be for ever.
func armTripwire(pipe *os.File, group int) {
	_, _ = unix.FcntlInt(pipe.Fd(), unix.F_SETOWN, -group)
	_, _ = unix.FcntlInt(pipe.Fd(), unix.F_SETSIG, int(unix.SIGKILL))
	changeFlags(pipe, func(flags int) int { return flags | unix.O_ASYNC })
}

// disarmTripwire leaves it to the process, which also ends those of its descendants that left the group.
func disarmTripwire(pipe *os.File) {
	changeFlags(pipe, func(flags int) int { return flags &^ unix.O_ASYNC })
}

func changeFlags(file *os.File, change func(int) int) {
	fd := file.Fd()
	if flags, err := unix.FcntlInt(fd, unix.F_GETFL, 0); err == nil {
		_, _ = unix.FcntlInt(fd, unix.F_SETFL, change(flags))
	}
}
