package itest

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"mrnode/itest/fleet"
)

// ownDir is one path that leads to a different directory on each node, since each has its own working directory.
const ownDir = "/proc/self/cwd"

const ownLogs = "each:" + ownDir + "/*.log*"

// newOwners is a cluster whose nodes each have files of their own, and a label "id" with their name.
func newOwners(t *testing.T, nodes int) *rig {
	r := newRig(t, hasty, "--allow", ownDir)
	for range nodes {
		r.joinAsOwner()
	}
	r.settle()
	return r
}

func (r *rig) own(node, name string) string { return filepath.Join(r.dir, node+"-own", name) }

// writeOwn gives a node a file with the input of some maps, starting at that line.
func (r *rig) writeOwn(node, name string, first, maps int) (lines []string) {
	r.Helper()
	for i := range maps * linesPerMap {
		lines = append(lines, inputLine(first+i))
	}
	r.must(os.WriteFile(r.own(node, name), []byte(strings.Join(lines, "\n")+"\n"), 0o644))
	return lines
}

// ownJob is a trial over the nodes' own logs, which are expected to give those lines.
func (r *rig) ownJob(output string, lines, flags []string, rules ...string) *job {
	j := r.prepare(trial{reducers: 2, output: output, lines: lines, flags: flags, rules: rules})
	j.args[slices.Index(j.args, "-i")+1] = ownLogs
	return j
}

func (j *job) submitted() *job {
	j.id = strings.TrimSpace(j.rig.mrnode(j.run("--detach")...))
	return j
}

type ownStatus struct {
	Awaited []string
	Nodes   []ownShare
}

type ownShare struct {
	Node, State  string
	Files, Bytes int
	Skipped      bool
	Unfinished   int `json:"unfinished_lines"`
}

func (j *job) ownStatus() (status ownStatus) {
	j.rig.must(json.Unmarshal([]byte(j.rig.mrnode("status", j.id, "--json")), &status))
	return status
}

// covers checks what the job's manifest says of the nodes.
func (j *job) covers(want ...ownShare) {
	j.rig.Helper()
	var manifest ownStatus
	data, err := os.ReadFile(filepath.Join(j.outputDir, "_SUCCESS"))
	j.rig.must(errors.Join(err, json.Unmarshal(data, &manifest)))
	if !slices.Equal(manifest.Nodes, want) {
		j.rig.Errorf("the manifest covers %+v, want %+v", manifest.Nodes, want)
	}
}

func TestOwnFilesAreMappedWhereTheyLie(t *testing.T) {
	r := newOwners(t, 3)
	first := slices.Concat(r.writeOwn("n1", "a.log", 0, 2), r.writeOwn("n1", "b.log", 200, 1))
	lines := slices.Concat(first, r.writeOwn("n2", "a.log", 300, 2))
	writer, err := os.OpenFile(r.own("n2", "a.log"), os.O_WRONLY|os.O_APPEND, 0)
	r.must(err)
	defer writer.Close()
	_, err = writer.WriteString("half a li")
	r.must(err)

	j := r.ownJob("out", lines, nil)
	command := r.begin(r.CLI(), j.run()...)
	command.succeeds()
	r.mentions(command.stderr.String(), "read 3 files (4.9KiB) on n1, n2", "left out 1 half-written record", "no file matches on n3")
	j.checkOutput()
	j.covers(ownShare{Node: "n1", Files: 2, Bytes: 3000}, ownShare{Node: "n2", Files: 1, Bytes: 2000, Unfinished: 1}, ownShare{Node: "n3"})
	if here, there := r.events("start", "map-[012]", "n1"), r.events("start", "map-[34]", "n2"); len(here) != 3 || len(there) != 2 {
		t.Errorf("the maps ran as %v", r.events("start", "map-*", "*"))
	}
	r.mentions(r.mrnode("status", "1"), "covered", "no file matches")

	r.ownJob("selected", first, []string{"--on", "id=n1"}).submitted().succeeds()
	r.mentions(r.ownJob("none", nil, []string{"--on", "id=n3"}).submitted().fails(), "no file matches", "on any node")
	r.mentions(r.ownJob("bad", nil, nil, "error node=n2").submitted().fails(), "n2:"+ownDir+"/a.log, offset")
	r.mrnode("kill", "--discard", "3")
	r.mrnode("kill", "--discard", "4")
	r.awaitClean()
}

