package client

import (
	"archive/tar"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"

	"mrnode/mr/wire"
)

// tree is a directory that is sent to tasks as a tar archive. Links are followed, since
// what they point to may not exist on a node.
type tree struct {
	root    string
	entries []tar.Header // sorted, so that an unchanged directory makes the chunks that the cluster has
	size    int64        // of the archive, roughly
}

func listTree(root string, info fs.FileInfo) (*tree, error) {
	t := &tree{root: root}
	return t, t.add(".", []fs.FileInfo{info})
}

// add lists what is under dir. The directories down to it are known so as to notice a loop of links.
func (t *tree) add(dir string, above []fs.FileInfo) error {
	entries, err := os.ReadDir(t.path(dir))
	if err != nil {
		return unreadableResource(t.path(dir), err)
	}
	for _, entry := range entries {
		if t.size > wire.MaxResourceBytes {
			return wire.Errorf(wire.Invalid, "the directory %q holds more than the %d GiB that a job may give its tasks", t.root, wire.MaxResourceBytes>>30).
				Fix("Name only what the tasks need.")
		}
		name := path.Join(dir, entry.Name())
		info, err := statReadable(t.path(name))
		if err != nil {
			return err
		}
		header := tar.Header{Typeflag: tar.TypeReg, Name: name, Size: info.Size(), Mode: int64(info.Mode().Perm()), ModTime: info.ModTime()}
		if info.IsDir() {
			header.Typeflag, header.Name, header.Size = tar.TypeDir, name+"/", 0
		}
		const overhead = 1024 // a header, and padding
		t.entries, t.size = append(t.entries, header), t.size+header.Size+overhead
		if !info.IsDir() {
			continue
		}
		if slices.ContainsFunc(above, func(dir fs.FileInfo) bool { return os.SameFile(dir, info) }) {
			return wire.Errorf(wire.Invalid, "%q is a link to a directory that contains it", t.path(name)).Fix("Remove the link, or send an archive.")
		}
		if err := t.add(name, append(above, info)); err != nil {
			return err
		}
	}
	return nil
}

// path leaves the root as the user wrote it: cleaning "link/.." would change where it leads.
func (t *tree) path(name string) string { return t.root + "/" + name }

func (t *tree) writeTar(w io.Writer) error {
	archive := tar.NewWriter(w)
	for _, header := range t.entries {
		if err := archive.WriteHeader(&header); err != nil {
			return err
		}
		if err := copyFile(archive, t.path(header.Name), header.Size); err != nil {
			return err
		}
	}
	return archive.Close()
}
