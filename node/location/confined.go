package location

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"mrnode/mr/files"
	"mrnode/mr/wire"
)

// confined is the [files.Tree] of what lies under a node's allowed paths and outside its own directories.
type confined struct {
	node  string
	own   []string
	roots []string
	flag  string // that adds a root

	secrets  secrets
	optional bool // a root that does not exist is merely empty
}

func (c confined) Stat(path string) (fs.FileInfo, error) {
	info, err := within(c, path, (*os.Root).Stat)
	if wire.HasCode(err, wire.Denied) && strings.HasSuffix(path, "/") && c.linksToNoDirectory(path) {
		return nil, syscall.ENOTDIR
	}
	return info, err
}

// linksToNoDirectory lets a glob that seeks directories pass a link to a file outside, which can hold no match.
func (c confined) linksToNoDirectory(path string) bool {
	if _, err := within(c, path, (*os.Root).Lstat); err != nil {
		return false
	}
	_, err := os.Stat(path)
	return files.IsAbsent(err)
}

func (c confined) Open(path string) (*os.File, error) {
	file, err := within(c, path, func(root *os.Root, name string) (*os.File, error) {
		return root.OpenFile(name, files.ReadFlags, 0)
	})
	if err != nil {
		return nil, err
	}
	if err := c.checkOpened(path, file); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

func (c confined) OpenRoot(path string) (*os.Root, error) {
	root, err := within(c, path, (*os.Root).OpenRoot)
	if err != nil {
		return nil, err
	}
	dir, err := root.Open(".")
	if err == nil {
		err = c.checkOpened(path, dir)
		dir.Close()
	}
	if err != nil {
		root.Close()
		return nil, err
	}
	return root, nil
}

// within does something to path by way of a root that holds it, so that no link leads outside.
func within[T any](c confined, path string, do func(root *os.Root, name string) (T, error)) (T, error) {
	result, err := withinRoot(c, path, do)
	if !isEscape(err) {
		return result, err
	}
	// A root follows no link that is absolute or leaves it, even to where the node may go.
	target, err := filepath.EvalSymlinks(path)
	if err == nil && c.rootOf(target) != "" {
		if result, err = withinRoot(c, target, do); !isEscape(err) {
			return result, err
		}
	}
	refusal := wire.Errorf(wire.Denied, "%q has a symbolic link that leaves the %s paths of node %s", path, c.flag, c.node)
	if target == "" {
		return result, refusal.Fix("Name the link's target instead, and have %s cover it.", c.flag)
	}
	return result, refusal.Fix("It leads to %q. Start the node with %s and a directory that holds that.", target, c.flag)
}

// rootOf gives the innermost root that holds path by its name, if any does.
func (c confined) rootOf(path string) (dir string) {
	for _, root := range c.roots {
		if wire.Within(path, root) && len(root) > len(dir) {
			dir = root
		}
	}
	return dir
}

func withinRoot[T any](c confined, path string, do func(root *os.Root, name string) (T, error)) (T, error) {
	var none T
	path = filepath.Clean(path)
	if c.isOwn(path) {
		return none, c.ownDirectory(path)
	}
	dir := c.rootOf(path)
	if dir == "" {
		return none, wire.Errorf(wire.Denied, "%q is not under any %s path of node %s", path, c.flag, c.node).
			Fix("Start the node with %s and a directory that holds it.", c.flag)
	}
	// Opened anew each time, since a shared file system may be mounted after the node starts.
	root, err := os.OpenRoot(dir)
	if c.optional && errors.Is(err, fs.ErrNotExist) {
		return none, err
	} else if err != nil {
		return none, wire.Errorf(wire.Denied, "node %s cannot use its %s path: %v", c.node, c.flag, err).
			Fix("Check that %q is a directory there, and mounted.", dir)
	}
	defer root.Close()
	return do(root, "./"+strings.TrimPrefix(path[len(dir):], "/"))
}

// isEscape goes by the text, since package os does not export this error.
func isEscape(err error) bool {
	_, fromSystem := errors.AsType[syscall.Errno](err)
	return err != nil && !fromSystem && strings.HasSuffix(err.Error(), "path escapes from parent")
}

// checkOpened refuses a file that links have led into the node's directory, which may well lie under a root.
func (c confined) checkOpened(path string, file *os.File) error {
	actual, err := c.resolve(int(file.Fd()), path)
	if err == nil && c.isOwn(actual) {
		return c.ownDirectory(path)
	}
	return err
}

// resolve says where a file lies that was opened as path.
func (c confined) resolve(fd int, path string) (string, error) {
	actual, err := actualPath(fd, path)
	if err != nil {
		return "", wire.Errorf(wire.Denied, "node %s cannot tell where %q leads: %v", c.node, path, err)
	}
	return actual, nil
}

func (c confined) isOwn(path string) bool {
	return slices.ContainsFunc(c.own, func(dir string) bool { return wire.Within(path, dir) })
}

func (c confined) ownDirectory(path string) error {
	return wire.Errorf(wire.Denied, "%q is in the directory of node %s, which no job may use", path, c.node).
		Fix("Keep data outside the node's --dir, and outside what it makes under --scratch.")
}
