package taskproc

import (
	"cmp"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Resource is a file or a directory for each attempt's directory.
type Resource struct {
	Name string
	Path string // as [Pool.Install] or [Pool.InstallTree] gave it
}

// place makes something that is installed appear at target. A symbolic link does only
// if the tasks' user can follow it, and the node's directory may lie under one that it cannot search.
func (p *Pool) place(installed, target string) error {
	info, err := os.Stat(installed)
	switch {
	case err != nil:
		return err
	case !info.IsDir() && os.Link(installed, target) == nil:
		return nil
	case p.user == nil || anyoneReaches(filepath.Dir(installed)):
		return os.Symlink(installed, target)
	case !info.IsDir():
		return linkFile(installed, target, info.Mode())
	}
	return cmp.Or(linkTree(installed, target), sealDirs(target))
}

func anyoneReaches(path string) bool {
	actual, err := filepath.EvalSymlinks(path)
	return err == nil && anyoneSearches(path) && anyoneSearches(actual)
}

// anyoneSearches looks at dir and each directory above it.
func anyoneSearches(dir string) bool {
	info, err := os.Stat(dir)
	return err == nil && info.Mode()&0o011 == 0o011 && (dir == filepath.Dir(dir) || anyoneSearches(filepath.Dir(dir)))
}

// linkFile copies between file systems, and on one that has no links.
func linkFile(from, to string, mode fs.FileMode) error {
	if os.Link(from, to) == nil {
		return nil
	}
	defer awaitForks()
	return copyFile(from, to, mode)
}

func linkTree(from, to string) error {
	return filepath.Walk(from, func(path string, info fs.FileInfo, err error) error {
		target := to + strings.TrimPrefix(path, from)
		switch {
		case err != nil:
			return err
		case info.IsDir():
			return os.Mkdir(target, private)
		case info.Mode().IsRegular():
			return linkFile(path, target, info.Mode())
		}
		link, err := os.Readlink(path)
		if err != nil {
			return err
		}
		return os.Symlink(link, target)
	})
}
