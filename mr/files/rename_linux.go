package files

import "golang.org/x/sys/unix"

func renameExclusive(fromDir int, name string, toDir int, newName string) error {
	return unix.Renameat2(fromDir, name, toDir, newName, unix.RENAME_NOREPLACE)
}
