package location

import (
	"errors"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// openForWriting gives the files with one of those names that some process may write to. It sees
// the processes of this user, or all if that is root.
func openForWriting(names map[string]bool) map[identity]bool {
	written := map[identity]bool{}
	descriptors, _ := filepath.Glob("/proc/[0-9]*/fd/*") // the pattern is valid
	for _, descriptor := range descriptors {
		// By name first, since to look at any other file could hang on a mount that is no concern of ours.
		if target, err := os.Readlink(descriptor); err != nil || !names[filepath.Base(target)] {
			continue
		}
		var link, file unix.Stat_t // the link's permissions are the mode in which the file is open
		if unix.Lstat(descriptor, &link) == nil && link.Mode&unix.S_IWUSR != 0 && unix.Stat(descriptor, &file) == nil {
			written[identify(&file)] = true
		}
	}
	return written
}

// askWriters finds out about the writers that openForWriting cannot see. The kernel grants a lease for reading
// only on a file that nobody has open for writing, and only to its owner or to root. It is given back at once.
func askWriters(fd int) writers {
	var system unix.Statfs_t
	if unix.Fstatfs(fd, &system) == nil {
		switch uint32(system.Type) {
		case unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC: // where a refusal says nothing of writers
			return unknownWriters
		}
	}
	switch _, err := unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_RDLCK); {
	case err == nil:
		_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_UNLCK) // or else it goes when the file is closed
		return noWriter
	case errors.Is(err, unix.EAGAIN):
		return someWriter
	case os.Geteuid() == 0 && !errors.Is(err, unix.EACCES): // no leases here, but root has seen every process
		return noWriter
	}
	return unknownWriters
}
