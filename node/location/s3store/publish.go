package s3store

import (
	"cmp"
	"context"
	"io"
	"strings"

	"github.com/minio/minio-go/v7"
	"golang.org/x/sync/errgroup"

	"mrnode/mr/files"
	"mrnode/mr/wire"
)

// keysInFlight is how many parts are completed, or markers removed, at once.
const keysInFlight = 16

// Publish makes the parts that m lists visible, then m as their manifest, and removes whatever else was staged.
//
// It may be repeated, run on two nodes at once, or resumed after a crash: each object is written only
// if its key is free, and whoever fails to write one looks whether another has.
func (o Output) Publish(ctx context.Context, m wire.Manifest, source Source) error {
	p, err := o.open()
	if err != nil {
		return err
	}
	m.Version, m.Cluster, m.Job = wire.ManifestVersion, o.Cluster, o.Job
	if err := p.publish(ctx, m, source); err != nil {
		if published, lookErr := p.wrote(ctx, wire.ManifestName, p.job); !published {
			return cmp.Or(lookErr, err)
		}
	}
	completed := make(map[string]bool, len(m.Parts))
	for _, part := range m.Parts {
		completed[p.partMarker(part)] = true
	}
	_ = p.sweep(ctx, completed) // the output is whole, and a hidden leftover is no reason to fail its job
	return nil
}

func (p prefix) publish(ctx context.Context, m wire.Manifest, source Source) error {
	// A store may ignore the condition on a write, so what is there is looked at first.
	visible := make(map[string]bool, len(m.Parts))
	for _, part := range m.Parts {
		visible[part.Name] = false
	}
	err := p.contents(ctx, func(name string) error {
		if _, wanted := visible[name]; !wanted {
			return p.exists(name)
		}
		visible[name] = true
		return nil
	})
	if err != nil {
		return err
	}
	if err := p.checkOpen(ctx); err != nil {
		return err
	}
	var present, missing []wire.Part
	for _, part := range m.Parts {
		if visible[part.Name] {
			present = append(present, part)
		} else {
			missing = append(missing, part)
		}
	}
	if err := inParallel(ctx, present, func(ctx context.Context, part wire.Part) error {
		return p.unlessWritten(ctx, part, p.exists(part.Name))
	}); err != nil {
		return err
	}
	// One part goes alone, so that of two jobs with the same output one stops before it has shown any.
	first := min(1, len(missing))
	for _, parts := range [][]wire.Part{missing[:first], missing[first:]} {
		if err := inParallel(ctx, parts, func(ctx context.Context, part wire.Part) error {
			if part.Chunked {
				return p.unlessWritten(ctx, part, p.copy(ctx, part, source))
			}
			return p.unlessWritten(ctx, part, p.complete(ctx, part))
		}); err != nil {
			return err
		}
	}
	// If the job was given up meanwhile, its parts are being removed.
	if err := p.checkOpen(ctx); err != nil {
		return err
	}
	options := ifFree(p.job)
	options.ContentType = "application/json"
	return p.explainWrite(p.put(ctx, p.dir+wire.ManifestName, files.EncodeManifest(m), options), wire.ManifestName)
}

// unlessWritten returns err, unless the part is in place after all: a reply was lost, or another publisher was quicker.
func (p prefix) unlessWritten(ctx context.Context, part wire.Part, err error) error {
	if err == nil {
		return nil
	}
	if written, lookErr := p.wrote(ctx, part.Name, p.writer(part)); !written {
		return cmp.Or(lookErr, err)
	}
	return nil
}

func (p prefix) wrote(ctx context.Context, name, writer string) (bool, error) {
	object, err := p.stat(ctx, p.dir+name)
	return object != nil && object.UserMetadata[writerKey] == writer, err
}