func TestOwnFilesAreConfined(t *testing.T) {
	r := newOwners(t, 2)
	for _, path := range []string{r.dir + "/*.log", ownDir + "/../n1.log"} {
		r.mentions(r.fails("run", binaries.Path("trial"), "-i", "each:"+path), "node n1", "--allow")
	}
	r.must(os.Symlink("../n1.log", r.own("n2", "link.log")))
	j := r.ownJob("out", nil, nil)
	r.mentions(r.fails(j.run("--dry-run")...), "link.log", "node n2", "--allow")
	r.mentions(j.submitted().fails(), "link.log", "node n2", "--allow")
}

func TestOwnFilesMixWithOtherInputsAndSortEvenly(t *testing.T) {
	r := newOwners(t, 3)
	// No two places have the same keys or as many, so only samples that are merged by weight can cut them evenly.
	lines := slices.Concat(r.writeOwn("n1", "a.log", 0, 400), r.writeOwn("n2", "a.log", 40_000, 50), r.writeOwn("n3", "shared.txt", 45_000, 150),
		r.writeOwn("n3", "uploaded.txt", 60_000, 200))
	r.must(os.Rename(r.own("n3", "shared.txt"), r.shared+"/in"))
	args := []string{"run", binaries.Path("sort"), "-i", "shared:" + r.shared + "/in", "-i", ownLogs, "-i", r.own("n3", "uploaded.txt"), "--reducers", "8", "-o", r.dir + "/out"}

	var survey struct {
		Nodes        []string
		Inputs       []ownShare
		Files, Bytes int
	}
	r.must(json.Unmarshal([]byte(r.mrnode(append(args, "--dry-run", "--json")...)), &survey))
	want := []ownShare{{Files: 1, Bytes: 150_000}, {Node: "n1", Files: 1, Bytes: 400_000}, {Node: "n2", Files: 1, Bytes: 50_000}, {Node: "n3"}, {Files: 1, Bytes: 200_000}}
	if !slices.Equal(survey.Inputs, want) || len(survey.Nodes) != 3 || survey.Files != 4 || survey.Bytes != 800_000 {
		t.Errorf("the dry run found %+v", survey)
	}
	if jobs := r.mrnode("jobs", "--json"); strings.TrimSpace(jobs) != "[]" {
		t.Errorf("the dry run left %s", jobs)
	}
	r.awaitClean()

	r.mrnode(args...)
	output := r.readOutput(r.dir + "/out")
	r.sameLines(output.lines(), lines)
	for _, part := range output.Parts {
		if part.Size < 90_000 || part.Size > 110_000 {
			t.Errorf("%s has %d of 800,000 bytes", part.Name, part.Size)
		}
	}
}

func TestOwnFilesMayGrowAndRotateButNotBeRewritten(t *testing.T) {
	r := newOwners(t, 1)
	lines := slices.Concat(r.writeOwn("n1", "a.log", 0, 4), r.writeOwn("n1", "a.log.1", 400, 4))
	j := r.ownJob("rotated", lines, nil, "wait=rotated task=map-*", "error first task=map-0").submitted()
	r.awaitEvents(2, "wait", "map-*", "n1")
	grown := r.writeOwn("n1", "a.log", 0, 5)
	r.must(errors.Join(os.Rename(r.own("n1", "a.log.1"), r.own("n1", "a.log.2")), os.Rename(r.own("n1", "a.log"), r.own("n1", "a.log.1"))))
	r.writeOwn("n1", "a.log", len(grown), 4)
	r.open("rotated")
	j.succeeds()

	j = r.ownJob("rewritten", nil, nil, "wait=rewritten task=map-*").submitted()
	r.awaitEvents(4, "wait", "map-*", "n1")
	r.writeOwn("n1", "a.log.2", 5000, 8)
	r.open("rewritten")
	r.mentions(j.fails(), `a.log.2" on node n1 was rewritten`)
}

