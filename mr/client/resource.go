package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mrnode/mr/files"
	"mrnode/mr/wire"
	"mrnode/mr/wire/blob"
)

// File is something on this machine that is to appear in the directory of each of a job's tasks.
type File struct {
	Path       string // a file, or a directory, which is sent whole
	Name       string // in the task's directory; by default the last element of Path
	Executable bool   // even if it is not so here
	Archive    bool   // it is a zip or tar file, perhaps compressed, and appears unpacked as a directory
}

// ParseFiles reads PATH or PATH#NAME for each of some files and archives. A path that exists is never cut at a #.
func ParseFiles(plain, archives []string) (list []File) {
	for i, text := range slices.Concat(plain, archives) {
		file := parseFile(text)
		file.Archive = i >= len(plain)
		list = append(list, file)
	}
	return list
}

func parseFile(text string) File {
	cut := strings.LastIndexByte(text, '#')
	if _, err := os.Lstat(text); err == nil || cut < 0 || cut == len(text)-1 {
		return File{Path: text}
	}
	return File{Path: text[:cut], Name: text[cut+1:]}
}

// resource is a [File] that has been looked at.
type resource struct {
	wire.Resource // without its data
	size          int64
	write         func(io.Writer) error
}

// CheckFiles reports why some files cannot be a job's [Job.Files].
func CheckFiles(list []File) error {
	_, err := listResources(list)
	return err
}

// HashFiles writes all that tasks would see of some files to a hash.
func HashFiles(hash io.Writer, list []File) error {
	resources, err := listResources(list)
	if err != nil {
		return err
	}
	for _, r := range resources {
		fmt.Fprintf(hash, "%q %t %t %d\n", r.Name, r.Executable, r.Archive, r.size)
		if err := r.write(hash); err != nil {
			return err
		}
	}
	return nil
}

func listResources(list []File) ([]resource, error) {
	var resources []resource
	var total int64
	taken := map[string]string{}
	for _, file := range list {
		r, err := file.resource()
		if err != nil {
			return nil, err
		}
		if other, ok := taken[r.Name]; ok {
			return nil, wire.Errorf(wire.Invalid, "the files %q and %q would both be %q in a task's directory", other, file.Path, r.Name).
				Fix("Give one another name, as PATH#NAME, or leave it out.")
		}
		taken[r.Name], total = file.Path, total+r.size
		resources = append(resources, r)
	}
	if len(resources) > wire.MaxResources || total > wire.MaxResourceBytes {
		return nil, wire.Errorf(wire.Invalid, "a job may have %d files of %d GiB in all for its tasks, and this one has %d of %d MiB",
			wire.MaxResources, wire.MaxResourceBytes>>30, len(resources), total>>20).Fix("Make the large ones inputs, or put them on the nodes.")
	}
	return resources, nil
}

func (f File) resource() (resource, error) {
	info, err := statReadable(f.Path)
	if err != nil {
		return resource{}, err
	}
	absolute, err := filepath.Abs(f.Path) // so that "." has a name
	if err != nil {
		return resource{}, err
	}
	name := cmp.Or(f.Name, filepath.Base(absolute))
	if err := wire.CheckResourceName(name); err != nil {
		return resource{}, wire.AsError(err).Fix("Give a name without slashes, as PATH#NAME.")
	}
	if info.IsDir() {
		tree, err := listTree(f.Path, info)
		return resource{wire.Resource{Name: name, Executable: f.Executable, Archive: true}, tree.size, tree.writeTar}, err
	}
	executable := f.Executable || !f.Archive && info.Mode()&0o111 != 0
	write := func(w io.Writer) error { return copyFile(w, f.Path, info.Size()) }
	return resource{wire.Resource{Name: name, Executable: executable, Archive: f.Archive}, info.Size(), write}, nil
}

// statReadable describes a regular file or a directory, and refuses anything else.
func statReadable(path string) (os.FileInfo, error) {
	file, err := files.OS{}.Open(path)
	if err != nil {
		return nil, unreadableResource(path, err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err == nil && !info.Mode().IsRegular() && !info.IsDir() {
		return nil, wire.Errorf(wire.Invalid, "%q is not a regular file or a directory, so it cannot be given to the tasks", path).Fix("Save it to a file, or leave it out.")
	}
	return info, err
}

func unreadableResource(path string, err error) error {
	return wire.Errorf(wire.Invalid, "cannot read the file %q for the tasks: %v", path, cmp.Or(errors.Unwrap(err), err)).Fix("Check the path.")
}

// copyFile writes a file at the size that it was listed with.
func copyFile(w io.Writer, path string, size int64) error {
	content := newInputReader([]wire.PackedFile{{Name: path, Size: size}}, nil)
	defer content.close()
	_, err := io.Copy(w, content)
	return err
}

func (c *Client) sendResources(ctx context.Context, owner wire.Owner, resources []resource) ([]wire.Resource, error) {
	var sent []wire.Resource
	for _, r := range resources {
		err := pipe(r.write, func(content io.Reader) (err error) {
			r.Data, err = blob.Write(ctx, reusing{chunks{c}}, owner, content)
			return err
		})
		if err != nil {
			return nil, err
		}
		sent = append(sent, r.Resource)
	}
	return sent, nil
}

// pipe gives read what write writes, and then write's error. It returns once both have.
func pipe(write func(io.Writer) error, read func(io.Reader) error) error {
	r, w := io.Pipe()
	written := make(chan struct{})
	go func() {
		defer close(written)
		w.CloseWithError(write(w))
	}()
	err := read(r)
	r.Close()
	<-written
	return err
}
