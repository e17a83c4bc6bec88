package files

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/zeebo/xxh3"

	"mrnode/mr/wire"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, code wire.Code, text string) {
	t.Helper()
	if !wire.HasCode(err, code) || !strings.Contains(err.Error(), text) || wire.AsError(err).Remedy == "" {
		t.Errorf("got %#v, want code %d, %q and a remedy", err, code, text)
	}
}

// populate enters a new directory and makes files in it, each holding its own name.
func populate(t *testing.T, names ...string) {
	t.Chdir(t.TempDir())
	for _, name := range names {
		must(t, os.MkdirAll(filepath.Dir(name), 0o777))
		must(t, os.WriteFile(name, []byte(name), 0o666))
	}
}

func wantEntries(t *testing.T, dir string, want ...string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	must(t, err)
	var got []string
	for _, entry := range entries {
		got = append(got, entry.Name())
	}
	if !slices.Equal(got, want) {
		t.Errorf("%s holds %q, want %q", dir, got, want)
	}
}

func TestList(t *testing.T) {
	populate(t, "in/b.txt", "in/a.log", "in/_SUCCESS", "in/.git/x", "in/sub/deep/c.txt", "odd[1]/f.txt", "odd1/g.txt", "star*", "starry")
	must(t, os.Mkdir("empty", 0o777))
	must(t, os.Symlink("in/sub", "link"))
	for pattern, want := range map[string]string{
		"in":              "in/a.log in/b.txt in/sub/deep/c.txt",
		"in/":             "in/a.log in/b.txt in/sub/deep/c.txt",
		"in/*":            "in/a.log in/b.txt in/sub/deep/c.txt",
		"in/*/":           "in/sub/deep/c.txt",
		"*/*.txt":         "in/b.txt odd1/g.txt odd[1]/f.txt",
		"i?/s*/deep/c.*":  "in/sub/deep/c.txt",
		"*/b.txt":         "in/b.txt",
		"in/_SUCCESS":     "in/_SUCCESS",
		"in/_*":           "in/_SUCCESS",
		"in/.git":         "in/.git/x",
		"odd[1]":          "odd[1]/f.txt",
		"odd[1]/*":        "odd[1]/f.txt",
		"star*":           "star*",
		"link":            "link/deep/c.txt",
		"link/../[a].log": "link/../a.log",
		"empty":           "",
		"in/**":           "in/a.log in/b.txt in/sub/deep/c.txt",
		"in/**/*":         "in/a.log in/b.txt in/sub/deep/c.txt",
		"in/**/*.txt":     "in/b.txt in/sub/deep/c.txt",
		"**/[cx]*":        "in/sub/deep/c.txt link/deep/c.txt",
		"**/_*":           "in/_SUCCESS",
	} {
		list, err := List(pattern, nil)
		var got []string
		for _, f := range list {
			got = append(got, f.Path)
			if info, _ := os.Stat(f.Path); info.Size() != f.Size {
				t.Errorf("%s has size %d", f.Path, f.Size)
			}
		}
		if err != nil || strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, %v; want %q", pattern, got, err, want)
		}
	}
}

func TestHiddenNamesAreCountedOrRead(t *testing.T) {
	staging := Output{Path: "in/next", Job: 7}.stagingPath()
	populate(t, "in/a", "in/.b", "in/_c.txt", "in/.git/x", "in/.git/_y", "in/sub/.d", "in/out/part", "in/out/_SUCCESS", "in/out/_logs/skip/z",
		staging+"/part", "in/.next"+RoundsSuffix+"/1")
	const all = "in/.b in/.git/_y in/.git/x in/_c.txt in/a in/out/part in/sub/.d"
	for _, c := range []struct {
		pattern, skipping string
		hidden            int
		reading           string
	}{
		{"in", "in/a in/out/part", 4, all},
		{"in/*", "in/a in/out/part", 4, all},
		{"in/**", "in/a in/out/part", 4, all},
		{"in/**/*", "in/a in/out/part", 4, all},
		{"in/*.txt", "", 1, "in/_c.txt"},
		{"in/*/x", "", 1, "in/.git/x"},
		{"in/.*", "in/.b in/.git/x", 1, "in/.b in/.git/_y in/.git/x"},
		{"in/out", "in/out/part", 0, "in/out/part"},
		{"in/out/_l*", "in/out/_logs/skip/z", 0, "in/out/_logs/skip/z"},
	} {
		for read, want := range map[bool]string{false: c.skipping, true: c.reading} {
			sieve, hidden := NewSieve(wire.Settings{ReadHidden: read}), c.hidden
			if read {
				hidden = 0
			}
			paths, err := Match(OS{}, c.pattern, sieve)
			if err != nil || strings.Join(paths, " ") != want || sieve.Hidden() != hidden {
				t.Errorf("%s, read %v: got %q, %d hidden, %v; want %q, %d", c.pattern, read, paths, sieve.Hidden(), err, want, hidden)
			}
		}
	}
}