// complete makes a part visible. It asks the store for the pieces, so that the log need not hold thousands of ETags.
func (p prefix) complete(ctx context.Context, part wire.Part) error {
	key := p.dir + part.Name
	if part.Size == 0 {
		return p.explainWrite(p.put(ctx, key, nil, ifFree(p.writer(part))), part.Name)
	}
	var pieces []minio.CompletePart
	var size int64
	for after, more := 0, true; more; {
		page, err := p.client.ListObjectParts(ctx, p.name, key, part.Upload, after, 1000)
		if err != nil {
			return p.explainWrite(err, part.Name)
		}
		for _, piece := range page.ObjectParts {
			// Some stores list a piece again for each time that it was sent.
			if piece.PartNumber == len(pieces)+1 {
				pieces = append(pieces, minio.CompletePart{PartNumber: piece.PartNumber, ETag: piece.ETag})
				size += piece.Size
			}
		}
		after, more = page.NextPartNumberMarker, page.IsTruncated && page.NextPartNumberMarker > after
	}
	if size != part.Size {
		return p.lost("the upload of " + part.Name)
	}
	var options minio.PutObjectOptions
	options.SetMatchETagExcept("*")
	_, err := p.client.CompleteMultipartUpload(ctx, p.name, key, part.Upload, pieces, options)
	return p.explainWrite(err, part.Name)
}

func ifFree(writer string) minio.PutObjectOptions {
	options := minio.PutObjectOptions{UserMetadata: map[string]string{writerKey: writer}}
	options.SetMatchETagExcept("*")
	return options
}

func (p prefix) explainWrite(err error, name string) error {
	switch {
	case hasCode(err, minio.PreconditionFailed):
		return p.exists(name)
	case hasCode(err, minio.NoSuchUpload):
		return p.lost("the upload of " + name)
	}
	return p.explain(err, "write", p.dir+name)
}

// Discard removes the job's uploads and markers, and any parts that a publication which failed has shown.
// It touches nothing of another job's, and no output that is whole.
func (o Output) Discard(ctx context.Context) error {
	p, err := o.open()
	if err != nil {
		return err
	}
	if err := p.sweep(ctx, nil); err != nil {
		return err
	}
	if published, err := p.wrote(ctx, wire.ManifestName, p.job); published || err != nil {
		return err
	}
	parts, err := p.keys(ctx, p.dir+"part-")
	if err != nil {
		return err
	}
	extras, err := p.keys(ctx, p.dir+"_")
	if err != nil {
		return err
	}
	return inParallel(ctx, append(parts, extras...), func(ctx context.Context, key string) error {
		object, err := p.stat(ctx, key)
		if object == nil || !strings.HasPrefix(object.UserMetadata[writerKey], p.job+".") {
			return err
		}
		return p.remove(ctx, key)
	})
}

// sweep closes the job to new parts, and removes its markers. It aborts their uploads, unless they were completed.
func (p prefix) sweep(ctx context.Context, completed map[string]bool) error {
	if err := p.remove(ctx, p.jobMarker()); err != nil {
		return err
	}
	markers, err := p.keys(ctx, p.markers())
	if err != nil {
		return err
	}
	return inParallel(ctx, markers, func(ctx context.Context, marker string) error {
		_, name, isPart := strings.Cut(strings.TrimPrefix(marker, p.markers()), "_")
		if !isPart || completed[marker] {
			return p.remove(ctx, marker)
		}
		body, _, _, err := p.client.GetObject(ctx, p.name, marker, minio.GetObjectOptions{})
		if hasCode(err, minio.NoSuchKey) {
			return nil
		} else if err != nil {
			return p.explain(err, "read", marker)
		}
		defer body.Close()
		id, err := io.ReadAll(body)
		if err != nil {
			return p.explain(err, "read", marker)
		}
		return p.abort(ctx, p.dir+name, string(id), marker)
	})
}

func (p prefix) abort(ctx context.Context, key, id, marker string) error {
	// The library takes a 404 with no body for a missing key.
	if err := p.client.AbortMultipartUpload(ctx, p.name, key, id); err != nil && !hasCode(err, minio.NoSuchUpload, minio.NoSuchKey) {
		return p.explain(err, "abort the upload of", key)
	}
	return p.remove(ctx, marker)
}

func (b bucket) remove(ctx context.Context, key string) error {
	if err := b.client.RemoveObject(ctx, b.name, key, minio.RemoveObjectOptions{}); !hasCode(err, minio.NoSuchKey) {
		return b.explain(err, "remove", key)
	}
	return nil
}

func (b bucket) keys(ctx context.Context, prefix string) (keys []string, err error) {
	err = b.entries(ctx, prefix, true, func(entry minio.ObjectInfo) error {
		keys = append(keys, entry.Key)
		return nil
	})
	return keys, err
}

func inParallel[T any](ctx context.Context, items []T, do func(context.Context, T) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(keysInFlight)
	for _, item := range items {
		group.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			return do(ctx, item)
		})
	}
	return group.Wait()
}
