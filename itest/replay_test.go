package itest

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"mrnode/itest/fleet"
)

// TestLookingIntoFailures shares one cluster among the stories of replay and logs. The last kills a node.
func TestLookingIntoFailures(t *testing.T) {
	r := newRig(t, "--allow", ownDir)
	for range 2 {
		r.joinAsOwner()
	}
	r.settle()
	for _, story := range []struct {
		name string
		tell func(*rig)
	}{
		{"replay a map", replayMap},
		{"replay from each place", replayFromEachPlace},
		{"replay a reduce", replayReduce},
		{"replay a stage", replayStage},
		{"replay commands", replayCommands},
		{"replay refuses", replayRefuses},
		{"logs of a job", logsOfAJob},
		{"logs followed", logsFollowed},
		{"after a node has gone", afterNodeHasGone},
	} {
		t.Run(story.name, func(t *testing.T) {
			own := *r
			own.T = t
			own.startClock()
			story.tell(&own)
		})
	}
}

func TestReplayReadsS3WithANodesCredentials(t *testing.T) {
	r := newS3Rig(t)
	r.joinWithS3(s3.URL)
	r.settle()
	s3.Put(t, map[string]string{"replayed/a": "first\n", "replayed/b": strings.Repeat("filler\n", 20_000) + "error\n"})
	id, _ := r.failing(binaries.Path("noisy"), "-i", bucketURL+"replayed")
	keyless := r.CLI()
	keyless.Prefix = withS3(s3.URL, noKeys...)
	r.mentions(r.begin(keyless, "replay", id).fails(), "("+bucketURL+"replayed/b, offset 140000): told to fail", "That is how it failed")
}

// failing runs a job that must fail at its first attempt, and gives its ID and the message.
func (r *rig) failing(args ...string) (id, message string) {
	r.Helper()
	id = strings.TrimSpace(r.mrnode(slices.Concat([]string{"run", "--detach", "--set=attempts=1"}, args)...))
	return id, r.fails("wait", id)
}

func (r *rig) sameText(got, want string) {
	r.Helper()
	if got != want {
		r.Errorf("got %d bytes %.300q, want %d bytes %.300q", len(got), got, len(want), want)
	}
}

func replayMap(r *rig) {
	dir := r.writeTree("map", tree{"in": "hello\ncontrol\npanic\n", "motto": "onward"})
	id, message := r.failing(binaries.Path("noisy"), "-i", dir+"/in", "--file", dir+"/motto", "--set=greeting=ahoy", "--on=id=n2", "--", "a b")
	r.mentions(message, `"mrnode replay `+id+`"`)
	before := r.mrnode("status", id, "--json")

	stdout, stderr := r.outcome(1, "replay", id)
	r.sameText(stdout, `ahoy from map-0 on n2 with ["a b"] and "onward"`+"\n\x1b[2Jcafé\t\xff")
	r.mentions(stderr, "about to panic\n", "/in, offset 14): panic: told to", "noisy/main.go", "That is how it failed on n2.")
	r.mentions(message, "/in, offset 14): panic: told to")

	_, stderr = r.outcome(0, "replay", id, "map-0", "--program", binaries.Path("wordcount"))
	r.mentions(stderr, "task map-0 succeeds now; on n2 it failed: panic: told to")

	held := r.CLI().Command(r.ctx, "replay", id, "--debug")
	keys, err := held.StdinPipe()
	r.must(err)
	screen, err := held.StderrPipe()
	r.must(err)
	r.must(held.Start())
	var pid int
	shown := bufio.NewReader(screen)
	for pid == 0 {
		line, err := shown.ReadString('\n')
		r.must(err)
		_, _ = fmt.Sscanf(line, "mrnode: the task is process %d", &pid) // some lines say other things
	}
	arguments, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
	r.must(err)
	r.sameText(string(arguments), "noisy\x00a b\x00")
	_, err = io.WriteString(keys, "\n")
	r.must(err)
	rest, _ := io.ReadAll(shown)
	if err := held.Wait(); exitStatus(err) != 1 || fleet.Alive(pid) {
		r.Errorf("the replay ended with %v, and its process runs: %t", err, fleet.Alive(pid))
	}
	r.mentions(string(rest), fmt.Sprint("dlv attach ", pid), "panic: told to")

	r.sameText(r.mrnode("status", id, "--json"), before)
}

// The bad line lies in the third split, and in the second extent of a read through a node.
func replayFromEachPlace(r *rig) {
	filler := strings.Repeat(strings.Repeat("x", 999)+"\n", 5000)
	dir := r.writeTree("places", tree{"in": filler + "exit\n" + "after\n"})
	r.must(os.Link(dir+"/in", r.own("n2", "in")))
	r.mrnode("put", dir+"/in", "mr:places")
	own := "each:" + ownDir + "/in"
	var id string
	for _, input := range []string{dir + "/in", "mr:places", "shared:" + dir + "/in", own} {
		var message string
		id, message = r.failing(binaries.Path("noisy"), "-i", input, "--split-size=2MiB")
		failure := regexp.MustCompile(`\(\S*in, offset 5000000\): the task process exited with status 3: about to exit`).FindString(message)
		if failure == "" {
			r.Fatalf("with %s: %s", input, message)
		}
		entry := r.begin(r.Node("n1").CLI(), "replay", id)
		r.mentions(entry.fails(), failure, "That is how it failed")
	}

	r.must(os.Remove(r.own("n2", "in")))
	r.must(os.WriteFile(r.own("n2", "in"), []byte("another\n"), 0o644))
	r.mentions(r.fails("replay", id), "cannot replay map-2: ", "/in")
	r.must(os.Remove(r.own("n2", "in")))
	r.must(os.Symlink(filepath.Join(r.dir, "n1.log"), r.own("n2", "in")))
	r.mentions(r.fails("replay", id), "cannot replay map-2: ", "--allow")
	r.must(os.Remove(r.own("n2", "in")))
}

