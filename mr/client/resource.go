package client

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	"mrnode/mr/files"
	"mrnode/mr/wire"
	"mrnode/mr/wire/blob"
)

// resource is a file on this machine that is to appear in each attempt's directory.
type resource struct {
	source     wire.PackedFile
	executable bool
}

// CheckResources reports why some files cannot be a job's [Job.Files].
func CheckResources(paths []string) error {
	_, err := listResources(paths)
	return err
}

func listResources(paths []string) ([]resource, error) {
	var resources []resource
	var total int64
	taken := map[string]string{}
	for _, path := range paths {
		info, err := statReadable(path)
		if err != nil {
			return nil, err
		}
		name := filepath.Base(path)
		if other, ok := taken[name]; ok {
			return nil, wire.Errorf(wire.Invalid, "the files %q and %q would both be %q in a task's directory", other, path, name).Fix("Rename one, or leave it out.")
		}
		taken[name], total = path, total+info.Size()
		resources = append(resources, resource{wire.PackedFile{Name: path, Size: info.Size()}, info.Mode()&0o111 != 0})
	}
	if len(resources) > wire.MaxResources || total > wire.MaxResourceBytes {
		return nil, wire.Errorf(wire.Invalid, "a job may have %d files of %d GiB in all for its tasks, and this one has %d of %d MiB",
			wire.MaxResources, wire.MaxResourceBytes>>30, len(resources), total>>20).Fix("Make the large ones inputs, or put them on the nodes.")
	}
	return resources, nil
}

func statReadable(path string) (os.FileInfo, error) {
	file, err := files.OS{}.Open(path)
	if err != nil {
		return nil, wire.Errorf(wire.Invalid, "cannot read the file %q for the tasks: %v", path, errors.Unwrap(err)).Fix("Check the path.")
	}
	defer file.Close()
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() {
		return nil, wire.Errorf(wire.Invalid, "%q is not a regular file, so it cannot be given to the tasks", path).Fix("Name each file by itself.")
	}
	return info, err
}

func (c *Client) sendResources(ctx context.Context, owner wire.Owner, resources []resource) ([]wire.Resource, error) {
	var sent []wire.Resource
	for _, r := range resources {
		content := newInputReader([]wire.PackedFile{r.source}, nil)
		data, err := blob.Write(ctx, reusing{chunks{c}}, owner, content)
		content.close()
		if err != nil {
			return nil, err
		}
		sent = append(sent, wire.Resource{Name: filepath.Base(r.source.Name), Executable: r.executable, Data: data})
	}
	return sent, nil
}
