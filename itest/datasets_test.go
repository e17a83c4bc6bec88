package itest

import (
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"mrnode/itest/fleet"
	"mrnode/mr/wire"
)

// tree is the content of some files, by relative path.
type tree map[string]string

func (r *rig) writeTree(name string, files tree) string {
	r.Helper()
	dir := filepath.Join(r.shared, name)
	for path, content := range files {
		r.must(os.MkdirAll(filepath.Dir(filepath.Join(dir, path)), 0o755))
		r.must(os.WriteFile(filepath.Join(dir, path), []byte(content), 0o644))
	}
	return dir
}

// datasetIs checks that "get" brings back exactly those files.
func (r *rig) datasetIs(name string, want tree) {
	r.Helper()
	parent, err := os.MkdirTemp(r.dir, "get")
	r.must(err)
	dir, got := filepath.Join(parent, "copy"), tree{}
	r.mrnode("get", name, dir)
	for _, path := range fleet.Files(parent) {
		content, err := os.ReadFile(path)
		r.must(err)
		got[strings.TrimPrefix(path, dir+"/")] = string(content)
	}
	if !maps.Equal(got, want) {
		r.Fatalf("%s has the files %q, want %q, or their content differs", name, slices.Sorted(maps.Keys(got)), slices.Sorted(maps.Keys(want)))
	}
}

// chunkyText fills that many chunks, each different, with long lines that cross their edges.
func chunkyText(chunks int) string {
	var text strings.Builder
	filler := strings.Repeat("x", 990)
	for i := 0; text.Len() < chunks*wire.ChunkSize-1000; i++ {
		fmt.Fprintf(&text, "%06d %s\n", i, filler)
	}
	return text.String()
}

func (r *rig) putChunks(name string, chunks int) tree {
	r.Helper()
	files := tree{"text": chunkyText(chunks)}
	r.mrnode("put", r.writeTree(name, files), "mr:"+name)
	return files
}

func dataChunks(n *fleet.Node) []string {
	paths, _ := filepath.Glob(filepath.Join(n.Dir, "chunks", fmt.Sprint("[0-9]*-", wire.ForOutput), "*"))
	return paths
}

// hasCopies checks that the nodes hold that many different chunks of datasets, three times each.
func hasCopies(nodes []*fleet.Node, chunks int) error {
	copies := map[string]int{}
	for _, n := range nodes {
		for _, path := range dataChunks(n) {
			copies[strings.TrimPrefix(path, n.Dir)]++
		}
	}
	return unless(slices.Equal(slices.Collect(maps.Values(copies)), slices.Repeat([]int{3}, chunks)), "want %d chunks in 3 copies, got %v", chunks, copies)
}

func (r *rig) datasetNames() (names []string) {
	r.Helper()
	var listed []struct{ Name string }
	r.must(json.Unmarshal([]byte(r.mrnode("ls", "--json")), &listed))
	for _, dataset := range listed {
		names = append(names, dataset.Name)
	}
	return names
}