func TestListRefusals(t *testing.T) {
	populate(t, "loop/f", "dangling/f", "piped/f", "hidden/_x")
	must(t, errors.Join(os.Symlink(".", "loop/again"), os.Symlink("gone", "dangling/link"), syscall.Mkfifo("piped/fifo", 0o666)))
	for _, c := range []struct {
		pattern string
		code    wire.Code
		text    string
	}{
		{"missing", wire.NotFound, `"missing" does not exist`},
		{"", wire.NotFound, "does not exist"},
		{"b.zst/under", wire.NotFound, "does not exist"},
		{"hidden/*", wire.NotFound, "no file matches"},
		{"a[", wire.Invalid, "not a valid pattern"},
		{"loop", wire.Invalid, `"loop/again" is a link`},
		{"loop/**/f", wire.Invalid, `"loop/again" is a link`},
		{"dangling", wire.NotFound, `"dangling/link"`},
		{"piped", wire.Invalid, `"piped/fifo" is not a regular file`},
	} {
		_, err := List(c.pattern, nil)
		wantError(t, err, c.code, c.text)
	}
}

func TestPermissionsAreWorded(t *testing.T) {
	if os.Getuid() == 0 {
		t.Skip("root may read and write anything")
	}
	populate(t, "in/secret")
	must(t, errors.Join(os.Chmod("in/secret", 0), os.Mkdir("locked", 0o555)))
	_, err := List("in", nil)
	wantError(t, err, wire.Denied, `cannot read input "in/secret": permission denied`)
	wantError(t, CheckOutput("locked/out"), wire.Denied, "permission denied")
}

func TestCheckOutput(t *testing.T) {
	populate(t, "file")
	must(t, os.Symlink("gone", "link"))
	must(t, CheckOutput("out/"))
	must(t, Output{Tree: OS{}, Path: "a/b/out"}.Check())
	for _, path := range []string{"file", "link", "."} {
		wantError(t, CheckOutput(path), wire.Conflict, "already exists")
	}
	wantError(t, CheckOutput("a/out"), wire.NotFound, `directory "a" does not exist`)
	wantError(t, CheckOutput("file/out"), wire.NotFound, "not a directory")
	wantEntries(t, ".", "file", "link")
}

func manifestOf(contents ...string) wire.Manifest {
	m := wire.Manifest{Version: wire.ManifestVersion, Cluster: "c", Job: 7}
	for i, content := range contents {
		m.Parts = append(m.Parts, wire.Part{Name: wire.PartName(i), Size: int64(len(content)), XXH3: Checksum(xxh3.HashString(content))})
	}
	return m
}

// attempts are named by what they write. The parts of a manifest are the winner's.
var attempts = map[string]wire.AttemptID{"winner": {}, "loser": {Seq: 1}, "absent": {Seq: 2}}

// staged gives an output with two parts, each from a winner and a loser.
func staged(t *testing.T) (Output, wire.Manifest) {
	populate(t)
	o, m := Output{Tree: OS{}, Path: "new/out", Cluster: "c", Job: 7}, manifestOf("winner", "winner")
	must(t, errors.Join(o.Stage(), o.Stage()))
	for _, part := range m.Parts {
		for _, writer := range []string{"winner", "loser"} {
			p, err := o.CreatePart(part.Name, attempts[writer])
			must(t, err)
			_, err = p.File.WriteString(writer)
			must(t, errors.Join(err, p.Commit()))
			p.Abort()
		}
	}
	return o, m
}

func wantPublished(t *testing.T, m wire.Manifest) {
	t.Helper()
	wantEntries(t, "new", "out")
	wantEntries(t, "new/out", "_SUCCESS", "part-00000", "part-00001")
	part, _ := os.ReadFile("new/out/part-00001")
	data, _ := os.ReadFile("new/out/_SUCCESS")
	var got wire.Manifest
	if must(t, json.Unmarshal(data, &got)); string(part) != "winner" || got.Job != m.Job || got.Parts[1].XXH3 != m.Parts[1].XXH3 {
		t.Errorf("part %q, manifest %s", part, data)
	}
}

