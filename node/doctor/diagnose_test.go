package doctor

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"mrnode/mr/wire"
)

type ward struct {
	wire.ClusterStatus
	checkups []wire.Checkup
}

// healthy gives the voters a, b and c.
func healthy() *ward {
	w, names := &ward{}, []wire.NodeID{"a", "b", "c"}
	for _, id := range names {
		w.Nodes = append(w.Nodes, wire.NodeStatus{ID: id, Name: string(id), State: wire.NodeAlive, Role: wire.Voter})
		checkup := wire.Checkup{Node: id, Version: "v1", Tokens: []string{"t1"}, Disks: []wire.Disk{{Path: "/d", Space: wire.Space{Free: 1 << 30, Total: 2 << 30}}}}
		for _, to := range names {
			if to != id {
				checkup.Links = append(checkup.Links, wire.Link{To: to, UDP: true})
			}
		}
		w.checkups = append(w.checkups, checkup)
	}
	return w
}

func TestDiagnose(t *testing.T) {
	for name, c := range map[string]struct {
		spoil func(*ward)
		want  []string // the start of each finding that is not ok
	}{
		"healthy": {func(*ward) {}, nil},
		"alone":   {func(w *ward) { w.Nodes = w.Nodes[:1] }, []string{"warning quorum: the cluster stops without a"}},
		"a dead holder": {
			func(w *ward) {
				w.checkups = w.checkups[:2]
				w.checkups[0].Links[1], w.checkups[0].Short = wire.Link{To: "c", TCPFault: "refused"}, true
			},
			[]string{"problem quorum: with c away", "problem nodes: c does not answer: refused", "problem data: data on a lacks copies"},
		},
		"no leader": {
			func(w *ward) { w.Headless = wire.Errorf(wire.Unavailable, "no majority").Fix("Wait.") },
			[]string{"problem quorum: no majority", "warning data: without a leader"},
		},
		"one way": {func(w *ward) { w.checkups[0].Links[1].TCPFault = "refused" }, []string{"problem tcp: a cannot connect to c: refused"}},
		"one firewall": {
			func(w *ward) { w.checkups[0].Links[1].UDP, w.checkups[1].Links[1].UDP = false, false },
			[]string{"problem udp: packets do not pass between c and a, b"},
		},
		"mixed settings": {
			func(w *ward) { b := &w.checkups[1]; b.Version, b.Patience, b.Tokens = "v2", 1, []string{"t1", "t2"} },
			[]string{"warning versions: releases differ: v1 on a, c; v2 on b", "warning patience", "warning tokens: tokens differ: t1 on a, c; t1+t2 on b"},
		},
		"disks": {
			func(w *ward) {
				w.checkups[0].Trouble, w.checkups[1].Disks[0].Space.Free, w.checkups[2].Disks[0].Space = "full", 1<<20, wire.Space{}
			},
			[]string{"problem disk: a takes no work: full", "warning disk: b has 1.0 MiB of 2.0 GiB free", "warning disk: c cannot use /d"},
		},
		"copying": {func(w *ward) { w.checkups[1].Short = true }, []string{"warning data: data on b is still being copied"}},
	} {
		w := healthy()
		c.spoil(w)
		var got []string
		for _, f := range Diagnose(w.ClusterStatus, w.checkups) {
			if (f.Severity == OK) != (f.Remedy == "") {
				t.Errorf("%s: just what is not ok needs a remedy: %+v", name, f)
			}
			if f.Severity != OK {
				got = append(got, fmt.Sprintf("%s %s: %s", f.Severity, f.Check, f.Message))
			}
		}
		if !slices.EqualFunc(got, c.want, strings.HasPrefix) {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