func TestDatasetsFromPutToRemoval(t *testing.T) {
	r := newCluster(t, 3)
	files := tree{"a.txt": "to be\n", "empty": "", "sub dir/é.txt": "or not\n", "z\x1b[0m": "to be"}
	dir := r.writeTree("in", files)
	r.writeTree("in", tree{".hidden": "unseen\n"})
	r.mrnode("put", dir, filepath.Join(dir, "a.txt"), "mr:my/text")
	r.must(hasCopies(r.Nodes, 2)) // all the files in one, and the index
	r.datasetIs("mr:my/text", files)
	r.mentions(r.mrnode("ls", "mr:my/text"), "sub dir/é.txt", `z\x1b[0m`)
	r.mentions(r.fails("put", dir, "mr:my/text"), "mr:my/text exists")
	r.mentions(r.fails("get", "mr:my/text", dir), "already exists")
	r.mentions(r.fails("run", binaries.Path("wordcount"), "-i", "mr:other"), "other")

	r.mrnode("run", binaries.Path("wordcount"), "-i", "mr:my/text", "-i", filepath.Join(dir, "a.txt"), "-o", "mr:counts", "--reducers=8")
	copied := filepath.Join(r.shared, "counts")
	r.mrnode("get", "mr:counts", copied)
	counts := r.readOutput(copied)
	r.sameLines(counts.sorted(), []string{"be\t3", "not\t1", "or\t1", "to\t3"})
	for _, location := range []string{"mr:counts", copied, "shared:" + copied} {
		r.sameLines(splitLines(r.mrnode("cat", location)), counts.lines())
	}
	again := splitLines(r.mrnode("run", binaries.Path("wordcount"), "-i", "mr:counts", "--reducers=1"))
	r.sameLines(again, countWords(counts.lines()))

	r.sameLines(r.datasetNames(), []string{"counts", "my/text"})
	r.mrnode("rm", "mr:counts", "mr:my/text")
	r.sameLines(r.datasetNames(), nil)
	r.mentions(r.fails("cat", "mr:counts"), "counts")
	r.awaitClean()
}

func TestCompressedFilesInADatasetReadAsText(t *testing.T) {
	r := newCluster(t, 1)
	var packed strings.Builder
	text := chunkyText(3)
	w, err := gzip.NewWriterLevel(&packed, gzip.NoCompression) // so that it lies in several stripes
	r.must(err)
	_, err = w.Write([]byte(text))
	r.must(errors.Join(err, w.Close()))
	dir := r.writeTree("in", tree{"a.GZ": packed.String(), "b": "plain\n"})
	r.mrnode("put", dir, "mr:in")
	lines := splitLines(text + "plain\n")
	for _, location := range []string{"mr:in", dir, "shared:" + dir} {
		r.sameLines(splitLines(r.mrnode("cat", location)), lines)
	}
	r.sameLines(splitLines(r.mrnode("run", binaries.Path("wordcount"), "-i", "mr:in", "--reducers=1")), countWords(lines))
}

func TestCatReadsOnlyWhatNodesAllow(t *testing.T) {
	r := newRig(t)
	r.join("--label=site=a")
	other := r.join()
	r.settle()
	long := chunkyText(1)
	dir := r.writeTree("own", tree{"1": "one\n", "2": "", "3": long})
	if got := r.mrnode("cat", "each:"+dir); got != strings.Repeat("one\n"+long, 2) {
		t.Errorf("two nodes' files came as %d bytes", len(got))
	}
	r.sameLines(splitLines(r.mrnode("cat", "each:"+dir+"/1", "--on=site=a")), []string{"one"})
	r.mentions(r.fails("cat", "each:"+dir+"/none"), "none")
	r.must(os.Symlink(other.LogFile, filepath.Join(dir, "link")))
	for _, scheme := range []string{"each:", "shared:"} {
		r.mentions(r.fails("cat", scheme+other.LogFile), "--allow")
		r.mentions(r.fails("cat", scheme+dir+"/link"), "--allow")
	}
	put := r.begin(r.CLI(), "put", dir+"/1", "mr:few")
	put.succeeds()
	r.mentions(put.stderr.String(), "only 2 nodes")
}

func TestMapsRunWhereTheirStripesAre(t *testing.T) {
	r := newCluster(t, 5)
	files := r.putChunks("text", 10)
	r.must(hasCopies(r.Nodes, 11))
	id := strings.TrimSpace(r.mrnode("run", "--detach", binaries.Path("wordcount"), "-i", "mr:text", "--reducers=1", "--set=speculate=false"))
	r.sameLines(splitLines(r.mrnode("wait", id)), countWords(splitLines(files["text"])))
	info, err := r.CLI().Status(r.ctx, id)
	r.must(err)
	local, fetched := info.Counters["mrnode"]["local-input-bytes"], info.Counters["mrnode"]["fetched-input-bytes"]
	// Maps that were placed at random would find 60% of it, and an idle slot may take a map that is not its own.
	if local+fetched != int64(len(files["text"])) || fetched > local/3 {
		t.Errorf("of %d bytes, %d were local and %d fetched", len(files["text"]), local, fetched)
	}
	r.await(func() error { return hasCopies(r.Nodes, 11) })
}

