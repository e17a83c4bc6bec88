// Package archive unpacks a user's zip or tar file into a directory, and nowhere else.
package archive

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"compress/bzip2"
	"context"
	"errors"
	"io"
	"io/fs"
	"math"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

const (
	maxWindow = 128 << 20 // of zstd; what its --long needs
	zipEnd    = 128 << 10 // what is searched for the end of a zip file
	maxLink   = 4 << 10   // the length of a symbolic link's target
)

// Unpack fills the target from an archive, whose kind it tells by its content. name is for messages.
// The error has the code [wire.Invalid] if the archive is at fault, and then the target holds only some of it.
func (t Target) Unpack(ctx context.Context, name string, archive *io.SectionReader) error {
	u := &unpacker{Target: t, ctx: ctx, name: name, dirs: map[string]bool{".": true}}
	head := make([]byte, 4)
	_, _ = archive.ReadAt(head, 0) // one that is too short is refused below
	read := u.readTar
	// A zip file is known by its end, since a jar may begin with a script that starts it.
	if !isTar(archive) && (bytes.HasPrefix(head, []byte("PK")) || bytes.HasPrefix(head, []byte("#!"))) {
		read = u.readZip
	}
	if err := read(archive); err != nil {
		return err
	}
	return u.makeLinks()
}

func isTar(archive io.ReaderAt) bool {
	_, err := tar.NewReader(io.NewSectionReader(archive, 0, 64<<10)).Next()
	return err == nil
}

func (u *unpacker) readZip(archive *io.SectionReader) error {
	// The whole table of contents is read into memory before anything can be counted.
	table := &rationedReader{archive, zipEnd + 2*u.nameRoom()}
	z, err := zip.NewReader(table, archive.Size())
	if table.left < 0 {
		return u.tooLarge()
	}
	table.left = math.MaxInt64
	if err != nil && !errors.Is(err, zip.ErrInsecurePath) { // names are judged one by one
		return u.damaged(err)
	}
	var declared uint64
	for _, f := range z.File {
		declared += min(f.UncompressedSize64, uint64(u.Limits.Bytes)+1)
		if err := u.checkLimits(len(z.File), int64(declared)); err != nil {
			return err
		}
	}
	for _, f := range z.File {
		if err := u.addZipped(f); err != nil {
			return err
		}
	}
	return nil
}

// rationedReader fails once so many bytes have been asked of it.
type rationedReader struct {
	source io.ReaderAt
	left   int64
}

func (r *rationedReader) ReadAt(p []byte, offset int64) (int, error) {
	if r.left -= int64(len(p)); r.left < 0 {
		return 0, io.ErrShortBuffer
	}
	return r.source.ReadAt(p, offset)
}

func (u *unpacker) addZipped(f *zip.File) error {
	const encrypted, fromWindows = 1, 0
	if f.Flags&encrypted != 0 {
		return u.refuse("has %.200q encrypted", f.Name).Fix("Pack it without a password.")
	}
	e := entry{name: f.Name, mode: f.Mode(), size: int64(f.UncompressedSize64), modified: f.Modified}
	if f.CreatorVersion>>8 == fromWindows { // where some tools write their own separator
		if e.name = strings.ReplaceAll(e.name, `\`, "/"); strings.HasSuffix(e.name, "/") {
			e.mode |= fs.ModeDir
		}
	}
	if e.mode.IsDir() {
		return u.add(e, nil)
	}
	content, err := f.Open()
	if errors.Is(err, zip.ErrAlgorithm) {
		return u.refuse("has %.200q compressed by method %d", f.Name, f.Method).Fix("Pack it with deflate, which is the usual one.")
	} else if err != nil {
		return u.damaged(err)
	}
	defer content.Close()
	if e.mode&fs.ModeSymlink != 0 {
		link, err := io.ReadAll(io.LimitReader(content, maxLink+1))
		if err != nil {
			return u.damaged(err)
		}
		e.link = string(link)
	}
	return u.add(e, content)
}

func (u *unpacker) readTar(archive *io.SectionReader) error {
	if archive.Size() == 0 {
		return u.damaged(io.ErrUnexpectedEOF)
	}
	plain := io.NopCloser(bufio.NewReaderSize(archive, 64<<10))
	if !isTar(archive) {
		var err error
		if plain, err = decompress(bufio.NewReaderSize(archive, 64<<10)); err != nil {
			return u.damaged(err)
		}
	}
	defer plain.Close()
	for entries := tar.NewReader(plain); ; {
		h, err := entries.Next()
		switch {
		case errors.Is(err, io.EOF):
			// The compression's checksum comes after the padding.
			if _, err := io.Copy(io.Discard, io.LimitReader(plain, 16<<20)); err != nil {
				return u.damaged(err)
			}
			return nil
		case err != nil && !errors.Is(err, tar.ErrInsecurePath):
			return u.damaged(err)
		case h.Typeflag == tar.TypeXGlobalHeader: // as git writes
			err = u.count(entry{})
		default:
			err = u.add(entry{h.Name, h.FileInfo().Mode(), h.Size, h.ModTime, h.Linkname, h.Typeflag == tar.TypeLink}, entries)
		}
		if err != nil {
			return err
		}
	}
}

func decompress(r *bufio.Reader) (io.ReadCloser, error) {
	head, _ := r.Peek(4) // a short one is no archive either way
	switch {
	case bytes.HasPrefix(head, []byte("\x1f\x8b")):
		return gzip.NewReader(r)
	case bytes.HasPrefix(head, []byte("BZh")):
		return io.NopCloser(bzip2.NewReader(r)), nil
	case bytes.Equal(head, []byte("\x28\xb5\x2f\xfd")), bytes.HasSuffix(head, []byte("\x2a\x4d\x18")): // or a frame to skip, as pzstd begins
		decoder, err := zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	}
	return io.NopCloser(r), nil
}
