package taskproc

import (
	"crypto/rand"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"mrnode/mr/wire/taskwire/proctree"
)

// poolMark begins the mark of every process that is run for a work directory, by this pool or by an earlier one.
// It goes by the inode, which a copy of the directory or the same path in a container does not share.
type poolMark string

func markOf(work string) (poolMark, error) {
	var stat unix.Stat_t
	err := os.NewSyscallError("stat "+work, unix.Stat(work, &stat))
	return poolMark(fmt.Sprintf("MRNODE_PROCESS=%x.%x.", stat.Dev, stat.Ino)), err
}

// next gives a mark for one process and its descendants.
func (m poolMark) next() string { return string(m) + rand.Text() }

// killStrays ends what a task left behind if it crashed just as its node died, so that neither of them could.
// A process's directory outlasts its descendants, so with no such directory there is nothing to look for.
func (p *Pool) killStrays() {
	if slices.ContainsFunc(p.config.Store.WorkDirs(), func(dir string) bool {
		left, _ := fs.Glob(os.DirFS(dir), "*/"+workspacePrefix+"*") // only the pattern can be wrong
		return len(left) > 0
	}) {
		proctree.KillMarked(string(p.mark))
	}
}
