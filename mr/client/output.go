package client

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"

	"github.com/zeebo/xxh3"

	"mrnode/mr/files"
	"mrnode/mr/wire"
	"mrnode/mr/wire/blob"
	"mrnode/mr/wire/rpc"
)

// Fetch brings back the output that a succeeded job left in the cluster, as the directory dir, all or nothing.
// Once it is safe here the cluster deletes its copy. On error that copy stays.
func (c *Client) Fetch(ctx context.Context, job wire.JobID, dir string, progress Progress) error {
	return c.collect(ctx, job, progress, func(manifest wire.Manifest, write partWriter) error {
		return files.Fetch(dir, manifest, write)
	})
}

// Stream is [Client.Fetch] to a writer, which gets the parts in order, as text.
// Each record that the job skipped is told to [Config.Notice] first, since no directory will list it.
func (c *Client) Stream(ctx context.Context, job wire.JobID, w io.Writer, progress Progress) error {
	return c.collect(ctx, job, progress, func(manifest wire.Manifest, write partWriter) error {
		if err := tellSkipped(c.notice, manifest, write); err != nil {
			return err
		}
		return concatenate(w, manifest, write)
	})
}

// Cat writes the parts of an output directory on this machine to w in order, as text, and checks them against its manifest.
func Cat(dir string, w io.Writer) error {
	manifest, err := readManifest(dir)
	if err != nil {
		return err
	}
	return concatenate(w, manifest, partsIn(dir))
}

// TellSkipped tells notice of each skipped record that an output directory on this machine lists.
func TellSkipped(dir string, notice func(message string)) error {
	manifest, err := readManifest(dir)
	if err != nil {
		return err
	}
	return tellSkipped(notice, manifest, partsIn(dir))
}

func readManifest(dir string) (manifest wire.Manifest, err error) {
	text, err := os.ReadFile(filepath.Join(dir, wire.ManifestName))
	if err != nil {
		return manifest, err
	}
	if err := json.Unmarshal(text, &manifest); err != nil {
		return manifest, fmt.Errorf("read the manifest of %s: %w", dir, err)
	}
	if manifest.Version != wire.ManifestVersion {
		return manifest, wire.Errorf(wire.Invalid, "the manifest of %s has version %d, and this mrnode reads %d", dir, manifest.Version, wire.ManifestVersion).
			Fix("Use the mrnode that wrote it.")
	}
	return manifest, nil
}

func partsIn(dir string) partWriter {
	return func(part wire.Part, w io.Writer) error {
		file, err := os.Open(filepath.Join(dir, part.Name))
		if err != nil {
			return err
		}
		defer file.Close()
		_, err = io.Copy(w, file)
		return err
	}
}

// partWriter writes one part's bytes to w.
type partWriter func(part wire.Part, w io.Writer) error

func (c *Client) collect(ctx context.Context, job wire.JobID, progress Progress, keep func(wire.Manifest, partWriter) error) error {
	manifest, err := call(ctx, c, rpc.Result, job)
	if err != nil {
		return err
	}
	meter := &meter{progress: progress}
	for _, part := range manifest.Parts {
		meter.total += part.Size
	}
	err = keep(manifest, func(part wire.Part, w io.Writer) error {
		return blob.Copy(ctx, chunks{c}, wire.Owner{Job: job, Purpose: wire.ForOutput}, part.Blob, io.MultiWriter(w, meter))
	})
	if err != nil {
		return err
	}
	// The user has what they came for, so an outage now costs only some of the cluster's space.
	ctx, cancel := context.WithTimeout(ctx, c.limits.call)
	defer cancel()
	if _, err := call(ctx, c, rpc.Collect, job); err != nil {
		c.notice(fmt.Sprintf(`the cluster may still hold a copy of the output; "mrnode kill --discard %v" frees it`, job))
	}
	return nil
}

// concatenate prints an output's own parts, and none of its extras.
func concatenate(w io.Writer, manifest wire.Manifest, write partWriter) error {
	printer := Printer{W: w}
	for _, part := range manifest.Parts {
		if part.IsExtra() {
			continue
		}
		err := checked(manifest, part, write, func(content func(io.Writer) error) error {
			if filepath.Ext(part.Name) == "" { // plain text
				return content(w)
			}
			return pipe(content, func(r io.Reader) error { return printer.Print(part.Name, r) })
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func tellSkipped(notice func(string), manifest wire.Manifest, write partWriter) error {
	tell := func(r io.Reader) error { return tellLines(notice, r) }
	for _, part := range manifest.Parts {
		if !wire.Within(part.Name, wire.SkipDir) {
			continue
		}
		if err := checked(manifest, part, write, func(content func(io.Writer) error) error { return pipe(content, tell) }); err != nil {
			return err
		}
	}
	return nil
}

func tellLines(notice func(string), skipped io.Reader) error {
	lines := bufio.NewScanner(skipped)
	lines.Buffer(nil, math.MaxInt)
	for lines.Scan() {
		notice("skipped " + lines.Text())
	}
	return lines.Err()
}

// checked gives use the means to write a part's content, and then holds what was written against the manifest.
func checked(manifest wire.Manifest, part wire.Part, write partWriter, use func(content func(io.Writer) error) error) error {
	sum := xxh3.New()
	if err := use(func(w io.Writer) error { return write(part, io.MultiWriter(w, sum)) }); err != nil {
		return err
	}
	if got := files.Checksum(sum.Sum64()); got != part.XXH3 {
		return wire.Errorf(wire.Internal, "%s of job %v is damaged: its checksum is %s, not %s", part.Name, manifest.Job, got, part.XXH3).
			Fix("Throw away what was written, and run the job again.")
	}
	return nil
}
