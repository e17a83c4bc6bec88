package client

import (
	"context"
	"crypto/rand"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mrnode/mr/files"
	"mrnode/mr/wire"
	"mrnode/mr/wire/blob"
	"mrnode/mr/wire/rpc"
)

// Put stores the files that patterns name, by the rules for a job's inputs, as a new dataset. It becomes visible
// only once every chunk has all its copies. Files are named from the deepest directory that holds all that was named.
func (c *Client) Put(ctx context.Context, name string, patterns []string, progress Progress) (wire.Contents, error) {
	sieve := files.NewSieve(wire.Settings{})
	sources, names, err := listForPut(patterns, sieve)
	if err != nil {
		return wire.Contents{}, err
	}
	if n := sieve.Hidden(); n > 0 {
		c.notice(fmt.Sprintf("names that begin with _ or . are left out, %d here; patterns such as 'DIR/**/.*' and 'DIR/**/_*' take them in", n))
	}
	return c.put(ctx, name, func(ctx context.Context, owner wire.Owner) (wire.Pack, error) {
		pack, err := c.pack(ctx, owner, sources, progress)
		for i := range pack.Files {
			pack.Files[i].Name = names[i]
		}
		return pack, err
	})
}

// put makes a dataset of what upload sends.
func (c *Client) put(ctx context.Context, name string, upload func(context.Context, wire.Owner) (wire.Pack, error)) (wire.Contents, error) {
	id, err := call(ctx, c, rpc.BeginPut, rpc.PutRequest{Name: name, Key: rand.Text()})
	if err != nil {
		return wire.Contents{}, err
	}
	var contents wire.Contents
	err = c.whileLeased(ctx, id, func(ctx context.Context) error {
		pack, err := upload(ctx, blob.DatasetOwner(id))
		if err != nil {
			return err
		}
		if contents, err = blob.SaveIndex(ctx, chunks{c}, id, blob.Index{Packs: []wire.Pack{pack}}); err != nil {
			return err
		}
		_, err = call(ctx, c, rpc.FinishPut, rpc.PutResult{ID: id, Contents: contents})
		return err
	})
	if err != nil {
		c.abandon(ctx, id)
	}
	return contents, err
}

// listForPut gives each file once, in the order of the names that they will have.
func listForPut(patterns []string, sieve *files.Sieve) (sources []wire.PackedFile, names []string, err error) {
	here, err := os.Getwd()
	if err != nil {
		return nil, nil, err
	}
	absolute := func(path string) string {
		if filepath.IsAbs(path) {
			return filepath.Clean(path)
		}
		return filepath.Join(here, path)
	}
	var root string
	include := func(dir string) {
		if root == "" {
			root = dir
		}
		for !wire.Within(dir, root) {
			root = filepath.Dir(root)
		}
	}
	byPath := map[string]wire.PackedFile{}
	for _, pattern := range patterns {
		listed, err := files.List(pattern, sieve)
		if err != nil {
			return nil, nil, err
		}
		if len(listed) == 0 {
			return nil, nil, wire.Errorf(wire.NotFound, "there are no files in %q", pattern).Fix("Names that begin with _ or . count only if you name them.")
		}
		if info, err := os.Stat(pattern); err == nil && info.IsDir() {
			include(absolute(pattern))
		}
		for _, file := range listed {
			path := absolute(file.Path)
			include(filepath.Dir(path))
			byPath[path] = wire.PackedFile{Name: file.Path, Size: file.Size}
		}
	}
	for _, path := range slices.Sorted(maps.Keys(byPath)) {
		sources, names = append(sources, byPath[path]), append(names, strings.TrimPrefix(path[len(root):], "/"))
	}
	return sources, names, nil
}

// Copies gives how many copies of data the cluster can keep at present: [wire.Copies], unless it has fewer nodes with room.
func (c *Client) Copies(ctx context.Context) (int, error) {
	return call(ctx, c, blob.Copies, rpc.None{})
}

// Datasets lists the datasets, by name.
func (c *Client) Datasets(ctx context.Context) ([]wire.Dataset, error) {
	return call(ctx, c, rpc.Datasets, rpc.None{})
}

// RemoveDataset frees a dataset's name. Jobs that were submitted before can still read it.
func (c *Client) RemoveDataset(ctx context.Context, name string) error {
	dataset, err := call(ctx, c, rpc.FindDataset, name)
	if err == nil {
		_, err = call(ctx, c, rpc.RemoveDataset, dataset.ID)
	}
	return err
}

// DatasetFiles lists a dataset's files, with the manifest of the job that made it, if one did.
func (c *Client) DatasetFiles(ctx context.Context, name string) (list []wire.PackedFile, err error) {
	_, index, err := c.open(ctx, name)
	for _, pack := range index.WithManifest() {
		list = append(list, pack.Files...)
	}
	return list, err
}

// Get copies a dataset to the new directory dir, all or nothing.
func (c *Client) Get(ctx context.Context, name, dir string, progress Progress) error {
	if err := files.CheckOutput(dir); err != nil {
		return err
	}
	dataset, index, err := c.open(ctx, name)
	if err != nil {
		return err
	}
	meter := &meter{total: dataset.Bytes + int64(len(index.Manifest)), progress: progress}
	return files.MakeTree(dir, func(add files.AddFile) error {
		return c.unpack(ctx, dataset, index.WithManifest(), func(name string, content io.Reader) error {
			return add(name, io.TeeReader(content, meter))
		})
	})
}

func (c *Client) open(ctx context.Context, name string) (wire.Dataset, blob.Index, error) {
	dataset, err := call(ctx, c, rpc.FindDataset, name)
	if err != nil {
		return dataset, blob.Index{}, err
	}
	index, err := blob.LoadIndex(ctx, chunks{c}, dataset)
	return dataset, index, c.explainLoss(ctx, dataset, err)
}

func (c *Client) unpack(ctx context.Context, dataset wire.Dataset, packs []wire.Pack, visit Visit) error {
	for _, pack := range packs {
		err := blob.Unpack(ctx, chunks{c}, blob.DatasetOwner(dataset.ID), pack, func(f wire.PackedFile, content io.Reader) error {
			return visit(f.Name, content)
		})
		if err != nil {
			return c.explainLoss(ctx, dataset, err)
		}
	}
	return nil
}

// explainLoss tells a dataset that was removed while it was read from one that has lost chunks.
func (c *Client) explainLoss(ctx context.Context, dataset wire.Dataset, err error) error {
	if !wire.HasCode(err, wire.NotFound) {
		return err
	}
	if now, findErr := call(ctx, c, rpc.FindDataset, dataset.Name); wire.HasCode(findErr, wire.NotFound) || findErr == nil && now.ID != dataset.ID {
		return wire.Errorf(wire.NotFound, "mr:%s was removed while it was being read", dataset.Name)
	}
	return fmt.Errorf("cannot read all of mr:%s: %w", dataset.Name, err)
}
