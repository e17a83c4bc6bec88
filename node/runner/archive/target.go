package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/dustin/go-humanize"

	"mrnode/mr/wire"
)

// Limits bound what one archive may unpack to.
type Limits struct {
	Bytes   int64
	Entries int // files, links and directories, whether it lists those or only implies them
}

// DefaultLimits have room for an interpreter with its libraries.
func DefaultLimits() Limits { return Limits{Bytes: 16 << 30, Entries: 250_000} }

// maxDepth bounds the directories in a name, each of which is opened on the way to it.
const maxDepth = 100

// Target is an empty directory to unpack into. Its files come out read-only.
type Target struct {
	Dir        *os.Root
	Executable bool                    // every file can be run, whatever its mode in the archive
	Room       func(bytes int64) error // asked before each file is written
	Limits     Limits
}

type entry struct {
	name     string
	mode     fs.FileMode
	size     int64
	modified time.Time
	link     string
	hard     bool
}

type unpacker struct {
	Target
	ctx  context.Context
	name string

	entries int
	bytes   int64
	names   int64
	dirs    map[string]bool // that exist
	links   []entry         // symbolic ones, which are made last so that nothing is written through them
	buffer  [64 << 10]byte
}

func (u *unpacker) refuse(format string, args ...any) *wire.Error {
	return wire.Errorf(wire.Invalid, "archive %q %s", u.name, fmt.Sprintf(format, args...))
}

func (u *unpacker) damaged(err error) error {
	if _, fromDisk := errors.AsType[syscall.Errno](err); fromDisk {
		return err
	}
	return u.refuse("is damaged, or is no archive: %v", err).Fix("Give a whole zip, jar or tar file. A tar may be compressed with gzip, bzip2 or zstd.")
}

func (u *unpacker) escapes(name string) error {
	return u.refuse("has %.200q, which leads outside its directory", name).Fix("Pack it from within the directory that it is to hold.")
}

// explain blames the archive for an entry that no healthy file system could take.
func (u *unpacker) explain(name string, err error) error {
	errno, _ := errors.AsType[syscall.Errno](err)
	switch errno {
	case syscall.EEXIST, syscall.ENOTDIR, syscall.EISDIR, syscall.ENOTEMPTY:
		return u.refuse("has %.200q, which clashes with another of its entries", name).Fix("Pack it again from a directory.")
	case syscall.ENAMETOOLONG, syscall.EINVAL, syscall.EILSEQ:
		return u.refuse("has %.200q, which cannot be a file's name: %v", name, errno).Fix("Rename that.")
	}
	return err
}

func (u *unpacker) tooLarge() error {
	return u.refuse("unpacks to more than the %s or %d entries that one may, or its names are too long for so many",
		humanize.IBytes(uint64(u.Limits.Bytes)), u.Limits.Entries).Fix("Install that much on the nodes, or on a file system that they share.")
}

// nameRoom bounds the bytes of all names and links' targets, which the node holds in memory.
func (u *unpacker) nameRoom() int64 { return int64(u.Limits.Entries) * 256 }

func (u *unpacker) checkLimits(entries int, bytes int64) error {
	if entries > u.Limits.Entries || bytes > u.Limits.Bytes || u.names > u.nameRoom() {
		return u.tooLarge()
	}
	return u.ctx.Err()
}

func (u *unpacker) count(e entry) error {
	u.entries, u.bytes, u.names = u.entries+1, u.bytes+min(max(e.size, 0), u.Limits.Bytes+1), u.names+int64(len(e.name)+len(e.link))
	return u.checkLimits(u.entries, u.bytes)
}