func TestDatasetIsRepairedAfterEachLoss(t *testing.T) {
	r := newCluster(t, 5, hasty)
	files := r.putChunks("text", 6)
	r.Nodes[4].Kill()
	r.await(func() error { return hasCopies(r.others(), 7) }) // after the grace
	r.Nodes[3].Kill()
	r.awaitRoster(func(list roster) bool { return list.of(r.Nodes[3]).State == "dead" })
	r.datasetIs("mr:text", files)

	r.start(r.Nodes[3], r.Nodes[4])
	r.await(func() error { return hasCopies(r.Nodes, 7) }) // the surplus goes
	r.datasetIs("mr:text", files)
}

func TestDamagedChunksAreNeverReadAndAreReplaced(t *testing.T) {
	r := newCluster(t, 3)
	files := r.putChunks("text", 2)
	damage := func(nodes ...*fleet.Node) (good map[string][]byte) {
		good = map[string][]byte{}
		for _, n := range nodes {
			for _, path := range dataChunks(n) {
				content, err := os.ReadFile(path)
				r.must(err)
				good[path] = slices.Clone(content)
				content[len(content)/2] ^= 1
				r.must(os.WriteFile(path, content, 0o600))
			}
		}
		return good
	}
	good := damage(r.Nodes[0], r.Nodes[1])
	for _, n := range r.Nodes[:2] {
		if got := r.begin(n.CLI(), "cat", "mr:text").succeeds(); got != files["text"] {
			t.Fatalf("%s gave other bytes than were put", n.Name)
		}
	}
	for path, want := range good {
		r.await(func() error {
			got, _ := os.ReadFile(path)
			return unless(slices.Equal(got, want), "%s is not repaired", path)
		})
	}

	lost := regexp.MustCompile(`mr:text: cannot fetch chunk .*\(node n\d: .*; node n\d: `)
	mustNameTheLoss := func() {
		for _, args := range [][]string{{"get", "mr:text", filepath.Join(r.shared, "copy")}, {"run", "-i", "mr:text", "--map", "wc -l"}} {
			if said := r.fails(args...); !lost.MatchString(said) {
				t.Errorf("%s must name the dataset and the nodes, and says: %s", args[0], said)
			}
		}
	}
	// Running nodes could restore one copy from another before the last had been spoiled.
	spoil := func(change func()) {
		for _, n := range r.Nodes {
			n.Kill()
		}
		change()
		r.start(r.Nodes...)
		r.settle()
	}
	spoil(func() {
		for _, n := range r.Nodes {
			for _, path := range dataChunks(n) {
				if strings.HasPrefix(filepath.Base(path), "1-") { // the second stripe, which the index is not in
					r.must(os.Remove(path))
				}
			}
		}
	})
	mustNameTheLoss()
	spoil(func() { damage(r.Nodes...) })
	mustNameTheLoss()
	if left, _ := os.ReadDir(r.shared); len(left) != 1 {
		t.Errorf("a get that failed left %v", left)
	}
}

func TestDrainMovesADatasetAway(t *testing.T) {
	r := newCluster(t, 4)
	files := r.putChunks("text", 6)
	fullest := slices.MaxFunc(r.Nodes, func(a, b *fleet.Node) int { return len(dataChunks(a)) - len(dataChunks(b)) })
	r.mrnode("drain", fullest.Name)
	r.must(hasCopies(r.others(fullest), 7))
	fullest.Kill()
	r.datasetIs("mr:text", files)
}