func TestManyPublishersAtOnce(t *testing.T) {
	for range 10 {
		o, m := staged(t)
		var publishers sync.WaitGroup
		for range 4 {
			publishers.Go(func() {
				if err := o.Publish(m, nil); err != nil {
					t.Error(err)
				}
			})
		}
		publishers.Wait()
		must(t, o.Publish(m, nil))
		_, err := o.CreatePart("part-00000", attempts["absent"])
		wantError(t, err, wire.Conflict, "missing")
		wantPublished(t, m)
	}
}

func TestPublishResumesAfterACrash(t *testing.T) {
	for steps := 1; steps <= 4; steps++ {
		o, m := staged(t)
		staging, err := os.OpenRoot(o.stagingPath())
		must(t, err)
		root, err := staging.OpenRoot(assemblyName)
		must(t, err)
		g := &gatherer{assembly: &assembly{Output: o, root: root, dirs: map[string]bool{".": true}}, staged: staging, self: "crashed"}
		for _, step := range []func() error{
			func() error { return g.add(m.Parts[0]) },
			func() error { return g.add(m.Parts[1]) },
			func() error { return errors.Join(g.gather(m), g.syncs.Wait()) },
			func() error { return os.Rename(filepath.Join(o.stagingPath(), assemblyName), o.Path) },
		}[:steps] {
			must(t, step())
		}
		root.Close()
		must(t, errors.Join(staging.Close(), o.Publish(m, nil)))
		wantPublished(t, m)
	}
}

func TestPublishReplacesNothing(t *testing.T) {
	o, m := staged(t)
	must(t, os.Mkdir(o.Path, 0o777))
	wantError(t, o.Publish(m, nil), wire.Conflict, "already exists")
	wantEntries(t, o.Path)

	// The same holds if it appears after the first look.
	parent, err := os.Open("new")
	must(t, err)
	defer parent.Close()
	if err := renameDir(parent, o.staging(), parent, "out"); !errors.Is(err, os.ErrExist) {
		t.Errorf("renaming onto an empty directory gave %v", err)
	}

	must(t, os.WriteFile("new/out/_SUCCESS", []byte(`{"version":1,"cluster":"other","job":"7"}`), 0o666))
	wantError(t, o.Publish(m, nil), wire.Conflict, "already exists")
	must(t, errors.Join(o.Discard(), o.Discard()))
	wantEntries(t, "new", "out")
}

func TestPublishChecksTheParts(t *testing.T) {
	o, m := staged(t)
	m.Parts[0].Attempt = attempts["absent"]
	wantError(t, o.Publish(m, nil), wire.Conflict, "missing")
	m.Parts[0].Attempt = attempts["loser"]
	wantError(t, o.Publish(m, nil), wire.Conflict, "has 5 bytes, but 6 were written")
	wantEntries(t, "new", o.staging())
}

func TestFetch(t *testing.T) {
	populate(t)
	must(t, os.Mkdir("new", 0o777))
	m := manifestOf("winner", "winner")
	sending := func(content string, err error) func(wire.Part, io.Writer) error {
		return func(_ wire.Part, w io.Writer) error {
			_, writeErr := io.WriteString(w, content)
			return errors.Join(writeErr, err)
		}
	}
	lost := errors.New("connection lost")
	wantError(t, Fetch("new/out", m, sending("winneR", nil)), wire.Internal, "arrived damaged")
	if err := Fetch("new/out", m, sending("win", lost)); !errors.Is(err, lost) {
		t.Errorf("got %v", err)
	}
	escaping := manifestOf("winner")
	escaping.Parts[0].Name = "../x"
	if err := Fetch("new/out", escaping, sending("winner", nil)); !wire.HasCode(err, wire.Invalid) {
		t.Errorf("got %v", err)
	}
	wantEntries(t, "new")

	must(t, Fetch("new/out", m, sending("winner", nil)))
	must(t, Fetch("new/out", m, sending("", lost)))
	other := m
	other.Job++
	wantError(t, Fetch("new/out", other, sending("winner", nil)), wire.Conflict, "already exists")
	wantPublished(t, m)
}
