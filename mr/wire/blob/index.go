package blob

import (
	"context"
	"path"
	"path/filepath"
	"slices"

	"mrnode/mr/wire"
)

const indexVersion = 1

// Index lists a dataset's files. A put makes one pack, and a job one for each part.
type Index struct {
	Version  int         `msgpack:"version"`
	Packs    []wire.Pack `msgpack:"packs"`
	Extras   []wire.Pack `msgpack:"extras,omitempty"`   // a job's side outputs and logs, which readers of its data pass over
	Manifest []byte      `msgpack:"manifest,omitempty"` // a job's [wire.ManifestName], which is not data
}

// DatasetOwner gives the owner of the chunks of the dataset with that ID.
func DatasetOwner(id wire.JobID) wire.Owner { return wire.Owner{Job: id, Purpose: wire.ForOutput} }

// WithManifest gives the packs and the extras, and one more pack for the manifest if there is one.
func (x Index) WithManifest() []wire.Pack {
	all, size := slices.Concat(x.Packs, x.Extras), int64(len(x.Manifest))
	if size == 0 {
		return all
	}
	return append(all, wire.Pack{
		Data: wire.Blob{Size: size, Inline: x.Manifest}, Files: []wire.PackedFile{{Name: wire.ManifestName, Size: size}},
	})
}

// SaveIndex stores the index of the dataset with that ID, and sums up its data.
func SaveIndex(ctx context.Context, store Store, id wire.JobID, index Index) (contents wire.Contents, err error) {
	index.Version = indexVersion
	for _, pack := range index.Packs {
		contents.Files += len(pack.Files)
		contents.Bytes += pack.Data.Size
	}
	contents.Index, err = WriteBytes(ctx, store, DatasetOwner(id), wire.Marshal(index))
	return contents, err
}

// LoadIndex gives a dataset's index. Its packs add up, and its names are relative paths that lead only downward.
func LoadIndex(ctx context.Context, store Store, dataset wire.Dataset) (Index, error) {
	index, err := Load[Index](ctx, store, DatasetOwner(dataset.ID), dataset.Index)
	if err != nil {
		return Index{}, err
	}
	if index.Version != indexVersion {
		return Index{}, wire.Errorf(wire.Invalid, "the index of mr:%s has format %d, and this mrnode reads only format %d", dataset.Name, index.Version, indexVersion).
			Fix("Use the release of mrnode that wrote it.")
	}
	for _, pack := range slices.Concat(index.Packs, index.Extras) {
		if err := CheckPack(pack); err != nil {
			return Index{}, err
		}
		for _, f := range pack.Files {
			if !filepath.IsLocal(f.Name) || path.Clean(f.Name) != f.Name || f.Name == "." {
				return Index{}, wire.Errorf(wire.Invalid, "the index of mr:%s has %q, which cannot name a file within it", dataset.Name, f.Name)
			}
		}
	}
	return index, nil
}

// CheckPack refuses a pack whose files do not fill its data exactly.
func CheckPack(pack wire.Pack) error {
	rest := pack.Data.Size
	for _, f := range pack.Files {
		if f.Size < 0 || f.Size > rest {
			return wire.Errorf(wire.Invalid, "%q is listed with %d bytes, but only %d are stored for it", f.Name, f.Size, rest)
		}
		rest -= f.Size
	}
	if rest != 0 {
		return wire.Errorf(wire.Invalid, "%d stored bytes belong to no listed file", rest)
	}
	return checkLength(pack.Data)
}
