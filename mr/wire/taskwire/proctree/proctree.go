// Package proctree weighs and ends a process's descendants, including those that left its process group.
// Only Linux lets it find them; elsewhere it ends the group alone.
package proctree

import "golang.org/x/sys/unix"

// Kill ends the process that leads group pid, with the rest of its group and its descendants.
// If it has just died, its orphans are known by mark, a NAME=value in the environment that they inherited.
func Kill(pid int, mark string) {
	// Stopped, the leader starts nothing new, and still adopts the orphans of those that are killed.
	_ = unix.Kill(-pid, unix.SIGSTOP)
	killDescendants(pid, mark)
	_ = unix.Kill(-pid, unix.SIGKILL)
}

// KillMarked ends every process that has a NAME=value in its environment that begins with mark, and its descendants.
func KillMarked(mark string) {
	const nobodysParent = -1
	killDescendants(nobodysParent, mark)
}

// Measure is a way to count anonymous and shared memory. Pages of files, which the kernel can take back, never count.
type Measure uint8

// The measures.
const (
	Resident     Measure = iota // quick, but a page counts for each process that has it
	Proportional                // a page is divided among those that have it
)
