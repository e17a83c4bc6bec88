package location

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"time"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"mrnode/mr/files"
	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
)

const (
	// endSize is how much of each end of a file tells it from a replacement. Inode numbers alone cannot:
	// they are reused, and differ between the nodes that mount one file system.
	endSize = 4 << 10
	// checkedFiles bounds the files of one input that are opened at submission. The plan opens them all.
	checkedFiles = 1000

	// Files are listed in batches, several at once, which also hides the latency of a network file system.
	listBatch = 256
	listers   = 8
)

// fileInput is files that are read where they lie.
type fileInput struct {
	index   int
	pattern string
	sieve   *files.Sieve // may be nil
	tree    files.Tree
	opener  opener

	own     bool // they are this node's own
	node    string
	renamed map[uint64]string // by inode: where files were when one was last looked for

	format      Format // may be nil
	recordLimit int64
	askWriters  func(fd int) writers
	blindWatch  time.Duration
	unended     wire.Unended

	open  *os.File
	fixed File // what open should be
}

func checkInput(tree files.Tree, pattern string, sieve *files.Sieve) error {
	enough, seen := errors.New("enough files checked"), 0
	err := files.Walk(tree, pattern, sieve, func(files.File, *os.File) error {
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

// fixed is a file as a listing found it.
type fixed struct {
	File
	identity identity
	ragged   bool // it does not end in a newline
	vanished bool
}

func plain(found []fixed) []File {
	list := make([]File, len(found))
	for i, f := range found {
		list[i] = f.File
	}
	return list
}

func (in *fileInput) List(ctx context.Context, pulse func()) ([]File, error) {
	defer in.opener.close()
	if in.own {
		list, err := in.listOwn(ctx, pulse)
		return list, in.onNode(err)
	}
	paths, err := files.Paths(in.tree, in.pattern, in.sieve)
	if err != nil {
		return nil, err
	}
	found, err := in.fixAll(ctx, paths, pulse)
	return plain(found), err
}

func (in *fileInput) fixAll(ctx context.Context, paths []string, pulse func()) ([]fixed, error) {
	found := make([]fixed, len(paths))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(listers)
	for first := 0; first < len(paths); first += listBatch {
		group.Go(func() (err error) {
			o := opener{tree: in.tree}
			defer o.close()
			for i := first; i < min(first+listBatch, len(paths)) && err == nil; i++ {
				if err = ctx.Err(); err == nil {
					found[i], err = in.fix(&o, paths[i])
				}
				pulse()
			}
			return err
		})
	}
	return found, group.Wait()
}

func (in *fileInput) fix(o *opener, path string) (fixed, error) {
	f := fixed{File: File{Feed: in.index, Name: path}}
	h, err := o.open(path)
	if f.vanished = in.own && files.IsAbsent(err); f.vanished {
		return f, nil
	} else if err != nil {
		return f, in.unreadable(path, err)
	}
	defer h.close()
	if !h.regular() {
		return f, files.NotRegular(path)
	}
	f.Size, f.identity, f.Modified = h.stat.Size, identify(&h.stat), h.stat.Mtim.Nano()
	if in.own {
		f.Inode = f.identity.inode
	}
	if f.Ends, f.ragged, err = hashEnds(h, f.Size); err != nil {
		return f, in.unreadable(path, err)
	}
	return f, nil
}

func (in *fileInput) Open(_ context.Context, f File, _ int64) (*os.File, taskwire.Extent, error) {
	whole := taskwire.Extent{Length: f.Size}
	if in.open != nil && in.fixed == f {
		return in.open, whole, nil
	}
	if err := in.release(); err != nil {
		return nil, whole, err
	}
	h, err := in.locateRegular(f)
	if err != nil {
		return nil, whole, err
	}
	if err := cmp.Or(in.verify(h, f), in.checkUnedited(h.fd, f)); err != nil {
		h.close()
		return nil, whole, err
	}
	in.open, in.fixed = os.NewFile(uintptr(h.fd), f.Name), f
	return in.open, whole, nil
}

// readWhole checks the very bytes that it gives, so it need not read the file twice.
func (in *fileInput) readWhole(f File, content []byte) error {
	h, err := in.locateRegular(f)
	if err != nil {
		return err
	}
	defer h.close()
	if _, err := h.ReadAt(content, 0); err != nil {
		return in.misread(f, err)
	}
	return cmp.Or(in.verify(bytes.NewReader(content), f), in.checkUnedited(h.fd, f))
}

func (in *fileInput) locateRegular(f File) (*handle, error) {
	h, err := in.locate(f)
	if err == nil && !h.regular() {
		h.close()
		return nil, in.changed(f, "replaced")
	}
	return h, err
}

func (in *fileInput) Close() error {
	in.opener.close()
	return in.release()
}

// release looks at the open file again before it closes it, so that old and new content are never mixed in one attempt.
func (in *fileInput) release() error {
	if in.open == nil {
		return nil
	}
	file := in.open
	in.open = nil
	defer file.Close()
	return cmp.Or(in.verify(file, in.fixed), in.checkUnedited(int(file.Fd()), in.fixed))
}

// verify checks that file still begins with the bytes that were listed. It may have grown.
func (in *fileInput) verify(file io.ReaderAt, f File) error {
	switch ends, _, err := hashEnds(file, f.Size); {
	case err != nil:
		return in.misread(f, err)
	case ends != f.Ends:
		return in.changed(f, "rewritten or replaced")
	}
	return nil
}

// checkUnedited notices a change between the ends of a file, unless that has also grown.
// It goes by the time of modification, since that of the inode's change moves with a rename.
func (in *fileInput) checkUnedited(fd int, f File) error {
	edited := func() bool {
		var stat unix.Stat_t
		return unix.Fstat(fd, &stat) == nil && stat.Size == f.Size && !sameTime(stat.Mtim.Nano(), f.Modified)
	}
	if f.Modified == 0 || f.Size <= 2*endSize || !edited() {
		return nil
	}
	time.Sleep(watchStep) // a write that appends sets the time before the size
	if !edited() {
		return nil
	}
	refusal := in.changed(f, "modified or touched")
	refusal.Message += ": it has the same length and a new time of modification"
	return refusal.Fix("%s A mere touch cannot be told from an edit, so it too must wait for the job's end.", refusal.Remedy)
}

// sameTime allows for a node that sees a shared file with fewer digits of its time: SMB keeps seven, and SSHFS none.
func sameTime(a, b int64) bool {
	for unit := int64(1); unit <= int64(time.Second); unit *= 10 {
		if a == b-b%unit || b == a-a%unit {
			return true
		}
	}
	return false
}

func (in *fileInput) misread(f File, err error) error {
	if errors.Is(err, io.EOF) {
		return in.changed(f, "truncated or replaced")
	}
	return in.unreadable(f.Name, err)
}

var endBuffers = sync.Pool{New: func() any { return new([2 * endSize]byte) }}

// hashEnds hashes both ends of a file's first size bytes, and says whether they stop short of a newline.
// It fails with [io.EOF] if there are fewer.
func hashEnds(file io.ReaderAt, size int64) (sum uint64, ragged bool, err error) {
	buffer := endBuffers.Get().(*[2 * endSize]byte)
	defer endBuffers.Put(buffer)
	ends := buffer[:min(size, 2*endSize)]
	head := ends
	if size > 2*endSize {
		head = ends[:endSize]
		_, err = file.ReadAt(ends[endSize:], size-endSize)
	}
	if err == nil && size > 0 {
		_, err = file.ReadAt(head, 0)
	}
	return xxh3.Hash(ends), size > 0 && !bytes.HasSuffix(ends, newline(ends)), err
}
