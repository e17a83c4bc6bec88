package location

import (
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
