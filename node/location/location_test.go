package location

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"mrnode/mr/wire"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func tempDir(t *testing.T) string {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	must(t, err)
	return dir
}

func TestSharedPathsStayWithinWhatIsAllowed(t *testing.T) {
	top := tempDir(t)
	for _, name := range []string{"data/in/a", "data/node/state/token", "private/key", "database/x"} {
		must(t, os.MkdirAll(filepath.Dir(top+"/"+name), 0o777))
		must(t, os.WriteFile(top+"/"+name, []byte("x"), 0o666))
	}
	for link, target := range map[string]string{"inside": "in", "out": "../private", "absolute": top + "/private", "own": "node/state"} {
		must(t, os.Symlink(target, top+"/data/"+link))
	}
	access := Access{Node: "n1", Dir: top + "/data/node", Allow: []string{top + "/data", top + "/unmounted"}, AllowWrite: []string{top + "/data"}}
	check := func(input, output string) error {
		return access.Check(wire.JobSpec{
			Inputs: []wire.Location{{Scheme: wire.Shared, Path: top + input}},
			Output: wire.Location{Scheme: wire.Shared, Path: top + output},
		})
	}
	for _, input := range []string{"/data/in", "/data/inside/a", "/data/i*/a"} {
		must(t, check(input, "/data/new/result"))
	}
	if _, err := os.Stat(top + "/data/new"); err == nil {
		t.Error("Check made a directory")
	}
	for _, c := range []struct{ input, output, want string }{
		{"/private/key", "/data/r", "not under any --allow path of node n1"},
		{"/database/x", "/data/r", "not under any --allow path"},
		{"/data/../private/key", "/data/r", "not under any --allow path"},
		{"/*/key", "/data/r", "not under any --allow path"},
		{"/unmounted/x", "/data/r", "cannot use its --allow path"},
		{"/data/out/key", "/data/r", "symbolic link"},
		{"/data/absolute", "/data/r", "symbolic link"},
		{"/data/node/state/token", "/data/r", "directory of node n1"},
		{"/data/n*/state/*", "/data/r", "directory of node n1"},
		{"/data/own/token", "/data/r", "directory of node n1"},
		{"/data/in", "/private/r", "not under any --allow-write path of node n1"},
		{"/data/in", "/data/out/r", "symbolic link"},
		{"/data/in", "/data/node/r", "directory of node n1"},
		{"/data/in", "/data/own/deep/r", "directory of node n1"},
	} {
		if err := check(c.input, c.output); !wire.HasCode(err, wire.Denied) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s to %s: got %v, want %q", c.input, c.output, err, c.want)
		}
	}
	access.Allow = []string{"/"}
	must(t, check("/private/key", "/data/r"))
}

// Debian's /var/log/README is such a link.
func TestAGlobPassesALinkThatCouldHoldNoMatch(t *testing.T) {
	l, outside := newLogs(t), tempDir(t)
	l.write("app/a.log", "a\n")
	must(t, errors.Join(os.WriteFile(outside+"/file", nil, 0o666), os.Symlink(outside+"/file", l.path("README")), os.Symlink(outside+"/gone", l.path("NEWS"))))
	patterns := []string{"**/*.log", "*/a.log"}
	for _, pattern := range patterns {
		if list := l.list(pattern); len(list) != 1 || list[0].Name != l.path("app/a.log") {
			t.Errorf("%s: got %v", pattern, list)
		}
	}
	must(t, os.Symlink(outside, l.path("more")))
	for _, pattern := range append(patterns, "READ*", "more/gone/") {
		if _, err := l.input(pattern).List(t.Context(), func() {}); !wire.HasCode(err, wire.Denied) {
			t.Errorf("%s: got %v", pattern, err)
		}
	}
}