func (u *unpacker) add(e entry, content io.Reader) error {
	if e.name == "" || e.name == "/" {
		e.name = "."
	}
	if !filepath.IsLocal(e.name) {
		return u.escapes(e.name)
	}
	if e.name = path.Clean(e.name); strings.Count(e.name, "/") >= maxDepth {
		return u.refuse("has %.200q, which lies more than %d directories deep", e.name, maxDepth)
	}
	if err := u.count(e); err != nil {
		return err
	}
	if err := u.makeParents(e.name); err != nil {
		return u.explain(e.name, err)
	}
	switch {
	case e.mode.IsDir():
		return u.explain(e.name, u.makeDir(e.name))
	case e.hard:
		return u.explain(e.name, u.makeHardLink(e))
	case e.mode&fs.ModeSymlink != 0:
		u.links = append(u.links, e)
		return nil
	case e.mode.IsRegular():
		return u.explain(e.name, u.makeFile(e, content))
	}
	return u.refuse("has %.200q, which is a device or a pipe", e.name).Fix("Pack only files, directories and links.")
}

func (u *unpacker) makeParents(name string) error {
	dir := path.Dir(name)
	if u.dirs[dir] {
		return nil
	}
	if err := u.count(entry{name: dir}); err != nil {
		return err
	}
	if err := u.makeParents(dir); err != nil {
		return err
	}
	return u.makeDir(dir)
}

func (u *unpacker) makeDir(name string) error {
	if u.dirs[name] {
		return nil
	}
	u.dirs[name] = true
	return u.Dir.Mkdir(name, 0o700)
}

// replacing makes a file in place of any that an earlier entry made, as tar does.
func (u *unpacker) replacing(name string, create func() error) error {
	err := create()
	if errors.Is(err, fs.ErrExist) && !u.dirs[name] && u.Dir.Remove(name) == nil {
		err = create()
	}
	return err
}

func (u *unpacker) makeFile(e entry, content io.Reader) error {
	if err := u.Room(e.size); err != nil {
		return err
	}
	var file *os.File
	if err := u.replacing(e.name, func() (err error) {
		file, err = u.Dir.OpenFile(e.name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		return err
	}); err != nil {
		return err
	}
	mode := fs.FileMode(0o444)
	if u.Executable || e.mode&0o111 != 0 {
		mode = 0o555
	}
	if err := cmp.Or(u.fill(file, content), file.Chmod(mode), file.Close()); err != nil {
		return err
	}
	// Python, for one, compiles a module anew if its time is not the one that it remembers.
	_ = u.Dir.Chtimes(e.name, time.Time{}, e.modified)
	return nil
}

// fill relies on both formats' readers to give no more than an entry's declared size.
func (u *unpacker) fill(file *os.File, content io.Reader) error {
	for u.ctx.Err() == nil {
		n, err := content.Read(u.buffer[:])
		if _, err := file.Write(u.buffer[:n]); err != nil {
			return err
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return u.damaged(err)
		}
	}
	return u.ctx.Err()
}

func (u *unpacker) makeHardLink(e entry) error {
	if !filepath.IsLocal(e.link) {
		return u.escapes(e.name)
	}
	if info, err := u.Dir.Lstat(e.link); err != nil || !info.Mode().IsRegular() {
		return u.refuse("has %.200q as another name of %.200q, which is not a file before it", e.name, e.link).Fix("Pack it with tar --hard-dereference.")
	}
	if path.Clean(e.link) == e.name { // as when tar is given a file twice
		return nil
	}
	return u.replacing(e.name, func() error { return u.Dir.Link(e.link, e.name) })
}

// makeLinks makes the symbolic links. Every directory exists by now, so none of them is made by way of another.
// A link may lead anywhere, as a Python environment's to its interpreter: the node never follows one, and a task could make it too.
func (u *unpacker) makeLinks() error {
	for _, e := range u.links {
		if e.link == "" || len(e.link) > maxLink {
			return u.refuse("has %.200q, a link with no usable target", e.name)
		}
		if err := u.replacing(e.name, func() error { return u.Dir.Symlink(e.link, e.name) }); err != nil {
			return u.explain(e.name, err)
		}
	}
	return nil
}
