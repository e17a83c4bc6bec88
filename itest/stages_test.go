package itest

import (
	"archive/zip"
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func (r *rig) zipOf(name, content string) (path string) {
	r.Helper()
	var data bytes.Buffer
	w := zip.NewWriter(&data)
	file, err := w.Create(name)
	r.must(err)
	_, err = io.WriteString(file, content)
	path = filepath.Join(r.dir, "tools.zip")
	r.must(errors.Join(err, w.Close(), os.WriteFile(path, data.Bytes(), 0o644)))
	return path
}

func TestPartsAndSkippedLinesReachEachOutputFromANodeThatCannotWriteIt(t *testing.T) {
	r := newRig(t, "--allow", ownDir)
	private := filepath.Join(r.dir, "private")
	r.must(os.Mkdir(private, 0o755))
	var want string
	for _, flags := range [][]string{{"--allow-write", private}, nil} {
		n := r.joinAsOwner(flags...)
		good := strings.Repeat(n.Name+"\n", 3000) // too much to ride in the log
		r.must(os.WriteFile(r.own(n.Name, "app.log"), []byte(good+"bad on "+n.Name+"\nlast\n"), 0o644))
		want += good + "last\n"
	}
	r.settle()

	run := []string{"run", "-i", ownLogs, "--split-size=1MiB", "--set=skip-records=2",
		"--archive", r.zipOf("bin/strict.awk", "/bad/ { exit 3 } { print }") + "#tools", "--map", "awk -f tools/bin/strict.awk"}
	r.mrnode(append(run, "-o", "shared:"+private+"/shared")...)
	r.mrnode(append(run, "-o", private+"/fetched")...)
	r.mrnode(append(run, "-o", "mr:kept")...)
	r.mrnode("get", "mr:kept", private+"/got")
	for _, output := range []string{"shared", "fetched", "got"} {
		if got := r.matching(private, output, "part-*"); got != want {
			t.Errorf("the %s parts have %d bytes, want %d", output, len(got), len(want))
		}
		r.mentions(r.matching(private, output, "_logs/skip/*"), "bad on n1", "bad on n2")
	}
	for _, reader := range [][]string{run, {"cat", "mr:kept"}, {"run", "--map=cat", "-i", "mr:kept"}, {"run", "--map=cat", "-i", private + "/shared"}} {
		if got := r.mrnode(reader...); got != want {
			t.Errorf("%q printed %d bytes, want %d", reader, len(got), len(want))
		}
	}
}
