package itest

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"mrnode/itest/fleet"
)

// heldReducer says on the board where it runs, and waits there for leave to go on.
const heldReducer = `#!/bin/sh
touch "$BOARD/$MRNODE_NODE.reducing"
until [ -e "$BOARD/go" ]; do sleep 0.05; done
echo reporter:counter:scripts,reducers,1 >&2
exec uniq -c
`

func TestAShellJobOverOwnLogsSurvivesTheLossOfANode(t *testing.T) {
	r := newOwners(t, 3)
	counts := map[string]int{}
	for i, n := range r.Nodes {
		r.writeAccessLogs(n.Name, 200+50*i, counts)
	}
	script, output := filepath.Join(r.dir, "count.sh"), filepath.Join(r.dir, "out")
	r.must(os.WriteFile(script, []byte(heldReducer), 0o700))
	j := &job{rig: r, args: []string{
		"-i", ownLogs, "-o", output, "--map", "grep ' 500 ' | cut -d' ' -f2", "--reduce", "count.sh", "--file", script,
		"--env", "BOARD=" + r.board, "--reducers", "6", "--missing", "fail", "--set", "speculate=false",
	}}

	// The reducers fill every slot. So the leader dies with two of them, and with the only copy of its logs.
	j.submitted().await(func(info fleet.JobInfo) bool { return info.Maps.Total > 0 && info.Maps.Done == info.Maps.Total })
	gone := r.leader()
	r.await(func() error {
		_, err := os.Stat(filepath.Join(r.board, gone.Name+".reducing"))
		return err
	})
	gone.Kill()
	r.must(errors.Join(os.RemoveAll(gone.Dir), os.RemoveAll(r.own(gone.Name, ""))))
	r.open("go")

	info := j.await(fleet.JobInfo.Ended)
	r.mrnode("wait", j.id)
	var got, want []string
	for _, line := range r.readOutput(output).lines() {
		got = append(got, strings.TrimSpace(line))
	}
	for path, n := range counts {
		want = append(want, fmt.Sprint(n, " ", path))
	}
	r.sameLines(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
	if n := info.Counters["scripts"]["reducers"]; n != 6 {
		t.Errorf("%d reducers were counted, want each once", n)
	}
}

// writeAccessLogs gives a node a log and two rotated ones, and adds their errors to the counts by path.
func (r *rig) writeAccessLogs(node string, lines int, counts map[string]int) {
	var log bytes.Buffer
	for i := range lines {
		path, status := fmt.Sprintf("/page%d", i%23), 200
		if i%3 == 0 {
			status, counts[path] = 500, counts[path]+2
		}
		fmt.Fprintf(&log, "%s %s %d %d\n", node, path, status, i)
	}
	r.must(errors.Join(
		os.WriteFile(r.own(node, "access.log"), append([]byte("\x00\x00\x00 after a crash\n"), log.Bytes()...), 0o600),
		os.WriteFile(r.own(node, "access.log.1"), []byte("no error here\n"), 0o600),
		os.WriteFile(r.own(node, "access.log.2.gz"), []byte(gzipped(log.String())), 0o600)))
}
