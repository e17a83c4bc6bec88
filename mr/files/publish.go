package files

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"mrnode/mr/wire"
)

// Publish durably moves the parts that m lists into place, with m as their manifest, and removes the
// staging directory. It never replaces anything. copyTo gives the bytes of the parts that are [wire.Part.Chunked].
//
// It may be repeated, run on two machines at once, or resumed after a crash: each step is a rename
// that only one caller can make, and whoever fails looks whether another has finished the work.
func (o Output) Publish(m wire.Manifest, copyTo func(wire.Part, io.Writer) error) error {
	m.Version, m.Cluster, m.Job = wire.ManifestVersion, o.Cluster, o.Job
	err := o.inParent(func(parent *os.Root) error {
		if err := o.moveIntoPlace(parent, m, copyTo); err != nil && !o.Published() {
			return err
		}
		return withDir(parent, ".", o.syncDir)
	})
	if source, ok := errors.AsType[sourceError](err); ok {
		return source.error
	} else if err != nil {
		return o.explainStaged(err)
	}
	_ = o.Discard() // the output is whole, and a hidden leftover is no reason to fail its job
	return nil
}

// Published reports whether the output exists and is this job's.
func (o Output) Published() bool {
	file, err := o.Tree.Open(filepath.Join(o.Path, wire.ManifestName))
	if err != nil {
		return false
	}
	defer file.Close()
	var m wire.Manifest
	return json.NewDecoder(file).Decode(&m) == nil && m.Version == wire.ManifestVersion && m.Cluster == o.Cluster && m.Job == o.Job
}

func (o Output) moveIntoPlace(parent *os.Root, m wire.Manifest, copyTo func(wire.Part, io.Writer) error) error {
	if _, err := parent.Lstat(o.base()); err == nil {
		return o.exists()
	}
	staging, err := parent.OpenRoot(o.staging())
	if err != nil {
		return err
	}
	defer staging.Close()
	if err := o.gather(staging, m.Parts, copyTo); err != nil {
		return err
	}
	if err := o.writeManifest(staging, m); err != nil {
		return err
	}
	if err := withDir(staging, assembly, o.syncDir); err != nil {
		return err
	}
	err = withDir(staging, ".", func(from *os.File) error {
		return withDir(parent, ".", func(to *os.File) error { return renameDir(from, assembly, to, o.base()) })
	})
	if errors.Is(err, fs.ErrExist) || errors.Is(err, unix.ENOTDIR) {
		return o.exists()
	}
	return err
}

// EncodeManifest gives the content of [wire.ManifestName].
func EncodeManifest(m wire.Manifest) []byte {
	if m.Parts == nil {
		m.Parts = []wire.Part{}
	}
	text, _ := json.MarshalIndent(m, "", "  ") // none of its types can fail
	return append(text, '\n')
}

// writeManifest writes under a name of its own first, so that no other publisher can move a half-written one into place.
func (o Output) writeManifest(staging *os.Root, m wire.Manifest) error {
	name := stagedName(wire.ManifestName, rand.Text())
	file, err := staging.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = file.Write(EncodeManifest(m))
	if err := cmp.Or(err, o.sync(file), file.Close()); err != nil {
		return err
	}
	return staging.Rename(name, filepath.Join(assembly, wire.ManifestName))
}

// renameDir moves a directory to a name that must not exist.
func renameDir(from *os.File, name string, to *os.File, newName string) error {
	err := renameExclusive(int(from.Fd()), name, int(to.Fd()), newName)
	if !errors.Is(err, unix.EINVAL) && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	// NFS has only the plain rename. All that it could replace is an empty directory made after this look.
	var stat unix.Stat_t
	if unix.Fstatat(int(to.Fd()), newName, &stat, unix.AT_SYMLINK_NOFOLLOW) == nil {
		return fs.ErrExist
	}
	return unix.Renameat(int(from.Fd()), name, int(to.Fd()), newName)
}
