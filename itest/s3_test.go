package itest

import (
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"mrnode/itest/fleet"
	"mrnode/node/location/s3store/s3test"
)

var s3 s3test.Server

const bucketURL = "s3://" + s3test.Bucket + "/"

var noKeys = []string{"AWS_ACCESS_KEY_ID=", "AWS_SECRET_ACCESS_KEY="}

func newS3Rig(t *testing.T) *rig {
	t.Helper()
	go s3.Start() // while the test waits for its turn
	r := newRig(t)
	s3.Need(t)
	return r
}

// withS3 is the prefix of a command that reaches the server at endpoint.
func withS3(endpoint string, env ...string) []string {
	return append([]string{"env"}, s3.Env(endpoint, env...)...)
}

func (r *rig) joinWithS3(endpoint string, env ...string) *fleet.Node {
	r.Helper()
	n := r.add()
	n.Prefix = withS3(endpoint, env...)
	r.start(n)
	return n
}

// prepareInS3 is like prepare, with the input in two objects under NAME-in, and the output at NAME.
func (r *rig) prepareInS3(t trial) *job {
	r.Helper()
	j := r.prepare(t)
	text, err := os.ReadFile(j.input)
	r.must(err)
	half := len(j.lines) / 2 * lineSize
	s3.Put(r, map[string]string{t.output + "-in/a": string(text[:half]), t.output + "-in/deep/b": string(text[half:]), t.output + "-in/_hidden": "x"})
	j.args[slices.Index(j.args, "-i")+1], j.args[slices.Index(j.args, "-o")+1] = bucketURL+t.output+"-in", bucketURL+t.output
	return j
}

// download copies all that is under the job's prefix to its output directory, once no upload is open there.
func (j *job) download() {
	r := j.rig
	r.Helper()
	r.await(func() error {
		uploads, names := s3.Uploads(r, j.output), s3.Names(r, j.output)
		staged := slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(name, "_mrnode") })
		return unless(len(uploads) == 0 && !staged, "there are uploads of %q, and objects %q", uploads, names)
	})
	r.must(os.Mkdir(j.outputDir, 0o755))
	for _, name := range s3.Names(r, j.output) {
		r.must(os.WriteFile(filepath.Join(j.outputDir, name), []byte(s3.Get(r, j.output+"/"+name)), 0o644))
	}
}

func (j *job) succeedsInS3() fleet.JobInfo {
	j.rig.Helper()
	j.await(fleet.JobInfo.Ended)
	j.rig.mrnode("wait", j.id)
	j.download()
	return j.succeeds()
}

func TestS3JobOutlivesItsLeaderAndHidesALoser(t *testing.T) {
	r := newS3Rig(t)
	var stalled atomic.Value // the first upload of one part, which never gets through
	endpoint := s3.Proxy(t, func(request *http.Request) s3test.Mishap {
		if query := request.URL.Query(); strings.HasSuffix(request.URL.Path, "/slow/part-00000") && query.Has("partNumber") {
			if id := query.Get("uploadId"); stalled.CompareAndSwap(nil, id) || stalled.Load() == id {
				return s3test.Stall
			}
		}
		return s3test.None
	})
	for range 3 {
		r.joinWithS3(endpoint)
	}
	r.settle()

	slow := r.prepareInS3(trial{maps: 2, reducers: 4, output: "slow", speculate: true})
	slow.submitted()
	slow.succeedsInS3()
	if backups := r.events("start", "reduce-0", "*"); len(backups) < 2 {
		t.Errorf("the stalled reduce was not overtaken: %v", backups)
	}

	j := r.prepareInS3(trial{maps: 6, reducers: 4, ids: true, output: "failover", rules: []string{"wait=go task=reduce-3"}})
	j.submitted()
	j.awaitDone(6, 3)
	if names := s3.Names(r, j.output); slices.ContainsFunc(names, func(name string) bool { return !strings.HasPrefix(name, "_mrnode") }) {
		t.Errorf("%q are visible before the job has ended", names)
	}
	r.leader().Kill()
	r.open("go")
	j.succeedsInS3()
	r.mentions(r.fails(j.run()...), `output "s3://data/failover" already exists`)

	for _, path := range fleet.Files(r.dir) {
		if content, _ := os.ReadFile(path); strings.Contains(string(content), s3.Secret) || strings.Contains(string(content), s3.KeyID) {
			t.Errorf("%s holds a credential", path)
		}
	}
}

