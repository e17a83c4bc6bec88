package files

import (
	"os"

	"golang.org/x/sys/unix"
)

func renameExclusive(fromDir int, name string, toDir int, newName string) error {
	return unix.Renameat2(fromDir, name, toDir, newName, unix.RENAME_NOREPLACE)
}

// startWriteback is a hint: the final sync reports any error.
func startWriteback(file *os.File, offset, length int64) {
	_ = unix.SyncFileRange(int(file.Fd()), offset, length, unix.SYNC_FILE_RANGE_WRITE)
}
