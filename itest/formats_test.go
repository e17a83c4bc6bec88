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

	"mrnode/itest/fleet"
)

func gzipped(text string) string {
	var stored bytes.Buffer
	w := gzip.NewWriter(&stored)
	_, _ = w.Write([]byte(text)) // a buffer takes all
	_ = w.Close()
	return stored.String()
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
	input := r.writeTree("in", tree{"a.GZ": big + gzipped(lines[50_000]), "b": strings.Join(lines[50_001:], ""), "c.gz": gzipped("")})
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
		bad := r.writeTree(fmt.Sprint("bad", i), tree{"cut.gz": cut, "whole": "a\n"})
		r.mentions(r.fails(append(run, "shared:"+bad)...), "cut.gz", "truncated")
		r.mentions(r.fails("cat", bad), "cut.gz", "truncated")
	}
}

func TestFormatsThatDivideTheirOwnInput(t *testing.T) {
	r := newCluster(t, 1)
	input := r.writeTree("in", tree{"a": "1\n2\n3\n4\n5", "b": "", "c.gz": gzipped("6\n")})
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

// holdOpen keeps a directory's files open for writing until the test ends.
func (r *rig) holdOpen(dir string) {
	for _, path := range fleet.Files(dir) {
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		r.must(err)
		r.Cleanup(func() { file.Close() })
	}
}

func TestEachFormatLeavesOutItsOwnHalfWrittenRecord(t *testing.T) {
	r := newCluster(t, 1)
	long := strings.Repeat("x\n", 10_000)
	for i, c := range []struct {
		format, content, want string
		leftOut               bool
	}{
		{"terminated", "a\nb\x00c\x00", `"a\nb" "c"`, false},
		{"terminated", "a\x00half\n", `"a"`, true},
		{"terminated", "a\x00" + long, `"a"`, true},
		{"terminated", "\xfe\xff\x00a\x00\x00\x00b\x00", `"a"`, true},
		{"paragraphs", "a\n\n\n", `"a"`, true},
		{"paragraphs", "a\r\nb\r\n\r\nhalf\r\n", `"a\nb"`, true},
		{"notes", "id,note\n1,\"a\nb\"\n", `"a\nb"`, false},
		{"notes", "id,note\n1,a\n2,ha", `"a"`, true},
		{"notes", "id,note\n1,a\n2,\"half\n", `"a"`, true},
		{"notes", "id,note\n1,a\n2,\"" + long + "x", `"a"`, true},
	} {
		dir := r.writeTree(fmt.Sprint(i), tree{"log": c.content})
		r.holdOpen(dir)
		command := r.begin(r.CLI(), "run", binaries.Path("formats"), "-i", "each:"+dir, "--", c.format)
		got := strings.Join(splitLines(command.succeeds()), " ")
		if got != c.want || strings.Contains(command.stderr.String(), "left out 1 half-written record") != c.leftOut {
			t.Errorf("case %d gives %.100s, want %s\n%s", i, got, c.want, &command.stderr)
		}
	}
	run := []string{"run", binaries.Path("formats"), "-i"}
	stray := r.writeTree("stray", tree{"log": "id,note\n1,\"a\n" + strings.Repeat("2,b\n", 20_000)})
	r.holdOpen(stray)
	r.mentions(r.fails(append(run, "each:"+stray, "--", "notes")...), "line 2", "never closed")

	whole, sizes := r.writeTree("whole", tree{"half": "a\nb\n", "empty": ""}), filepath.Join(r.shared, "sizes")
	r.holdOpen(whole)
	r.must(os.WriteFile(filepath.Join(whole, "done"), []byte("a\nb"), 0o644))
	command := r.begin(r.CLI(), append(run, "each:"+whole, "-o", sizes, "--", "sizes")...)
	command.succeeds()
	r.mentions(command.stderr.String(), "left out 2 half-written records")
	r.prints("done\t3\n", "cat", sizes)
	r.holdOpen(sizes)
	r.prints("3\tdone\n", append(run, "each:"+sizes, "--", "by-size")...)
}

func TestTablesOnACluster(t *testing.T) {
	r := newCluster(t, 3, steady)
	const rows = 3000
	sheet := "\xef\xbb\xbfCity;Note;Amount\r\n" + strings.Repeat("Oslo;\"two\r\nBonn;;9\r\n\";1,5\r\n\"Paris, TX\";;2\r\n", rows)
	sheets := r.writeTree("sheets", tree{"März 1.csv": sheet, "b.CSV.gz": gzipped(sheet)})
	r.mrnode("put", sheets, "mr:sheets")
	stats := func(from string, flags ...string) []string {
		return slices.Concat([]string{"run", binaries.Path("csvstats"), "--reducers=1", "--split-size=10001", "-i", from}, flags, []string{"--", "amount", "city"})
	}
	for _, from := range []string{sheets, "shared:" + sheets, "mr:sheets"} {
		r.prints("city,count,sum,mean\nOslo,6000,9000,\"1,5\"\n\"Paris, TX\",6000,12000,2\n", stats(from, "--set=decimal=comma")...)
	}
	for _, flag := range []string{"--set=compress=gzip", "--local"} {
		got := splitLines(r.mrnode(stats(sheets, "--set=decimal=comma", "--reducers=5", flag)...))
		if len(got) != 3 || got[0] != "city,count,sum,mean" || slices.Contains(got[1:], got[0]) {
			t.Errorf("with %s, five parts print as %q", flag, got)
		}
	}
	r.mentions(r.fails(stats("shared:"+sheets+"/M*", "--split-size=1MiB")...), "März 1.csv", "line 2", `"1,5"`, "--set decimal=comma")

	sales := strings.Repeat("{\"city\":\"Oslo\",\"amount\":1.5}\r\n\r\n", rows)
	input := r.writeTree("sales", tree{"a.jsonl": sales, "b.jsonl.gz": gzipped(sales)})
	run := []string{"run", binaries.Path("sales"), "--reducers=3", "--split-size=10001", "-i"}
	r.mrnode(append(run, input, "-o", "mr:sums", "--set=compress=gzip")...)
	r.prints("{\"city\":\"Oslo\",\"amount\":9000}\n", "cat", "mr:sums")
	r.prints("{\"city\":\"Oslo\",\"amount\":36000}\n", append(run, "mr:sums", "-i", "each:"+input)...)
	bad := r.writeTree("bad", tree{"a.jsonl": sales + "{\"city\":7}\n"})
	r.mentions(r.fails(append(run, "shared:"+bad)...), "a.jsonl", "line 6001")
}
