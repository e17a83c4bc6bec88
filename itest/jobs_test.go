package itest

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"mrnode/itest/fleet"
)

func TestDetachedJobKeepsItsOutputUntilCollected(t *testing.T) {
	r := newCluster(t, 3)
	j := r.submit(trial{maps: 6, reducers: 3, rules: []string{"wait=go task=map-*"}})
	r.must(os.Remove(j.input)) // the cluster has its own copy
	r.open("go")
	if info := j.await(fleet.JobInfo.Ended); info.State != "succeeded" || !info.Uncollected {
		t.Fatalf("want an uncollected success, got %+v", info)
	}
	r.leader().Kill()

	j.outputDir = filepath.Join(r.shared, "elsewhere")
	r.leader()
	r.mrnode("wait", j.id, "-o", j.outputDir)
	j.checkOutput()
	r.mentions(r.fails("wait", j.id, "-o", j.outputDir+"2"), "already collected")
	r.awaitClean()
}

func TestInterruptLeavesAClusterJobRunning(t *testing.T) {
	r := newCluster(t, 1)
	j := r.prepare(trial{maps: 2, reducers: 1, rules: []string{"wait=go task=map-0"}})
	client := r.begin(r.CLI(), j.run()...)
	r.awaitEvents(1, "wait", "map-0", "*")
	j.id = r.onlyJob().ID
	r.must(client.Process.Signal(os.Interrupt))
	r.mentions(client.fails(), "mrnode wait "+j.id, "mrnode kill "+j.id)
	r.open("go")
	j.succeeds()
	r.started("map-0", 1)
}

func TestInterruptEndsAnEmbeddedJobWithoutATrace(t *testing.T) {
	r := newRig(t)
	scratch := filepath.Join(r.dir, "scratch")
	r.must(os.Mkdir(scratch, 0o755))
	j := r.prepare(trial{maps: 2, reducers: 2, rules: []string{"spawn task=reduce-1", "hang task=reduce-1"}})
	cli := r.CLI()
	cli.Prefix = []string{"env", "TMPDIR=" + scratch}
	client := r.begin(cli, j.run("--local")...)
	r.awaitEvents(1, "hang", "*", "*")
	if len(fleet.Files(scratch)) == 0 {
		t.Error("the embedded node keeps its files elsewhere")
	}
	if ports := portsOf(client.Process.Pid); len(ports) > 0 {
		t.Errorf("the embedded node has network sockets: %q", ports)
	}
	r.must(client.Process.Signal(os.Interrupt))
	client.fails()
	r.awaitClean()
	if left, _ := os.ReadDir(scratch); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
	if _, err := os.Lstat(j.outputDir); err == nil {
		t.Error("an interrupted job has an output")
	}
}

// portsOf lists a process's TCP and UDP sockets.
func portsOf(pid int) (ports []string) {
	descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	var targets []string
	for _, descriptor := range descriptors {
		target, _ := os.Readlink(descriptor)
		targets = append(targets, target)
	}
	for _, protocol := range []string{"tcp", "tcp6", "udp", "udp6"} {
		table, _ := os.ReadFile("/proc/net/" + protocol)
		for _, row := range splitLines(string(table)) {
			if columns := strings.Fields(row); slices.Contains(targets, "socket:["+columns[9]+"]") {
				ports = append(ports, protocol+" "+columns[1])
			}
		}
	}
	return ports
}

func TestNodeListensOnOnePort(t *testing.T) {
	r := newCluster(t, 1)
	address := fmt.Sprintf("0100007F:%04X", netip.MustParseAddrPort(r.Nodes[0].Addr).Port())
	r.sameLines(slices.Compact(portsOf(r.Nodes[0].PID())), []string{"tcp " + address, "udp " + address})
}

func (r *rig) jobs() (jobs []fleet.JobInfo) {
	r.Helper()
	r.await(func() (err error) {
		jobs, err = r.CLI().Jobs(r.ctx)
		return err
	})
	return jobs
}

func (r *rig) onlyJob() fleet.JobInfo {
	r.Helper()
	jobs := r.jobs()
	if len(jobs) != 1 {
		r.Fatalf("want one job, got %+v", jobs)
	}
	return jobs[0]
}

func TestKeyMakesASubmissionSafeToRepeat(t *testing.T) {
	r := newCluster(t, 3, careful)
	j := r.prepare(trial{maps: 3, reducers: 2, shared: true, flags: []string{"--key=nightly"}, rules: []string{"wait=go task=map-0"}})
	var clients []*command
	for _, n := range r.Nodes {
		clients = append(clients, r.begin(n.CLI(), j.run("--detach")...))
	}
	var ids []string
	for _, client := range clients {
		ids = append(ids, strings.TrimSpace(client.succeeds()))
	}
	j.id = r.onlyJob().ID
	r.sameLines(ids, []string{j.id, j.id, j.id})
	r.open("go")
	j.succeeds()

	r.leader().Kill()
	r.leader()
	r.mrnode(j.run()...) // though its output now exists
	other := r.prepare(trial{maps: 1, reducers: 1, output: "other", flags: j.flags})
	r.mentions(r.fails(other.run()...), "job "+j.id+` has the key "nightly"`)
	r.onlyJob()
	r.started("map-*", 3)
}

