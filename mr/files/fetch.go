package files

import (
	"crypto/rand"
	"fmt"
	"io"

	"github.com/zeebo/xxh3"

	"mrnode/mr/wire"
)

// Checksum gives a part's 64-bit XXH3 as it stands in a manifest.
func Checksum(sum uint64) string { return fmt.Sprintf("%016x", sum) }

// Fetch makes the output that m lists at path on this machine, all or nothing. It calls write for the
// bytes of each part, and checks them. It succeeds at once if path already is this job's output.
func Fetch(path string, m wire.Manifest, write func(wire.Part, io.Writer) error) error {
	o := Output{Tree: OS{}, Path: path, Cluster: m.Cluster, Job: m.Job}
	if o.Published() {
		return nil
	}
	err := o.fetch(m, write)
	if err == nil || o.Published() { // another client may have been quicker
		return nil
	}
	_ = o.Discard() // the first error is the one to tell
	return err
}

func (o Output) fetch(m wire.Manifest, write func(wire.Part, io.Writer) error) error {
	if err := o.Stage(); err != nil {
		return err
	}
	writer := rand.Text()
	for _, part := range m.Parts {
		if err := o.fetchPart(part, writer, write); err != nil {
			return err
		}
	}
	return o.Publish(m, func(wire.Part) string { return writer })
}

func (o Output) fetchPart(part wire.Part, writer string, write func(wire.Part, io.Writer) error) error {
	if err := checkPartName(part.Name); err != nil {
		return err
	}
	staged, err := o.CreatePart(part.Name, writer)
	if err != nil {
		return err
	}
	defer staged.Abort()
	w := &checkedWriter{part: staged}
	if err := write(part, w); err != nil {
		return err
	}
	if sum := Checksum(w.hash.Sum64()); w.size != part.Size || sum != part.XXH3 {
		return wire.Errorf(wire.Internal, "%s of job %s arrived damaged: %d bytes with checksum %s, not %d with %s",
			part.Name, o.Job, w.size, sum, part.Size, part.XXH3).Fix("Nothing was written to %q. Fetch the output again.", o.Path)
	}
	return staged.Commit()
}

// checkedWriter sums up what reaches a part.
type checkedWriter struct {
	part *StagedPart
	hash xxh3.Hasher
	size int64
}

func (w *checkedWriter) Write(p []byte) (int, error) {
	n, err := w.part.File.Write(p)
	_, _ = w.hash.Write(p[:n])
	w.size += int64(n)
	return n, w.part.output.explain(err)
}
