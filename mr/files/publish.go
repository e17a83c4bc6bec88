package files

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"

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
		if err := o.moveIntoPlace(parent, m, copyTo); err != nil && !o.published() {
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

// published reports whether the output exists and is this job's.
func (o Output) published() bool {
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
	return o.assemble(parent, func(staging *os.Root, a *assembly) error {
		return (&gatherer{assembly: a, staged: staging, copyTo: copyTo, self: rand.Text()}).gather(m)
	})
}

// EncodeManifest gives the content of [wire.ManifestName].
func EncodeManifest(m wire.Manifest) []byte {
	if m.Parts == nil {
		m.Parts = []wire.Part{}
	}
	text, _ := json.MarshalIndent(m, "", "  ") // none of its types can fail
	return append(text, '\n')
}