func replayReduce(r *rig) {
	var lines []string
	for node, name := range []string{"n1", "n2"} {
		lines = append(lines, r.writeOwn(name, "reduce.txt", node*2*linesPerMap, 2)...)
	}
	output := filepath.Join(r.dir, "reduced")
	id, message := r.failing(binaries.Path("trial"), "-i", "each:"+ownDir+"/reduce.txt", "-o", output, "--reducers=2",
		fmt.Sprint("--split-size=", linesPerMap*lineSize), "--", "-board", r.board, "error record=k07 task=reduce-* until=mended")
	const failure = `(key "k07"): trial fails as told`
	r.mentions(message, failure)
	kept := filepath.Join(r.dir, "kept")
	r.mentions(r.fails("replay", id, "-o", kept), failure, "That is how it failed")

	r.open("mended")
	_, stderr := r.outcome(0, "replay", id, "-o", kept)
	r.mentions(stderr, "succeeds now", "what it wrote is in "+kept)
	r.mentions(r.fails("replay", id, "-o", kept), "exists")

	r.mrnode("retry", id)
	r.mrnode("wait", id)
	r.sameLines(r.readOutput(output).sorted(), countWords(lines))
	parts, err := os.ReadDir(kept)
	if err != nil || len(parts) != 1 {
		r.Fatalf("the replay kept %v: %v", parts, err)
	}
	r.sameText(r.matching(kept, parts[0].Name()), r.matching(output, parts[0].Name()))
	r.mentions(r.fails("replay", id, "reduce-0"), "has succeeded", "keep")
}

func replayStage(r *rig) {
	dir := r.writeTree("stages", tree{"orders": "ann 10\nann 1\ndoomed 7\n", "customers": "city,name\nOslo,ann\n"})
	id, _ := r.failing(binaries.Path("pipeline"), "-i", "orders="+dir+"/orders", "-i", "customers="+dir+"/customers", "--set=least=5", "-o", "mr:stages")
	r.mentions(r.fails("replay", id), "task totals/reduce-", "exited with status 4", "That is how it failed")

	kept := filepath.Join(r.dir, "sides")
	_, stderr := r.outcome(0, "replay", id, "totals/map-0", "-o", kept)
	r.mentions(stderr, "task totals/map-0 succeeded", "it wrote no part")
	r.sameText(r.matching(kept, "_small/*"), "ann\t1\n")

	r.mentions(r.fails("replay", id, "map-0"), "needs its stage", "totals/map-0 or join/map-0")
	r.mentions(r.fails("replay", id, "totls/map-0"), `no stage "totls"`)
	r.mentions(r.fails("replay", id, "join/map-0"), "has not come as far as join/map-0")
}

func replayCommands(r *rig) {
	dir := r.writeTree("commands", tree{"in": "b\na\n", "map.sh": "echo broken >&2; exit 7\n", "fixed/map.sh": "tr a-z A-Z\n"})
	id, _ := r.failing("-i", dir+"/in", "--file", dir+"/map.sh", "--map", "sh map.sh")
	r.mentions(r.fails("replay", id), "\nbroken\n", "status 7", "That is how it failed")
	kept := filepath.Join(r.dir, "mapped")
	r.mrnode("replay", id, "--file", dir+"/fixed/map.sh", "-o", kept)
	r.sameText(r.matching(kept, "part-00000"), "B\nA\n")
	_, stderr := r.outcome(2, "replay", id, "--program", binaries.Path("noisy"))
	r.mentions(stderr, "runs commands")

	r.fails("stream", "-D", "mapreduce.reduce.maxattempts=1", "-input", dir+"/in", "-output", filepath.Join(r.dir, "streamed"),
		"-cmdenv", "HUE=red", "-mapper", "cat", "-reducer", `sh -c 'echo $HUE $(cat) >&2; exit 5'`)
	jobs := r.jobs()
	r.mentions(r.fails("replay", jobs[len(jobs)-1].ID), "\nred a b\n", "task reduce-0 failed", "status 5")
}

func replayRefuses(r *rig) {
	dir := r.writeTree("refusals", tree{"in": "error\n"})
	id, _ := r.failing(binaries.Path("noisy"), "-i", dir+"/in")
	for task, phrase := range map[string]string{"map-9": "no task map-9", "reduce-0": "map-0, which is not done", "plan": "neither a map nor a reduce"} {
		r.mentions(r.fails("replay", id, task), phrase)
	}
	r.mentions(r.fails("replay", "9999"), "9999")
	id, message := r.failing(binaries.Path("noisy"), "-i", dir+"/in", "--set=keep=0")
	r.mentions(r.fails("replay", id), "no longer kept", "keep=0")
	if strings.Contains(message, "replay") {
		r.Errorf("a job that can't be replayed points there: %s", message)
	}
}
