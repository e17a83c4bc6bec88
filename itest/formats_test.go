package itest

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func gzipped(text string) string {
	var stored bytes.Buffer
	w := gzip.NewWriter(&stored)
	_, _ = w.Write([]byte(text)) // a buffer takes all
	_ = w.Close()
	return stored.String()
}

// saveFiles makes a directory that the nodes share.
func (r *rig) saveFiles(name string, files map[string]string) (dir string) {
	dir = filepath.Join(r.shared, name)
	r.must(os.Mkdir(dir, 0o755))
	for name, content := range files {
		r.must(os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644))
	}
	return dir
}

func (r *rig) prints(want string, args ...string) {
	r.Helper()
	r.sameLines(strings.Split(r.mrnode(args...), "\n"), strings.Split(want, "\n"))
}

func TestCompressedInputAndOutput(t *testing.T) {
	r := newCluster(t, 1)
	var lines []string
	for i := range 60_000 {
		lines = append(lines, fmt.Sprintln(uint32(i)*2654435761))
	}
	big := gzipped(strings.Join(lines[:50_000], ""))
	input := r.saveFiles("in", map[string]string{"a.GZ": big + gzipped(lines[50_000]), "b": strings.Join(lines[50_001:], ""), "c.gz": gzipped("")})
	want := strings.Join(slices.Sorted(slices.Values(lines)), "")
	run := []string{"run", binaries.Path("sort"), "--reducers=3", "--split-size=64KiB", "-i"}

	r.prints(want, append(run, input, "--local", "--set=compress=gzip")...)
	output := filepath.Join(r.shared, "out")
	r.mrnode(append(run, input, "-o", "shared:"+output, "--set=compress=zstd")...)
	_, err := os.Stat(filepath.Join(output, "part-00002.zst"))
	r.must(err)
	r.prints(want, "cat", output)
	r.prints(want, append(run, "each:"+output)...)

	for i, cut := range []string{big[:len(big)/2], ""} {
		bad := r.saveFiles(fmt.Sprint("bad", i), map[string]string{"cut.gz": cut, "whole": "a\n"})
		r.mentions(r.fails(append(run, "shared:"+bad)...), "cut.gz", "truncated")
		r.mentions(r.fails("cat", bad), "cut.gz", "truncated")
	}
}

func TestFormatsThatDivideTheirOwnInput(t *testing.T) {
	r := newCluster(t, 1)
	input := r.saveFiles("in", map[string]string{"a": "1\n2\n3\n4\n5", "b": "", "c.gz": gzipped("6\n")})
	r.mrnode("put", input, "mr:in")
	run := []string{"run", binaries.Path("formats"), "--reducers=2", "--split-size=4", "-i"}
	for i, from := range []string{input, "shared:" + input, "each:" + input, "mr:in"} {
		r.prints("1\tmap-0\n2\tmap-0\n3\tmap-1\n4\tmap-1\n5\tmap-2\n6\tmap-3\n", append(run, from)...)
		sizes := fmt.Sprint("mr:sizes", i)
		r.mrnode(append(run, from, "-o", sizes, "--", "sizes")...)
		r.prints("a\t9\nb\t0\nc.gz\t2\n", "cat", sizes)
	}
	r.prints("0\tb\n2\tc.gz\n9\ta\n", append(run, "mr:sizes0", "--", "by-size")...)
}
