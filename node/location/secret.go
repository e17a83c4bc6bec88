package location

import (
	"golang.org/x/sys/unix"

	"mrnode/mr/wire"
)

// secrets are the files that hold a node's token and keys. They go by identity, so no name or link leads to one.
type secrets map[identity]bool

// findSecrets looks at what the paths lead to now, since an editor or a rotation puts a new file in the old one's place.
func findSecrets(paths []string) secrets {
	found := secrets{}
	for _, path := range paths {
		var stat unix.Stat_t
		if unix.Stat(path, &stat) == nil {
			found[identify(&stat)] = true
		}
	}
	return found
}

// checkNotSecret refuses a file that was opened as path.
func (c confined) checkNotSecret(path string, stat *unix.Stat_t) error {
	if !c.secrets[identify(stat)] {
		return nil
	}
	return wire.Errorf(wire.Denied, "%q holds the token or the S3 keys of node %s, which no job may read", path, c.node).
		Fix("Leave it out of the input, or move it out of the %s paths.", c.flag)
}
