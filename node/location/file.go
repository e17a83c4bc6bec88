package location

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/zeebo/xxh3"

	"mrnode/mr/files"
	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
)

const (
	// endSize is how much of each end of a file tells it from a replacement. Inode numbers cannot:
	// they are reused, and differ between the nodes that mount one file system.
	endSize = 4 << 10
	// checkedFiles bounds the files of one input that are opened at submission. The plan opens them all.
	checkedFiles = 1000
)

// fileInput is files that are read where they lie.
type fileInput struct {
	index   int
	pattern string
	tree    files.Tree

	open  *os.File
	fixed File // what open should be
}

func checkInput(tree files.Tree, pattern string) error {
	enough, seen := errors.New("enough files checked"), 0
	err := files.Walk(tree, pattern, func(files.File, *os.File) error {
		if seen++; seen == checkedFiles {
			return enough
		}
		return nil
	})
	if errors.Is(err, enough) {
		return nil
	}
	return err
}

func (in *fileInput) List(ctx context.Context, pulse func()) ([]File, error) {
	var list []File
	err := files.Walk(in.tree, in.pattern, func(f files.File, file *os.File) error {
		pulse()
		ends, err := hashEnds(file, f.Size)
		if err != nil {
			return files.Unreadable(f.Path, err)
		}
		list = append(list, File{Input: in.index, Name: f.Path, Size: f.Size, Ends: ends})
		return ctx.Err()
	})
	return list, err
}

func (in *fileInput) Open(_ context.Context, f File, _ int64) (*os.File, taskwire.Extent, error) {
	whole := taskwire.Extent{Length: f.Size}
	if in.open != nil && in.fixed == f {
		return in.open, whole, nil
	}
	if err := in.Close(); err != nil {
		return nil, whole, err
	}
	file, err := in.tree.Open(f.Name)
	if err != nil {
		return nil, whole, files.Unreadable(f.Name, err)
	}
	if err := verify(file, f); err != nil {
		file.Close()
		return nil, whole, err
	}
	in.open, in.fixed = file, f
	return file, whole, nil
}

// Close looks at the file again, so that old and new content are never mixed in one attempt.
func (in *fileInput) Close() error {
	if in.open == nil {
		return nil
	}
	file := in.open
	in.open = nil
	defer file.Close()
	return verify(file, in.fixed)
}

// verify checks that file still begins with the bytes that the plan saw. It may have grown.
func verify(file *os.File, f File) error {
	changed := func(how string) error {
		return wire.Errorf(wire.Conflict, "input %q was %s after the job was planned", f.Name, how).
			Fix("Run the job again, on files that are at most appended to while it runs.")
	}
	if info, err := file.Stat(); err == nil && !info.Mode().IsRegular() {
		return changed("replaced")
	}
	switch ends, err := hashEnds(file, f.Size); {
	case errors.Is(err, io.EOF):
		return changed("truncated or replaced")
	case err != nil:
		return files.Unreadable(f.Name, err)
	case ends != f.Ends:
		return changed("rewritten or replaced")
	}
	return nil
}

// hashEnds hashes both ends of a file's first size bytes. It fails with [io.EOF] if there are fewer.
func hashEnds(file *os.File, size int64) (uint64, error) {
	var buffer [2 * endSize]byte
	ends := buffer[:min(size, 2*endSize)]
	head, tail := ends[:len(ends)/2], ends[len(ends)/2:]
	if _, err := file.ReadAt(head, 0); err != nil {
		return 0, err
	}
	_, err := file.ReadAt(tail, size-int64(len(tail)))
	return xxh3.Hash(ends), err
}

// fileOutput is a directory that the nodes write themselves.
type fileOutput struct{ dir files.Output }

func (o fileOutput) Stage(context.Context) error { return o.dir.Stage() }

func (o fileOutput) Discard(context.Context) error { return o.dir.Discard() }

func (o fileOutput) Publish(_ context.Context, m wire.Manifest) error {
	return o.dir.Publish(m, func(part wire.Part) string { return part.Attempt.String() })
}

func (o fileOutput) Create(_ context.Context, name string, attempt wire.AttemptID) (PartWriter, error) {
	staged, err := o.dir.CreatePart(name, attempt.String())
	return filePart{staged}, err
}

type filePart struct{ staged *files.StagedPart }

func (p filePart) File() *os.File { return p.staged.File }

func (p filePart) Commit(context.Context, *wire.Part) error { return p.staged.Commit() }

func (p filePart) Abort() { p.staged.Abort() }
