package files

import (
	"cmp"
	"crypto/rand"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"mrnode/mr/wire"
)

// maxPartName leaves room for the writer's name in that of a staged file.
const maxPartName = 180

// CheckPartName refuses what is neither the name of a part, nor that of an extra in a directory that readers pass over.
func CheckPartName(name string) error {
	top, _, nested := strings.Cut(name, "/")
	part := !nested && !IsHidden(name)
	extra := nested && strings.HasPrefix(top, "_") && top != wire.ManifestName
	if !part && !extra || !filepath.IsLocal(name) || filepath.Clean(name) != name || len(name) > maxPartName || strings.Contains(name, "\x00") {
		return wire.Errorf(wire.Invalid, "%.200q cannot name a file of an output", name)
	}
	return nil
}

// gatherer durably brings an output's files together in the directory that will become it.
type gatherer struct {
	Output
	staging *os.Root
	copyTo  func(wire.Part, io.Writer) error

	into  *os.Root        // the assembly
	self  string          // tells this publisher's files from any other's
	dirs  map[string]bool // that exist within into
	syncs errgroup.Group
}

func (o Output) gather(staging *os.Root, parts []wire.Part, copyTo func(wire.Part, io.Writer) error) (err error) {
	g := &gatherer{Output: o, staging: staging, copyTo: copyTo, self: rand.Text(), dirs: map[string]bool{".": true}}
	if g.into, err = staging.OpenRoot(assembly); err != nil {
		return err
	}
	defer g.into.Close()
	g.syncs.SetLimit(parallelSyncs)
	for i := 0; i < len(parts) && err == nil; i++ {
		err = g.add(parts[i])
	}
	err = cmp.Or(err, g.syncs.Wait())
	for dir := range g.dirs {
		if err == nil && dir != "." { // the top is synced once it has the manifest
			err = withDir(g.into, dir, o.syncDir)
		}
	}
	return err
}

func (g *gatherer) add(part wire.Part) error {
	if err := CheckPartName(part.Name); err != nil {
		return err
	}
	final := filepath.Join(assembly, part.Name)
	if dir := filepath.Dir(part.Name); !g.dirs[dir] {
		if err := g.into.MkdirAll(dir, 0o777); err != nil {
			return err
		}
		for ; !g.dirs[dir]; dir = filepath.Dir(dir) {
			g.dirs[dir] = true
		}
	}
	switch {
	case !part.Chunked:
		return g.move(part, final)
	case part.Size == 0: // it is all in its directory's entry
		file, err := g.into.OpenFile(part.Name, os.O_WRONLY|os.O_CREATE, 0o666)
		if err != nil {
			return err
		}
		return file.Close()
	}
	return g.copy(part, final)
}

func (g *gatherer) move(part wire.Part, final string) error {
	if err := g.staging.Rename(stagedName(part.Name, part.Attempt.String()), final); err != nil && !IsAbsent(err) {
		return err
	}
	info, err := g.into.Lstat(part.Name)
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() || info.Size() != part.Size {
		return wire.Errorf(wire.Conflict, "%s of output %q has %d bytes, but %d were written", part.Name, g.Path, info.Size(), part.Size).
			Fix("Something changed the files in %q. Run the job again.", g.stagingPath())
	}
	return nil
}

// copy gives a file its final name only once it is synced, since it may replace another publisher's.
func (g *gatherer) copy(part wire.Part, final string) error {
	name := stagedName(part.Name, g.self)
	file, err := g.staging.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	w := &checkedWriter{file: explainedWriter{file, g.Output}}
	if err = g.copyTo(part, w); err != nil {
		err = sourceError{err}
	} else if sum := Checksum(w.hash.Sum64()); w.size != part.Size || sum != part.XXH3 {
		err = wire.Errorf(wire.Internal, "%s of job %s arrived damaged: %d bytes with checksum %s, not %d with %s",
			part.Name, g.Job, w.size, sum, part.Size, part.XXH3).Fix("Nothing was written to %q. Fetch the output again.", g.Path)
	}
	if err != nil {
		file.Close()
		_ = g.staging.Remove(name) // at worst it goes with the staging directory
		return err
	}
	g.syncs.Go(func() error {
		if err := cmp.Or(g.sync(file), file.Close()); err != nil {
			return err
		}
		return g.staging.Rename(name, final)
	})
	return nil
}

// sourceError is a failure to get a part's bytes, which must not be worded as one of the output.
type sourceError struct{ error }

// checkedWriter sums up what reaches a file.
type checkedWriter struct {
	file io.Writer
	hash xxh3.Hasher
	size int64
}

func (w *checkedWriter) Write(p []byte) (int, error) {
	n, err := w.file.Write(p)
	_, _ = w.hash.Write(p[:n])
	w.size += int64(n)
	return n, err
}