func TestRemovedDatasetStaysForItsRunningJob(t *testing.T) {
	r := newCluster(t, 1)
	j := r.prepare(trial{maps: 6, reducers: 2, rules: []string{"wait=go task=map-*"}})
	r.mrnode("put", j.input, "mr:in")
	j.args[slices.Index(j.args, j.input)] = "mr:in"
	j.id = strings.TrimSpace(r.mrnode(j.run("--detach")...))
	r.awaitEvents(2, "wait", "*", "*")

	r.mrnode("rm", "mr:in")
	r.mrnode("put", r.writeTree("other", tree{"f": "other words\n"}), "mr:in")
	r.mrnode("rm", "mr:in")
	r.await(func() error { // so a sweep has come after both removals
		return unless(len(dataChunks(r.Nodes[0])) == 2, "want the first dataset alone, got %v", dataChunks(r.Nodes[0]))
	})
	r.open("go")
	j.succeeds()
	r.awaitEmpty()
}

func TestInterruptedPutLeavesNothing(t *testing.T) {
	r := newCluster(t, 1)
	endless := filepath.Join(r.writeTree("in", tree{"sparse": ""}), "sparse")
	r.must(os.Truncate(endless, 1<<40))
	interrupt := func(name string, signal syscall.Signal, status int) {
		put := r.begin(r.CLI(), "put", endless, name)
		r.await(func() error { return unless(len(dataChunks(r.Nodes[0])) > 0, "no chunk has come") })
		r.must(put.Process.Signal(signal))
		put.exits(status)
		r.sameLines(r.datasetNames(), nil)
		r.fails("cat", name)
	}
	interrupt("mr:data", syscall.SIGINT, 1)
	r.awaitClean()
	interrupt("mr:data", syscall.SIGKILL, -1) // the name was free again at once
}

func TestResourcesAndProgramsAreSharedAndEvicted(t *testing.T) {
	r := newCluster(t, 1, "--patience=1s")
	dir := r.writeTree("resources", tree{"table.txt": chunkyText(1), "tool": "#!/bin/sh\n"})
	r.must(os.Chmod(filepath.Join(dir, "tool"), 0o700))
	flags := []string{"--file", filepath.Join(dir, "table.txt"), "--file", filepath.Join(dir, "tool")}
	r.mentions(r.fails(r.prepare(trial{maps: 1, reducers: 1, flags: flags}).run("--file", filepath.Join(dir, "tool"))...), "would both be")

	var jobs []*job
	var seen [2][]fs.FileInfo
	for i := range seen {
		j := r.submit(trial{maps: 1, reducers: 1, output: fmt.Sprint("out", i), flags: flags, rules: []string{"wait=go task=map-0"}})
		jobs = append(jobs, j)
		r.awaitEvents(i+1, "wait", "*", "*")
		for _, pattern := range []string{"work/%s/task-*/table.txt", "work/%s/task-*/tool", "chunks/%s-0/*"} {
			paths, _ := filepath.Glob(filepath.Join(r.Nodes[0].Dir, fmt.Sprintf(pattern, j.id)))
			for _, path := range paths {
				info, err := os.Lstat(path)
				r.must(err)
				if info.Name() == "tool" || info.Size() > 1<<20 { // small chunks are quicker sent than asked for
					seen[i] = append(seen[i], info)
				}
			}
		}
	}
	if len(seen[0]) < 4 || !slices.EqualFunc(seen[0], seen[1], os.SameFile) {
		t.Fatalf("the jobs do not share the same %d files", len(seen[0]))
	}
	if table, tool := seen[1][0].Mode(), seen[1][1].Mode(); table != 0o444 || tool != 0o555 {
		t.Errorf("the resources have the modes %v and %v", table, tool)
	}
	r.open("go")
	for _, j := range jobs {
		j.succeeds()
	}
	r.awaitEmpty()
}
