package files

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mrnode/mr/wire"
)

// File is one input file.
type File struct {
	Path string // as the user would recognise it
	Size int64
}

// List gives the files on this machine that pattern names, in the order and by the rules of [Walk].
func List(pattern string) ([]File, error) {
	var list []File
	err := Walk(OS{}, pattern, func(file File, _ *os.File) error {
		list = append(list, file)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return list, nil
}

// Walk calls visit with each file that pattern names, sorted by path and open during the call.
//
// A pattern is a file, a directory, which stands for the files in it at any depth, or a glob as for
// [filepath.Match], which may also have [AnyDepth]. A path that exists is never taken for a glob. Names that
// begin with _ or . are skipped, unless the pattern spells out that first character. Whatever else cannot
// be read as a plain file is an error, so that no input is left out in silence.
func Walk(tree Tree, pattern string, visit func(File, *os.File) error) error {
	paths, err := Paths(tree, pattern)
	if err != nil {
		return err
	}
	for _, path := range paths {
		if err := visitFile(tree, path, visit); err != nil {
			return err
		}
	}
	return nil
}

// Paths gives the paths that [Walk] visits, and opens no file.
func Paths(tree Tree, pattern string) ([]string, error) {
	paths, matched, err := expand(tree, pattern)
	if err == nil && !matched {
		return nil, NoMatch(pattern)
	}
	return paths, err
}

// Match is like [Paths], but a pattern that names nothing is no error.
func Match(tree Tree, pattern string) ([]string, error) {
	paths, _, err := expand(tree, pattern)
	return paths, err
}

// expand gives the files that pattern names, sorted, and whether it names anything, if only an empty directory.
func expand(tree Tree, pattern string) (paths []string, matched bool, err error) {
	matches, err := glob(tree, pattern)
	if errors.Is(err, filepath.ErrBadPattern) {
		return nil, false, badPattern(pattern)
	}
	for _, m := range matches {
		if m.regular {
			paths = append(paths, m.path)
		} else if paths, err = gather(tree, paths, m.path, nil); err != nil {
			break
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths), len(matches) > 0, err
}

// match is something that a pattern names.
type match struct {
	path    string
	regular bool // its directory says so, which saves asking about each of many files
}

func glob(tree Tree, pattern string) ([]match, error) {
	if _, err := tree.Stat(pattern); err == nil {
		return []match{{path: pattern}}, nil
	} else if !IsAbsent(err) {
		return nil, Unreadable(pattern, err)
	}
	if !IsGlob(pattern) {
		return nil, nil
	}
	parent, last := filepath.Split(strings.TrimRight(pattern, "/"))
	dirs := []match{{path: parent}}
	if IsGlob(parent) {
		var err error
		if dirs, err = glob(tree, parent); err != nil {
			return nil, err
		}
	}
	var matches []match
	for _, dir := range dirs {
		found, err := matchIn(tree, dir.path, last)
		if err != nil {
			return nil, err
		}
		for _, m := range found {
			if strings.HasSuffix(pattern, "/") { // as in a shell, only directories match
				if info, err := tree.Stat(cmp.Or(m.path, ".")); IsAbsent(err) || err == nil && !info.IsDir() {
					continue
				}
			}
			matches = append(matches, m)
		}
	}
	return matches, nil
}

// matchIn gives what in dir matches one element of a pattern.
func matchIn(tree Tree, dir, element string) ([]match, error) {
	if _, err := tree.Stat(join(dir, element)); err == nil {
		return []match{{path: join(dir, element)}}, nil
	}
	if element == AnyDepth {
		return descend(tree, nil, dir, nil)
	}
	if _, err := filepath.Match(element, ""); err != nil {
		return nil, err
	}
	entries, err := ReadDir(tree, cmp.Or(dir, "."))
	if IsAbsent(err) {
		return nil, nil
	} else if err != nil {
		return nil, Unreadable(cmp.Or(dir, "."), err)
	}
	var matches []match
	for _, entry := range entries {
		if Matches(element, entry.Name()) {
			matches = append(matches, match{join(dir, entry.Name()), entry.Type().IsRegular()})
		}
	}
	return matches, nil
}

// descend appends dir, if it is a directory, and those under it.
func descend(tree Tree, dirs []match, dir string, above []fs.FileInfo) ([]match, error) {
	info, err := tree.Stat(cmp.Or(dir, "."))
	if IsAbsent(err) || err == nil && !info.IsDir() {
		return dirs, nil
	} else if err != nil {
		return nil, Unreadable(dir, err)
	}
	entries, err := enter(tree, dir, info, above)
	dirs = append(dirs, match{path: dir})
	for _, entry := range entries {
		if err == nil && !entry.Type().IsRegular() {
			dirs, err = descend(tree, dirs, join(dir, entry.Name()), append(above, info))
		}
	}
	return dirs, err
}

// enter gives the entries of a directory that are not hidden. Those above it are known so as to notice a loop of links.
func enter(tree Tree, path string, info fs.FileInfo, above []fs.FileInfo) ([]fs.DirEntry, error) {
	if slices.ContainsFunc(above, func(dir fs.FileInfo) bool { return os.SameFile(dir, info) }) {
		return nil, wire.Errorf(wire.Invalid, "input %q is a link to a directory that contains it", path).
			Fix("Remove the link, or name the files with a pattern.")
	}
	path = cmp.Or(path, ".")
	entries, err := ReadDir(tree, path)
	return slices.DeleteFunc(entries, func(entry fs.DirEntry) bool { return IsHidden(entry.Name()) }), Unreadable(path, err)
}

// gather appends the files at or under path.
func gather(tree Tree, paths []string, path string, above []fs.FileInfo) ([]string, error) {
	info, err := tree.Stat(cmp.Or(path, "."))
	switch {
	case err != nil:
		return nil, Unreadable(path, err)
	case info.Mode().IsRegular():
		return append(paths, path), nil
	case !info.IsDir():
		return nil, NotRegular(path)
	}
	entries, err := enter(tree, path, info, above)
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if child := join(path, entry.Name()); entry.Type().IsRegular() {
			paths = append(paths, child)
		} else if paths, err = gather(tree, paths, child, append(above, info)); err != nil {
			return nil, err
		}
	}
	return paths, nil
}

func visitFile(tree Tree, path string, visit func(File, *os.File) error) error {
	file, err := tree.Open(path)
	if err != nil {
		return Unreadable(path, err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return Unreadable(path, err)
	}
	if !info.Mode().IsRegular() {
		return NotRegular(path)
	}
	return visit(File{Path: path, Size: info.Size()}, file)
}

// NotRegular words that an input is a pipe, a device or the like.
func NotRegular(path string) error {
	return wire.Errorf(wire.Invalid, "input %q is not a regular file", path).
		Fix("A task may have to read its input again, so save a pipe or device to a file first.")
}

// ReadDir gives the entries of a directory, in no order.
func ReadDir(tree Tree, path string) ([]fs.DirEntry, error) {
	dir, err := tree.Open(path)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return dir.ReadDir(-1)
}

// join leaves dir as the user wrote it: cleaning "link/.." would change where it leads.
func join(dir, name string) string {
	if dir == "" || strings.HasSuffix(dir, "/") {
		return dir + name
	}
	return dir + "/" + name
}
