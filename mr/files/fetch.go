package files

import (
	"fmt"
	"io"
	"slices"

	"mrnode/mr/wire"
)

// Checksum gives a part's 64-bit XXH3 as it stands in a manifest.
func Checksum(sum uint64) string { return fmt.Sprintf("%016x", sum) }

// Fetch makes the output that m lists at path on this machine, all or nothing. It calls write for the
// bytes of each part and extra, and checks them. It succeeds at once if path already is this job's output.
func Fetch(path string, m wire.Manifest, write func(wire.Part, io.Writer) error) error {
	o := Output{Tree: OS{}, Path: path, Cluster: m.Cluster, Job: m.Job}
	if o.published() {
		return nil
	}
	m.Parts = slices.Clone(m.Parts)
	for i := range m.Parts {
		m.Parts[i].Chunked = true
	}
	err := o.Stage()
	if err == nil {
		err = o.Publish(m, write)
	}
	if err == nil || o.published() { // another client may have been quicker
		return nil
	}
	_ = o.Discard() // the first error is the one to tell
	return err
}