func TestS3JobPassesOverNodesThatCannotUseIt(t *testing.T) {
	r := newS3Rig(t)
	j := r.prepareInS3(trial{maps: 8, reducers: 3, output: "mixed"})
	keyless := r.joinWithS3(s3.URL, noKeys...)
	r.mentions(r.fails(j.run()...), "n1 has no S3 credentials", "AWS_ACCESS_KEY_ID")
	r.joinWithS3(s3.URL, "AWS_SECRET_ACCESS_KEY=wrong")
	r.mentions(r.fails(j.run()...), "does not accept the S3 credentials of node n2")

	r.joinWithS3(s3.URL)
	r.settle()
	j.args = slices.Concat([]string{"--set", "attempts=1"}, j.args)
	j.submitted()
	info := j.succeedsInS3()
	if len(info.Failures) == 0 || len(r.events("start", "*", keyless.Name)) > 0 {
		t.Errorf("want faults of n2 and nothing run on n1, got %+v and %v", info.Failures, r.events("start", "*", "*"))
	}
	r.sameLines(splitLines(r.mrnode("cat", bucketURL+"mixed-in")), j.lines)

	changed := r.prepareInS3(trial{maps: 8, reducers: 1, output: "changed", rules: []string{"wait=go task=map-*"}})
	changed.submitted()
	r.awaitEvents(1, "wait", "map-*", "*")
	s3.Put(r, map[string]string{"changed-in/a": "new\n", "changed-in/deep/b": "new\n"})
	r.open("go")
	r.mentions(changed.fails(), `input "s3://data/changed-in/`, "was replaced or deleted after the job was planned")
}

func TestS3WithNoCluster(t *testing.T) {
	r := newS3Rig(t)
	cli := fleet.CLI{Mrnode: binaries.Mrnode(), Prefix: withS3(s3.URL)}
	j := r.prepareInS3(trial{maps: 2, reducers: 50, output: "embedded"}) // more parts than keys
	r.mentions(r.begin(cli, j.run("--local", "--dry-run")...).succeeds(), "s3://data/embedded-in")
	r.begin(cli, j.run("--local")...).succeeds()
	j.download()
	j.checkOutput()

	seen := r.begin(cli, "run", "--local", binaries.Path("trial"), "-i", bucketURL+"embedded/part-*", "--", "-board", r.board, "describe").succeeds()
	if r.mentions(seen, "env:PATH=", "k36\t"); strings.Contains(seen, "AWS_") {
		t.Errorf("a task sees the node's credentials:\n%s", seen)
	}

	failed := r.prepareInS3(trial{maps: 2, reducers: 3, output: "failed", flags: []string{"--slots=1"}, rules: []string{"error task=reduce-2"}})
	r.mentions(r.begin(cli, failed.run("--local")...).fails(), "reduce-2")
	if uploads, names := s3.Uploads(r, "failed"), s3.Names(r, "failed"); len(uploads)+len(names) > 0 {
		t.Errorf("a failed job left uploads of %q, and objects %q", uploads, names)
	}
}

func TestS3KeepsCompressedAndBinaryFiles(t *testing.T) {
	r := newS3Rig(t)
	r.joinWithS3(s3.URL)
	r.settle()
	var lines []string
	random := rand.NewChaCha8([32]byte{})
	for range 5000 { // enough for several ranged reads of the compressed object
		line := make([]byte, 1000)
		_, _ = random.Read(line) // it cannot fail
		lines = append(lines, hex.EncodeToString(line)+"\n")
	}
	big := gzipped(strings.Join(lines[1:], ""))
	s3.Put(r, map[string]string{"zipped/a.GZ": big, "zipped/b c": lines[0], "cut/a.gz": big[:1000]})
	want := strings.Join(slices.Sorted(slices.Values(lines)), "")
	sort := []string{"run", binaries.Path("sort"), "--reducers=2", "--split-size=1MiB", "-i"}
	r.mrnode(append(sort, bucketURL+"zipped", "-o", bucketURL+"sorted", "--set=compress=zstd")...)
	r.sameLines(s3.Names(r, "sorted"), []string{"_SUCCESS", "part-00000.zst", "part-00001.zst"})
	r.prints(want, "cat", bucketURL+"sorted")
	r.mentions(r.fails(append(sort, bucketURL+"cut")...), "s3://data/cut/a.gz", "truncated")
	r.mentions(r.fails("cat", bucketURL+"cut"), "s3://data/cut/a.gz", "truncated")

	formats := []string{"run", binaries.Path("formats"), "--reducers=4", "-i"} // more parts than keys
	r.mrnode(append(formats, bucketURL+"sorted/_SUCCESS", "-i", bucketURL+"zipped/b*", "-o", bucketURL+"sizes", "--set=compress=gzip", "--", "sizes")...)
	manifest := len(s3.Get(r, "sorted/_SUCCESS"))
	sizes := fmt.Sprintf("_SUCCESS\t%d\nb c\t2001\n", manifest)
	r.prints(sizes, "cat", bucketURL+"sizes/*.mrb.gz")
	r.prints(fmt.Sprintf("%d\t_SUCCESS\n2001\tb c\n", manifest), append(formats, bucketURL+"sizes", "--", "by-size")...)

	alone := fleet.CLI{Mrnode: binaries.Mrnode(), Prefix: withS3(s3.URL)}
	r.sameLines(splitLines(r.begin(alone, "cat", "--local", bucketURL+"sizes").succeeds()), splitLines(sizes))
	r.mentions(r.begin(alone, "cat", "--local", bucketURL+"absent").fails(), "s3://data/absent")
	r.begin(alone, "cat", "--local", "mr:sizes").exits(2)
	alone.Prefix = withS3(s3.URL, noKeys...)
	r.mentions(r.begin(alone, "cat", "--local", bucketURL+"sizes").fails(), "no S3 credentials")
}