func TestOutputIsNeverReplaced(t *testing.T) {
	r := newCluster(t, 1)
	j := r.submit(trial{maps: 1, reducers: 1, shared: true, rules: []string{"wait=go task=reduce-0"}})
	r.mentions(r.fails(j.run()...), "job "+j.id+" is already writing to")

	r.awaitEvents(1, "wait", "*", "*")
	precious := filepath.Join(j.outputDir, "precious")
	r.must(os.MkdirAll(precious, 0o755))
	r.open("go")
	r.mentions(r.fails("wait", j.id), j.outputDir, "exists")
	if entries, _ := os.ReadDir(j.outputDir); len(entries) != 1 {
		t.Fatalf("what was there has become %v", entries)
	}

	r.must(os.RemoveAll(j.outputDir))
	r.mrnode("retry", j.id)
	j.succeeds()
	r.started("*", 2)
	r.awaitClean()
}

func TestRetryKeepsFinishedWork(t *testing.T) {
	r := newCluster(t, 3, steady)
	j := r.submit(trial{maps: 6, reducers: 3, shared: true, rules: []string{
		"wait=fail task=map-5", "error task=map-5 until=fixed", "wait=go task=reduce-2",
	}})
	j.awaitDone(5, 0)
	r.open("fail")
	r.mentions(j.fails(), "map-5", "mrnode retry "+j.id)

	r.open("fixed")
	r.mrnode("retry", j.id)
	j.awaitDone(6, 2)
	waiting := r.awaitEvents(1, "wait", "reduce-2", "*")
	r.mrnode("kill", j.id)
	r.mentions(j.fails(), "was killed", "mrnode retry "+j.id)
	r.awaitGone(waiting...)

	r.open("go")
	r.mrnode("retry", j.id)
	j.succeeds()
	r.started("map-[0-4]", 5)
	r.started("map-5", 4+1)
	r.started("reduce-[01]", 2)
	r.mentions(r.fails("retry", j.id), "has succeeded")
	r.awaitClean()
}

func TestJobsThatDoNotSucceedLeaveNothingBehind(t *testing.T) {
	r := newCluster(t, 3)
	discarded := r.submit(trial{maps: 6, reducers: 3, shared: true, rules: []string{"hang task=reduce-2"}})
	discarded.awaitDone(6, 2)
	for _, kept := range []string{"chunks", "shuffle", "work"} {
		if len(fleet.Files(filepath.Join(r.Nodes[0].Dir, kept))) == 0 {
			t.Errorf("a running job has nothing in %s, so this test looks in the wrong place", kept)
		}
	}
	if staged, _ := filepath.Glob(filepath.Join(r.shared, "[._]*")); len(staged) == 0 {
		t.Error("a running job has nothing staged, so this test looks in the wrong place")
	}
	r.mrnode("kill", "--discard", discarded.id)
	r.awaitClean()
	r.mentions(r.fails("retry", discarded.id), "no longer kept")

	r.submit(trial{maps: 6, reducers: 3, shared: true, flags: []string{"--set=keep=1s"}, rules: []string{"panic task=reduce-2"}}).fails()
	r.awaitEmpty()
}

func TestNodeThatWasDownCleansUpOnItsReturn(t *testing.T) {
	r := newCluster(t, 3)
	j := r.submit(trial{maps: 6, reducers: 3, rules: []string{"wait=go task=reduce-*"}})
	r.awaitEvents(3, "wait", "*", "*")
	absent := r.others(r.leader())[0]
	absent.Kill()
	r.open("go")
	j.succeeds()
	r.start(absent)
	r.awaitClean()
}

func TestJobRunsOnlyOnNodesWithItsLabel(t *testing.T) {
	r := newRig(t)
	r.join("--label=disk=slow")
	fast := r.join("--label=disk=fast", "--slots=3")
	j := r.submit(trial{maps: 6, reducers: 2, flags: []string{"--on=disk=fast"}, rules: []string{"wait=go task=map-*"}})
	r.awaitEvents(3, "wait", "*", fast.Name)
	if info := j.awaitDone(0, 0); info.State != "running" || info.Maps.Total != 6 || info.Maps.Running != 3 {
		t.Errorf("want 3 of 6 maps running in 3 slots, got %+v", info)
	}
	r.open("go")
	j.succeeds()
	pids := map[int]bool{}
	for _, e := range r.events("start", "*", "*") {
		if pids[e.PID] = true; e.Node != fast.Name {
			t.Errorf("%s ran on %s", e.Task, e.Node)
		}
	}
	if len(pids) > 3 {
		t.Errorf("3 slots took %d processes", len(pids))
	}
	r.mentions(r.fails(r.prepare(trial{maps: 1, reducers: 1, output: "none"}).run("--on=disk=tape")...), "lacks the label disk=tape")
}
