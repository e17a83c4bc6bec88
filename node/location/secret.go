package location

import (
	"path/filepath"
	"slices"
	"strings"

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
func (c confined) checkNotSecret(path string, h *handle) error {
	if c.secrets[identify(&h.stat)] {
		return wire.Errorf(wire.Denied, "%q holds the token or the S3 keys of node %s, which no job may read", path, c.node).
			Fix("Leave it out of the input, or move it out of the %s paths.", c.flag)
	}
	if h.stat.Mode&unix.S_IROTH != 0 {
		return nil
	}
	actual, err := c.resolve(h.fd, path)
	if err != nil {
		return err
	}
	if place := keyPlace(actual); place != "" && !slices.ContainsFunc(c.roots, func(root string) bool {
		root, err := filepath.EvalSymlinks(root)
		return err == nil && wire.Within(root, place) && wire.Within(actual, root)
	}) {
		return wire.Errorf(wire.Denied, "%q is a private file in a place where keys are kept, so node %s lets no job read it", path, c.node).
			Fix("If it is data, make it readable by all, or have %s name its directory itself.", c.flag)
	}
	return nil
}

// keyPlace gives the innermost part of a path that is of the kind where keys and passwords lie: a name that
// begins with a dot, or an entry of /etc or /proc. A wider --allow does not open the private files there.
func keyPlace(path string) string {
	for ; path != filepath.Dir(path); path = filepath.Dir(path) {
		if dir, name := filepath.Split(path); strings.HasPrefix(name, ".") || dir == "/etc/" || dir == "/proc/" {
			return path
		}
	}
	return ""
}