func TestTimesAreComparedAtTheCoarserPrecision(t *testing.T) {
	const exact = 1_700_000_001_123_456_789
	for seen, want := range map[int64]bool{
		exact: true, 1_700_000_001_123_456_700: true, 1_700_000_001_123_000_000: true, 1_700_000_001_000_000_000: true,
		exact + 1: false, 1_700_000_001_123_456_600: false, 1_700_000_001_124_000_000: false, 1_700_000_000_000_000_000: false,
	} {
		if sameTime(exact, seen) != want || sameTime(seen, exact) != want {
			t.Errorf("%d: want %v", seen, want)
		}
	}
}

func TestOnlyAnEmbeddedNodeWorksInPlace(t *testing.T) {
	t.Chdir(tempDir(t))
	must(t, errors.Join(os.WriteFile("a", nil, 0o666), os.Symlink(tempDir(t), "elsewhere")))
	spec := wire.JobSpec{Inputs: []wire.Location{{Scheme: wire.InPlace, Path: "a"}}, Output: wire.Location{Scheme: wire.InPlace, Path: "elsewhere/out"}}
	must(t, Access{Embedded: true}.Check(spec))
	if err := (Access{Allow: []string{"/"}, AllowWrite: []string{"/"}}).Check(spec); !wire.HasCode(err, wire.Invalid) {
		t.Errorf("got %v", err)
	}
}

func TestFilesAreFixedWhenListed(t *testing.T) {
	original := bytes.Repeat([]byte("0123456789"), 2000)
	for name, c := range map[string]struct {
		content []byte
		want    string
	}{
		"grown":      {append(bytes.Clone(original), "more"...), ""},
		"truncated":  {original[:len(original)-1], "truncated"},
		"refilled":   {bytes.Repeat([]byte("x"), 30000), "rewritten"},
		"new middle": {slices.Concat(original[:10_000], []byte("x"), original[10_001:]), "modified"},
		"touched":    {original, "modified or touched after the job was planned: it has the same length and a new time"},
		"new end":    {append(bytes.Clone(original[:len(original)-1]), 'x'), "rewritten"},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "log")
			must(t, errors.Join(os.WriteFile(path, original, 0o666), os.Chtimes(path, time.Time{}, time.Now().Add(-time.Hour))))
			feed := wire.Feed{Location: wire.Location{Scheme: wire.InPlace, Path: path}}
			input, err := Access{Embedded: true}.Input(&wire.Job{}, 0, feed, nil)
			must(t, err)
			list, err := input.List(t.Context(), func() {})
			must(t, err)
			_, _, err = input.Open(t.Context(), list[0], 0)
			must(t, errors.Join(err, os.WriteFile(path, c.content, 0o666)))

			whileOpen := input.Close()
			_, extent, beforeOpen := input.Open(t.Context(), list[0], 0)
			must(t, input.Close())
			for _, err := range []error{whileOpen, beforeOpen, ReadWhole(t.Context(), input, list[0], make([]byte, len(original)))} {
				if c.want == "" && (err != nil || extent.Length != int64(len(original))) ||
					c.want != "" && (!wire.HasCode(err, wire.Conflict) || !strings.Contains(err.Error(), `log" was `+c.want)) {
					t.Errorf("got %v and %+v", err, extent)
				}
			}
		})
	}
}

func TestANodeTakesBackWhatItStagedForAJobThatEnded(t *testing.T) {
	top := tempDir(t)
	access := Access{Dir: "/nowhere", AllowWrite: []string{top}, Staged: new(Staged)}
	stage := func(id wire.JobID) {
		output, err := access.Output(&wire.Job{ID: id, Root: id, Spec: wire.JobSpec{Output: wire.Location{Scheme: wire.Shared, Path: top + "/out"}}}, nil)
		must(t, err)
		must(t, output.Stage(t.Context()))
	}
	stage(1)
	stage(2)
	must(t, access.SweepStages(wire.Retention{Next: 4, Working: []wire.JobID{2}}))
	stage(3)
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(time.Millisecond) {
		left, _ := filepath.Glob(top + "/.*")
		if len(left) == 1 && strings.HasSuffix(left[0], "-2") {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("%v are staged", left)
		}
	}
}
