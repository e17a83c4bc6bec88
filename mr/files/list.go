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
func List(pattern string, sieve *Sieve) ([]File, error) {
	var list []File
	err := Walk(OS{}, pattern, sieve, func(file File, _ *os.File) error {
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
// begin with _ or . are left to the sieve, unless the pattern spells out that first character. Whatever else cannot
// be read as a plain file is an error, so that no input is left out in silence.
func Walk(tree Tree, pattern string, sieve *Sieve, visit func(File, *os.File) error) error {
	paths, err := Paths(tree, pattern, sieve)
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
func Paths(tree Tree, pattern string, sieve *Sieve) ([]string, error) {
	paths, matched, err := lister{tree, sieve}.expand(pattern)
	if err == nil && !matched {
		return nil, NoMatch(pattern)
	}
	return paths, err
}

// Match is like [Paths], but a pattern that names nothing is no error.
func Match(tree Tree, pattern string, sieve *Sieve) ([]string, error) {
	paths, _, err := lister{tree, sieve}.expand(pattern)
	return paths, err
}

// lister expands patterns.
type lister struct {
	tree  Tree
	sieve *Sieve
}

// expand gives the files that pattern names, sorted, and whether it names anything, if only an empty directory.
func (l lister) expand(pattern string) (paths []string, matched bool, err error) {
	matches, err := l.glob(pattern)
	if errors.Is(err, filepath.ErrBadPattern) {
		return nil, false, badPattern(pattern)
	}
	for _, m := range matches {
		if m.regular {
			paths = append(paths, m.path)
		} else if paths, err = l.gather(paths, m.path, nil); err != nil {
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

func (l lister) glob(pattern string) ([]match, error) {
	if _, err := l.tree.Stat(pattern); err == nil {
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
		if dirs, err = l.glob(parent); err != nil {
			return nil, err
		}
	}
	var matches []match
	onlyDirs := strings.HasSuffix(pattern, "/") // as in a shell
	for _, dir := range dirs {
		found, err := l.matchIn(dir.path, last, onlyDirs)
		if err != nil {
			return nil, err
		}
		for _, m := range found {
			if onlyDirs {
				if info, err := l.tree.Stat(asDir(m.path)); IsAbsent(err) || err == nil && !info.IsDir() {
					continue
				}
			}
			matches = append(matches, m)
		}
	}
	return matches, nil
}

// matchIn gives what in dir matches one element of a pattern.
func (l lister) matchIn(dir, element string, onlyDirs bool) ([]match, error) {
	if _, err := l.tree.Stat(join(dir, element)); err == nil {
		return []match{{path: join(dir, element)}}, nil
	}
	if element == AnyDepth {
		return l.descend(nil, dir, nil)
	}
	if _, err := filepath.Match(element, ""); err != nil {
		return nil, err
	}
	entries, err := ReadDir(l.tree, cmp.Or(dir, "."))
	if IsAbsent(err) {
		return nil, nil
	} else if err != nil {
		return nil, Unreadable(cmp.Or(dir, "."), err)
	}
	var matches []match
	for _, entry := range l.sift(dir, entries, element, onlyDirs) {
		matches = append(matches, match{join(dir, entry.Name()), entry.Type().IsRegular()})
	}
	return matches, nil
}

// sift keeps the entries of dir that match one element of a pattern. With onlyDirs it drops those known to be files.
func (l lister) sift(dir string, entries []fs.DirEntry, element string, onlyDirs bool) []fs.DirEntry {
	isOutput := slices.ContainsFunc(entries, func(entry fs.DirEntry) bool { return entry.Name() == wire.ManifestName })
	return slices.DeleteFunc(entries, func(entry fs.DirEntry) bool {
		return onlyDirs && entry.Type().IsRegular() || !l.sieve.Admits(element, Entry{dir, entry.Name()}, func() bool { return isOutput })
	})
}

// descend appends dir, if it is a directory, and those under it.
func (l lister) descend(dirs []match, dir string, above []fs.FileInfo) ([]match, error) {
	info, err := l.tree.Stat(asDir(dir))
	if IsAbsent(err) || err == nil && !info.IsDir() {
		return dirs, nil
	} else if err != nil {
		return nil, Unreadable(dir, err)
	}
	entries, err := l.enter(dir, info, above)
	dirs = append(dirs, match{path: dir})
	for _, entry := range l.sift(dir, entries, "*", true) {
		if err == nil {
			dirs, err = l.descend(dirs, join(dir, entry.Name()), append(above, info))
		}
	}
	return dirs, err
}

// enter gives the entries of a directory. Those above it are known so as to notice a loop of links.
func (l lister) enter(path string, info fs.FileInfo, above []fs.FileInfo) ([]fs.DirEntry, error) {
	if slices.ContainsFunc(above, func(dir fs.FileInfo) bool { return os.SameFile(dir, info) }) {
		return nil, wire.Errorf(wire.Invalid, "input %q is a link to a directory that contains it", path).
			Fix("Remove the link, or name the files with a pattern.")
	}
	path = cmp.Or(path, ".")
	entries, err := ReadDir(l.tree, path)
	return entries, Unreadable(path, err)
}

// gather appends the files at or under path.
func (l lister) gather(paths []string, path string, above []fs.FileInfo) ([]string, error) {
	info, err := l.tree.Stat(cmp.Or(path, "."))
	switch {
	case err != nil:
		return nil, Unreadable(path, err)
	case info.Mode().IsRegular():
		return append(paths, path), nil
	case !info.IsDir():
		return nil, NotRegular(path)
	}
	entries, err := l.enter(path, info, above)
	if err != nil {
		return nil, err
	}
	for _, entry := range l.sift(path, entries, "*", false) {
		if child := join(path, entry.Name()); entry.Type().IsRegular() {
			paths = append(paths, child)
		} else if paths, err = l.gather(paths, child, append(above, info)); err != nil {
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

// asDir spells a path so that a [Tree] knows that only a directory will do.
func asDir(path string) string { return join(cmp.Or(path, "."), "") }

// join leaves dir as the user wrote it: cleaning "link/.." would change where it leads.
func join(dir, name string) string {
	if dir == "" || strings.HasSuffix(dir, "/") {
		return dir + name
	}
	return dir + "/" + name
}
