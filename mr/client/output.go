package client

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/zeebo/xxh3"

	"mrnode/mr/files"
	"mrnode/mr/format"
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
func (c *Client) Stream(ctx context.Context, job wire.JobID, w io.Writer, progress Progress) error {
	return c.collect(ctx, job, progress, func(manifest wire.Manifest, write partWriter) error {
		return concatenate(w, manifest, write)
	})
}

// Cat writes the parts of an output directory on this machine to w in order, as text, and checks them against its manifest.
func Cat(dir string, w io.Writer) error {
	text, err := os.ReadFile(filepath.Join(dir, wire.ManifestName))
	if err != nil {
		return err
	}
	var manifest wire.Manifest
	if err := json.Unmarshal(text, &manifest); err != nil {
		return fmt.Errorf("read the manifest of %s: %w", dir, err)
	}
	if manifest.Version != wire.ManifestVersion {
		return wire.Errorf(wire.Invalid, "the manifest of %s has version %d, and this mrnode reads %d", dir, manifest.Version, wire.ManifestVersion).
			Fix("Use the mrnode that wrote it.")
	}
	return concatenate(w, manifest, func(part wire.Part, w io.Writer) error {
		file, err := os.Open(filepath.Join(dir, part.Name))
		if err != nil {
			return err
		}
		defer file.Close()
		_, err = io.Copy(w, file)
		return err
	})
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

// asText passes what write writes of a part on to w, decompressed and decoded.
func asText(w io.Writer, part wire.Part, write func(io.Writer) error) error {
	if filepath.Ext(part.Name) == "" {
		return write(w)
	}
	return pipe(write, func(content io.Reader) error { return format.CopyAsText(w, part.Name, content) })
}

func concatenate(w io.Writer, manifest wire.Manifest, write partWriter) error {
	for i, part := range manifest.Parts {
		sum, text := xxh3.New(), w
		if i > 0 && strings.Contains(part.Name, ".csv") {
			text = &headless{Writer: w}
		}
		if err := asText(text, part, func(w io.Writer) error { return write(part, io.MultiWriter(w, sum)) }); err != nil {
			return err
		}
		if got := files.Checksum(sum.Sum64()); got != part.XXH3 {
			return wire.Errorf(wire.Internal, "%s of job %v is damaged: its checksum is %s, not %s", part.Name, manifest.Job, got, part.XXH3).
				Fix("Throw away what was written, and run the job again.")
		}
	}
	return nil
}

// headless drops the header of a CSV part, which would pass for a row after another part.
type headless struct {
	io.Writer
	quoted, passed bool
}

func (h *headless) Write(p []byte) (int, error) {
	skipped := 0
	for ; !h.passed && skipped < len(p); skipped++ {
		h.quoted = h.quoted != (p[skipped] == '"')
		h.passed = p[skipped] == '\n' && !h.quoted
	}
	n, err := h.Writer.Write(p[skipped:])
	return skipped + n, err
}
