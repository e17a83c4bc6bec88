package files

import (
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/zeebo/xxh3"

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

// gatherer brings a job's parts and its manifest together in the assembly.
type gatherer struct {
	*assembly
	staged *os.Root // the staging directory
	copyTo func(wire.Part, io.Writer) error
	self   string // tells this publisher's files from any other's
}

func (g *gatherer) gather(m wire.Manifest) error {
	for _, part := range m.Parts {
		if err := g.add(part); err != nil {
			return err
		}
	}
	return g.write(wire.ManifestName, func(w *fileWriter) error {
		_, err := w.Write(EncodeManifest(m))
		return err
	})
}

func (g *gatherer) add(part wire.Part) error {
	if err := CheckPartName(part.Name); err != nil {
		return err
	}
	if err := g.makeParents(part.Name); err != nil {
		return err
	}
	switch {
	case !part.Chunked:
		return g.move(part)
	case part.Size == 0: // it is all in its directory's entry
		file, err := g.root.OpenFile(part.Name, os.O_WRONLY|os.O_CREATE, 0o666)
		if err != nil {
			return err
		}
		return file.Close()
	}
	return g.write(part.Name, func(w *fileWriter) error { return g.copy(part, w) })
}

func (g *gatherer) move(part wire.Part) error {
	if err := g.staged.Rename(stagedName(part.Name, part.Attempt.String()), filepath.Join(assemblyName, part.Name)); err != nil && !IsAbsent(err) {
		return err
	}
	info, err := g.root.Lstat(part.Name)
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() || info.Size() != part.Size {
		return wire.Errorf(wire.Conflict, "%s of output %q has %d bytes, but %d were written", part.Name, g.Path, info.Size(), part.Size).
			Fix("Something changed the files in %q. Run the job again.", g.stagingPath())
	}
	return nil
}

// write gives a file its final name only once it is synced, since it may replace another publisher's.
func (g *gatherer) write(name string, fill func(*fileWriter) error) error {
	own := stagedName(name, g.self)
	w, err := g.createFile(g.staged, own)
	if err != nil {
		return err
	}
	if err := fill(w); err != nil {
		w.file.Close()
		_ = g.staged.Remove(own) // at worst it goes with the staging directory
		return err
	}
	g.syncs.Go(func() error {
		if err := w.finish(); err != nil {
			return err
		}
		return g.staged.Rename(own, filepath.Join(assemblyName, name))
	})
	return nil
}

func (g *gatherer) copy(part wire.Part, w *fileWriter) error {
	hash := xxh3.New()
	if err := g.copyTo(part, io.MultiWriter(w, hash)); err != nil {
		return sourceError{err}
	}
	if sum := Checksum(hash.Sum64()); w.size != part.Size || sum != part.XXH3 {
		return wire.Errorf(wire.Internal, "%s of job %s arrived damaged: %d bytes with checksum %s, not %d with %s",
			part.Name, g.Job, w.size, sum, part.Size, part.XXH3).Fix("Nothing was written to %q. Fetch the output again.", g.Path)
	}
	return nil
}
