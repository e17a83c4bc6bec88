package archive

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"mrnode/mr/wire"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// file is an entry whose content is its name.
func file(name string, mode int64) tar.Header {
	return tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: mode, Size: int64(len(name))}
}

func link(kind byte, name, target string) tar.Header {
	return tar.Header{Typeflag: kind, Name: name, Linkname: target}
}

func tarOf(t *testing.T, entries ...tar.Header) []byte {
	var data bytes.Buffer
	w := tar.NewWriter(&data)
	for _, h := range entries {
		must(t, w.WriteHeader(&h))
		_, err := io.WriteString(w, h.Name[:h.Size])
		must(t, err)
	}
	must(t, w.Close())
	return data.Bytes()
}

func zipOf(t *testing.T, entries ...tar.Header) []byte {
	var data bytes.Buffer
	w := zip.NewWriter(&data)
	for _, h := range entries {
		header := &zip.FileHeader{Name: h.Name, Method: zip.Deflate}
		if h.Mode != 0 || h.Linkname != "" { // or else it is as Windows writes it
			header.SetMode(h.FileInfo().Mode())
		}
		content, err := w.CreateHeader(header)
		must(t, err)
		_, err = io.WriteString(content, h.Name[:h.Size]+h.Linkname)
		must(t, err)
	}
	must(t, w.Close())
	return data.Bytes()
}

func gzipped(t *testing.T, plain []byte) []byte {
	var data bytes.Buffer
	w := gzip.NewWriter(&data)
	_, err := w.Write(plain)
	must(t, errors.Join(err, w.Close()))
	return data.Bytes()
}

// unpack gives all that is in or beside the target afterwards, with each file's mode and content.
func unpack(t *testing.T, target Target, data []byte) (map[string]string, error) {
	parent := t.TempDir()
	must(t, os.Mkdir(parent+"/in", 0o700))
	var err error
	target.Dir, err = os.OpenRoot(parent + "/in")
	must(t, err)
	defer target.Dir.Close()
	target.Room = func(int64) error { return nil }
	unpackErr := target.Unpack(t.Context(), "a", io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))))
	found := map[string]string{}
	must(t, filepath.Walk(parent, func(path string, info fs.FileInfo, err error) error {
		if name := strings.TrimPrefix(path, parent+"/"); err == nil && info.Mode().IsRegular() {
			content, _ := os.ReadFile(path)
			found[name] = info.Mode().String() + " " + string(content)
		} else if target, err := os.Readlink(path); err == nil {
			found[name] = "-> " + target
		}
		return err
	}))
	return found, unpackErr
}

func TestEveryKindOfArchiveGivesTheSameTree(t *testing.T) {
	entries := []tar.Header{
		{Typeflag: tar.TypeDir, Name: "./", Mode: 0o755}, file("BZh", 0o755), link(tar.TypeSymlink, "lib", "a/b"),
		file("./a/b/tool", 0o4700), {Typeflag: tar.TypeDir, Name: "a/", Mode: 0o500}, file("BZh", 0o600),
	}
	want := map[string]string{"in/BZh": "-r--r--r-- BZh", "in/a/b/tool": "-r-xr-xr-x ./a/b/tool", "in/lib": "-> a/b"}
	encoder, err := zstd.NewWriter(nil)
	must(t, err)
	for kind, data := range map[string][]byte{
		"tar": tarOf(t, entries[1:]...), "tgz": gzipped(t, tarOf(t, entries...)), "tar.zst": encoder.EncodeAll(tarOf(t, entries...), nil),
		"zip": zipOf(t, entries...), "jar that starts itself": append([]byte("#!/bin/sh\n"), zipOf(t, entries...)...),
	} {
		if got, err := unpack(t, Target{Limits: DefaultLimits()}, data); err != nil || !maps.Equal(got, want) {
			t.Errorf("%s: got %q and %v", kind, got, err)
		}
	}
}

func TestAZipFromWindowsCanBeMadeRunnable(t *testing.T) {
	got, err := unpack(t, Target{Limits: DefaultLimits(), Executable: true}, zipOf(t, tar.Header{Name: `bin\`}, file(`bin\tool`, 0)))
	if err != nil || !maps.Equal(got, map[string]string{"in/bin/tool": `-r-xr-xr-x bin\tool`}) {
		t.Errorf("got %q and %v", got, err)
	}
}

func TestBadArchivesAreRefusedAndWriteNothingOutside(t *testing.T) {
	whole := gzipped(t, tarOf(t, file("x", 0o644)))
	flipped := bytes.Clone(whole)
	flipped[len(flipped)-6] ^= 1
	for name, c := range map[string]struct {
		data []byte
		want string
	}{
		"upward":              {tarOf(t, file("a/../../x", 0o644)), "leads outside"},
		"upward, in a zip":    {zipOf(t, file(`..\x`, 0)), "leads outside"},
		"absolute":            {tarOf(t, file(t.TempDir()+"/x", 0o644)), "leads outside"},
		"through a link":      {tarOf(t, link(tar.TypeSymlink, "up", ".."), file("up/x", 0o644)), "clashes"},
		"a link through one":  {tarOf(t, link(tar.TypeSymlink, "up", ".."), link(tar.TypeSymlink, "up/x", "y")), "clashes"},
		"a hard link outward": {tarOf(t, link(tar.TypeLink, "x", "../y")), "leads outside"},
		"a pipe":              {tarOf(t, tar.Header{Typeflag: tar.TypeFifo, Name: "x"}), "device or a pipe"},
		"too large":           {tarOf(t, file(strings.Repeat("x", 150), 0o644), file(strings.Repeat("y", 150), 0o644)), "more than the 200 B"},
		"too large a zip":     {zipOf(t, file(strings.Repeat("x", 201), 0o644)), "more than the 200 B"},
		"too many":            {tarOf(t, file("a/b/c/d/e/f", 0o644)), "or 5 entries"},
		"too many in a zip":   {zipOf(t, slices.Repeat([]tar.Header{file("x", 0)}, 4000)...), "or 5 entries"},
		"too long a link":     {tarOf(t, link(tar.TypeSymlink, "x", strings.Repeat("y", 2000))), "names are too long"},
		"cut short":           {whole[:len(whole)/2], "damaged"},
		"a wrong checksum":    {flipped, "damaged"},
		"empty":               {nil, "damaged"},
		"text":                {[]byte("hello\n"), "is no archive"},
	} {
		got, err := unpack(t, Target{Limits: Limits{Bytes: 200, Entries: 5}}, c.data)
		maps.DeleteFunc(got, func(name, _ string) bool { return strings.HasPrefix(name, "in/") })
		if !wire.HasCode(err, wire.Invalid) || !strings.Contains(err.Error(), c.want) || len(got) > 0 {
			t.Errorf("%s: got %v, and %q outside", name, err, got)
		}
	}
}
