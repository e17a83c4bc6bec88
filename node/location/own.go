package location

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"mrnode/mr/files"
	"mrnode/mr/wire"
)

// looks bounds how often files are looked for anew because they were being renamed meanwhile.
const looks = 4

// listOwn fixes a node's own files, which may be live logs. To have none is no error.
// A file with several names is listed once, under the first.
func (in *fileInput) listOwn(ctx context.Context, pulse func()) ([]File, error) {
	paths, err := files.Match(in.tree, in.pattern, in.sieve)
	if err != nil {
		return nil, err
	}
	// A rotation in mid-listing could hide a file, so a listing counts once a second look agrees with it.
	// A directory that never rests has to make do with the last.
	var found []fixed
	for range looks {
		if found, err = in.fixAll(ctx, paths, pulse); err != nil {
			return nil, err
		}
		if paths, err = files.Match(in.tree, in.pattern, in.sieve); err != nil {
			return nil, err
		}
		if in.agrees(found, paths, pulse) {
			break
		}
	}
	seen := make(map[identity]bool, len(found))
	found = slices.DeleteFunc(found, func(f fixed) bool {
		repeated := seen[f.identity]
		seen[f.identity] = true
		return repeated || f.vanished
	})
	if err := in.trimUnfinished(ctx, found, pulse); err != nil {
		return nil, err
	}
	return plain(found), nil
}

// agrees reports whether paths are the names of the files that were found, and still lead to them.
func (in *fileInput) agrees(found []fixed, paths []string, pulse func()) bool {
	in.opener.close() // the directory itself may have been rotated
	return slices.EqualFunc(found, paths, func(f fixed, path string) bool {
		pulse()
		stat, _, err := in.opener.stat(path)
		return err == nil && f.Name == path && f.identity == identify(&stat)
	})
}

// locate opens a listed file. One of a node's own is followed by its inode if it has been renamed.
func (in *fileInput) locate(f File) (*handle, error) {
	path := f.Name
	for look := 0; ; look++ {
		h, err := in.opener.open(path)
		switch {
		case err == nil && (!in.own || identify(&h.stat).inode == f.Inode):
			return h, nil
		case err == nil:
			h.close()
		case !in.own:
			return nil, in.unreadable(f.Name, err)
		case !files.IsAbsent(err) && look > 0 && path == in.renamed[f.Inode]:
			return nil, in.unreadable(path, err)
		}
		if look == looks {
			return nil, in.lost(f, err)
		}
		if look > 0 || in.renamed[f.Inode] == "" {
			in.renamed = in.inodesNear(f.Name)
		}
		if moved := in.renamed[f.Inode]; moved != "" {
			path = moved
		}
	}
}

func (in *fileInput) lost(f File, err error) error {
	switch {
	case err == nil:
		return in.changed(f, "replaced")
	case files.IsAbsent(err):
		return in.changed(f, "deleted or moved away")
	}
	return in.unreadable(f.Name, err)
}

// inodesNear gives the names, by inode, of the files that one at path may have become: those that the input
// matches now, those in the same directory, and those in its subdirectories.
func (in *fileInput) inodesNear(path string) map[uint64]string {
	in.opener.close()
	names := map[uint64]string{}
	note := func(path string) {
		if stat, _, err := in.opener.stat(path); err == nil {
			names[identify(&stat).inode] = path
		}
	}
	var visit func(dir string, deeper bool)
	visit = func(dir string, deeper bool) {
		entries, _ := files.ReadDir(in.tree, dir) // what cannot be read has nothing to offer
		for _, entry := range entries {
			if entry.IsDir() && deeper {
				visit(filepath.Join(dir, entry.Name()), false)
			}
		}
		for _, entry := range entries {
			if entry.Type().IsRegular() {
				note(filepath.Join(dir, entry.Name()))
			}
		}
	}
	// Inodes repeat between file systems, so the likeliest places come last and prevail.
	matches, _ := files.Match(in.tree, in.pattern, in.sieve)
	for _, match := range matches {
		note(match)
	}
	visit(filepath.Dir(path), true)
	return names
}

// changed words that a file is no longer what was listed.
func (in *fileInput) changed(f File, how string) *wire.Error {
	if !in.own {
		return wire.Errorf(wire.Conflict, "input %q was %s after the job was planned", f.Name, how).
			Fix("Run the job again, on files that are at most appended to while it runs.")
	}
	return wire.Errorf(wire.Conflict, "input %q on node %s was %s after it was listed", f.Name, in.node, how).
		Fix("Run the job again. While it runs, a file may grow or be renamed, but not be edited, truncated, compressed or deleted.")
}

func (in *fileInput) unreadable(path string, err error) error {
	return in.onNode(files.Unreadable(path, err))
}

// onNode makes sure that an error about a node's own files says which node.
func (in *fileInput) onNode(err error) error {
	if err == nil || !in.own || strings.Contains(err.Error(), "node "+in.node) {
		return err
	}
	return fmt.Errorf("on node %s, %w", in.node, err)
}