func TestANodeThatHasFinishedItsMapsMayVanish(t *testing.T) {
	r := newOwners(t, 3)
	gone := r.others(r.leader())[0]
	var lines []string
	for _, n := range r.Nodes {
		lines = append(lines, r.writeOwn(n.Name, "a.log", len(lines), 2)...)
	}
	// The others' slots are held, so no reduce has begun when the node goes.
	rest := r.others(gone)
	j := r.ownJob("out", lines, []string{"--missing", "fail", "--set", "await=1ms"},
		"wait=go task=map-* node="+rest[0].Name, "wait=go task=map-* node="+rest[1].Name).submitted()
	j.awaitDone(2, 0)
	gone.Kill()
	r.must(os.RemoveAll(gone.Dir))
	r.awaitRoster(func(list roster) bool { return list.of(gone).State == "dead" })
	// Nor is it enough that the survivors hold the output in memory, or unsynced.
	for _, n := range rest {
		n.Kill()
		origins, _ := filepath.Glob(n.Dir + "/shuffle/*/ORIGIN")
		for _, origin := range origins {
			r.must(os.WriteFile(origin, []byte("2 an-earlier-boot"), 0o600))
		}
	}
	r.start(rest...)
	r.open("go")
	j.succeeds()
	j.covers(ownShare{Node: "n1", Files: 1, Bytes: 2000}, ownShare{Node: "n2", Files: 1, Bytes: 2000}, ownShare{Node: "n3", Files: 1, Bytes: 2000})
}

func TestANodeThatIsAwayAtSubmission(t *testing.T) {
	r := newOwners(t, 3)
	present := slices.Concat(r.writeOwn("n1", "a.log", 0, 1), r.writeOwn("n2", "a.log", 100, 1))
	all := slices.Concat(present, r.writeOwn("n3", "a.log", 200, 1))
	away := r.Node("n3")
	away.Kill()
	r.awaitRoster(func(list roster) bool { return list.of(away).State == "dead" })

	waiting := r.ownJob("waiting", all, nil)
	r.mentions(r.mrnode(waiting.run("--dry-run")...), "away", "2 files")
	r.mentions(r.fails(waiting.run("--dry-run", "--missing", "fail")...), "away: n3")
	waiting.submitted()
	r.mentions(r.ownJob("failing", nil, []string{"--missing", "fail"}).submitted().fails(), "away: n3", "--missing skip")
	r.mentions(r.ownJob("impatient", nil, []string{"--set", "await=300ms"}).submitted().fails(), "away: n3", "waited 300ms")

	skipping := r.ownJob("skipping", present, []string{"--missing", "skip"})
	command := r.begin(r.CLI(), skipping.run()...)
	command.succeeds()
	r.mentions(command.stderr.String(), "the output is partial", "skipped: n3")
	skipping.checkOutput()
	skipping.covers(ownShare{Node: "n1", Files: 1, Bytes: 1000}, ownShare{Node: "n2", Files: 1, Bytes: 1000}, ownShare{Node: "n3", Skipped: true})

	if status := waiting.ownStatus(); fmt.Sprint(status.Awaited) != "[n3]" || status.Nodes[0].State != "listed" || status.Nodes[2].State != "awaited" {
		t.Errorf("the job that waits shows %+v", status)
	}
	r.mentions(r.mrnode("status", waiting.id), "Awaited", "n3")
	r.start(away)
	waiting.succeeds()
}

func TestANodeThatLeavesInMidJobIsAwaitedOrSkippedWhole(t *testing.T) {
	t.Parallel()
	for _, missing := range []string{"wait", "skip"} {
		t.Run(missing, func(t *testing.T) {
			r := newOwners(t, 3)
			lines := slices.Concat(r.writeOwn("n1", "a.log", 0, 1), r.writeOwn("n2", "a.log", 100, 1))
			if theirs := r.writeOwn("n3", "a.log", 200, 3); missing == "wait" {
				lines = append(lines, theirs...)
			}
			j := r.ownJob("out", lines, []string{"--missing", missing}, "wait=go task=map-4").submitted()
			j.await(func(info fleet.JobInfo) bool { return info.Maps.Done == 4 })
			r.Node("n3").Kill()
			r.open("go")
			if missing == "wait" {
				j.await(func(info fleet.JobInfo) bool { return strings.Contains(info.Waiting, "still to be read: n3") })
				r.start(r.Node("n3"))
			}
			j.succeeds()
			r.started("map-[23]", 2)
		})
	}
}
