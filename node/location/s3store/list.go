package s3store

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/minio/minio-go/v7"

	"mrnode/mr/files"
	"mrnode/mr/wire"
)

// Object is one version of an input object.
type Object struct {
	Path string
	Size int64
	ETag string
}

// List gives the objects that pattern names, sorted, by the rules of [files.Walk]: a prefix that ends
// at a slash is a directory. It calls pulse as it goes.
func (s *Store) List(ctx context.Context, pattern string, sieve *files.Sieve, pulse func()) ([]Object, error) {
	b, key, err := s.open(pattern, s.patient)
	if err != nil {
		return nil, err
	}
	var list []Object
	w := walker{bucket: b, sieve: sieve, pulse: pulse, visit: func(entry minio.ObjectInfo) error {
		list = append(list, Object{Path: b.name + "/" + entry.Key, Size: entry.Size, ETag: entry.ETag})
		return nil
	}}
	if err := w.walk(ctx, key); err != nil {
		return nil, err
	}
	slices.SortFunc(list, func(a, b Object) int { return cmp.Compare(a.Path, b.Path) })
	return slices.Compact(list), nil
}

// errEnough stops a listing that has shown what was wanted.
var errEnough = errors.New("enough keys seen")

// checkInput looks for pattern's first object, and whether that may be read.
func (s *Store) checkInput(ctx context.Context, pattern string, sieve *files.Sieve, pulse func()) error {
	b, key, err := s.open(pattern, s.hasty)
	if err != nil {
		return err
	}
	w := walker{bucket: b, sieve: sieve, pulse: pulse, visit: func(entry minio.ObjectInfo) error {
		_, err := b.stat(ctx, entry.Key)
		return cmp.Or(err, errEnough)
	}}
	if err := w.walk(ctx, key); !errors.Is(err, errEnough) {
		return err
	}
	return nil
}

// walker expands one pattern. It lists only the directories that could hold a match.
type walker struct {
	bucket
	sieve *files.Sieve
	pulse func()
	visit func(minio.ObjectInfo) error

	found bool  // the pattern names something, if only a directory with no input in it
	doubt error // why a directory could not be told from a job's output
}

func (w *walker) walk(ctx context.Context, pattern string) error {
	err := w.expand(ctx, "", pattern)
	err = cmp.Or(w.doubt, err)
	if err == nil && !w.found {
		return files.NoMatch(w.address(pattern))
	}
	return err
}

// expand visits what pattern names under dir, which is empty or ends in a slash.
func (w *walker) expand(ctx context.Context, dir, pattern string) error {
	if !files.IsGlob(pattern) {
		return w.named(ctx, dir+pattern)
	}
	element, rest, onlyDirs := strings.Cut(pattern, "/")
	if !files.IsGlob(element) {
		return w.expand(ctx, dir+element+"/", rest)
	}
	take := func(entry minio.ObjectInfo) error {
		switch {
		case strings.HasSuffix(entry.Key, "/"):
			return w.expand(ctx, entry.Key, rest)
		case onlyDirs:
			return nil
		}
		w.found = true
		return w.visit(entry)
	}
	literal := false
	err := w.children(ctx, dir, element, func(name string, entry minio.ObjectInfo) error {
		if name != element {
			return nil
		}
		literal = true
		return take(entry)
	})
	if err != nil || literal {
		return err
	}
	if element == files.AnyDepth {
		return w.descend(ctx, dir, rest)
	}
	if err := files.CheckPattern(w.address(dir+pattern), element); err != nil {
		return err
	}
	return w.children(ctx, dir, element[:strings.IndexAny(element, `*?[\`)], func(name string, entry minio.ObjectInfo) error {
		if onlyDirs && !strings.HasSuffix(entry.Key, "/") || !w.admits(ctx, element, dir, name) {
			return nil
		}
		return take(entry)
	})
}

// admits is [files.Sieve.Admits].
func (w *walker) admits(ctx context.Context, element, dir, name string) bool {
	return w.sieve.Admits(element, files.Entry{Dir: dir, Name: name}, func() (isOutput bool) {
		// By a listing, since keys that may list only a prefix are refused a HEAD of what is not there.
		w.doubt = cmp.Or(w.doubt, w.entries(ctx, dir+wire.ManifestName, false, func(entry minio.ObjectInfo) error {
			isOutput = isOutput || entry.Key == dir+wire.ManifestName
			return nil
		}))
		return isOutput
	})
}

// descend expands pattern in dir and in each directory under it.
func (w *walker) descend(ctx context.Context, dir, pattern string) error {
	if err := w.expand(ctx, dir, pattern); err != nil || pattern == "" {
		return err
	}
	return w.children(ctx, dir, "", func(name string, entry minio.ObjectInfo) error {
		if !strings.HasSuffix(entry.Key, "/") || !w.admits(ctx, "*", dir, name) {
			return nil
		}
		return w.descend(ctx, entry.Key, pattern)
	})
}

// children calls visit for the objects and directories in dir whose names begin with start.
func (w *walker) children(ctx context.Context, dir, start string, visit func(name string, entry minio.ObjectInfo) error) error {
	defer w.pulse()
	return w.entries(ctx, dir+start, false, func(entry minio.ObjectInfo) error {
		w.pulse()
		if entry.Key == dir {
			return nil
		}
		return visit(strings.TrimSuffix(strings.TrimPrefix(entry.Key, dir), "/"), entry)
	})
}

// named visits the object with that key, or else those in the directory of that name.
func (w *walker) named(ctx context.Context, key string) error {
	if key == "" || strings.HasSuffix(key, "/") {
		return w.directory(ctx, key)
	}
	object, statErr := w.stat(ctx, key)
	if object != nil && object.Size > 0 {
		w.found = true
		return w.visit(*object)
	}
	// Some tools mark a directory with an empty object. And a refusal of HEAD gives no reason, where that of a listing does.
	before := w.found
	w.found = false
	if err := w.directory(ctx, key+"/"); err != nil || w.found {
		return err
	}
	if w.found = before || object != nil; object != nil {
		return w.visit(*object)
	}
	return statErr
}

func (w *walker) directory(ctx context.Context, dir string) error {
	w.found = w.found || dir == ""
	return w.entries(ctx, dir, true, func(entry minio.ObjectInfo) error {
		w.pulse()
		w.found = true
		if isFolder(entry) {
			return nil
		}
		end := len(dir)
		for name := range strings.SplitSeq(strings.TrimPrefix(entry.Key, dir), "/") {
			if !w.admits(ctx, "*", entry.Key[:end], name) {
				return nil
			}
			end += len(name) + 1
		}
		return w.visit(entry)
	})
}
