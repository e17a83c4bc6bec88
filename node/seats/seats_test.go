package seats

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"mrnode/mr/wire"
	"mrnode/raftfsm"
)

// parse reads nodes as "NAME:ROLE[,FACT...]", where a fact is down, gone, behind, retired, leaving or a zone.
func parse(text string) []Node {
	var nodes []Node
	for word := range strings.FieldsSeq(text) {
		name, rest, _ := strings.Cut(word, ":")
		facts := strings.Split(rest, ",")
		is := func(fact string) bool { return slices.Contains(facts, fact) }
		n := Node{ID: wire.NodeID(name), Role: wire.Role(facts[0]), Gone: is("gone"), Retired: is("retired"), Leaving: is("leaving")}
		n.Up = !is("down") && !n.Gone
		n.CaughtUp = n.Up && !is("behind")
		if last := facts[len(facts)-1]; strings.HasPrefix(last, "zone") {
			n.Zone = last
		}
		nodes = append(nodes, n)
	}
	return nodes
}

func apply(nodes []Node, change raftfsm.SeatChange) {
	roles := map[raftfsm.Move]wire.Role{
		raftfsm.AddStandby: wire.Standby, raftfsm.Promote: wire.Voter, raftfsm.Demote: wire.Standby,
		raftfsm.Unseat: wire.Worker, raftfsm.HandOver: wire.Leader,
	}
	for i, n := range nodes {
		if n.ID == change.Node {
			nodes[i].Role = roles[change.Move]
		} else if change.Move == raftfsm.HandOver && n.Role == wire.Leader {
			nodes[i].Role = wire.Voter
		}
	}
}

func TestChanges(t *testing.T) {
	for _, test := range []struct{ name, nodes, want string }{
		{"two nodes have one voter", "a:leader b:worker", "add standby b"},
		{"three all vote", "a:leader b:worker c:worker", "add standby b, add standby c, promote b, promote c"},
		{"growth waits for both", "a:leader b:standby c:standby,behind", ""},
		{"a short absence changes nothing", "a:leader b:voter c:voter,down d:standby", ""},
		{"the new voter comes before the old one goes", "a:leader b:voter c:voter,gone d:standby", "promote d, unseat c"},
		{"deaths never shrink three", "a:leader b:voter c:voter,gone", ""},
		{"five shrink to three", "a:leader b:voter c:voter d:voter,gone e:voter,gone", "unseat d, unseat e"},
		{"a draining leader hands over", "a:leader,retired b:voter c:voter d:standby", "promote d, hand over b, demote a, unseat a"},
		{"a node that only restarts keeps a seat that no other can fill", "a:leader b:voter,leaving c:voter", ""},
		{"no-vote nodes get no seat", "a:leader b:worker,retired c:worker,retired", ""},
		{"votes spread over zones", "a:leader,zone1 b:voter,zone1 c:voter,zone2 d:standby,zone3", "promote d, demote b"},
	} {
		nodes := parse(test.nodes)
		var got []string
		for change, ok := Next(nodes); ok && len(got) < 20; change, ok = Next(nodes) {
			got = append(got, fmt.Sprint(change.Move, " ", change.Node))
			apply(nodes, change)
		}
		if strings.Join(got, ", ") != test.want {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}

func TestChangesEndAndNeverCostTheMajority(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := "n0:leader" + rapid.SampledFrom([]string{"", ",retired", ",leaving"}).Draw(t, "leader")
		for i := range rapid.IntRange(0, 8).Draw(t, "others") {
			text += fmt.Sprintf(" n%d:%s,%s,zone%d", i+1,
				rapid.SampledFrom([]wire.Role{wire.Voter, wire.Standby, wire.Worker}).Draw(t, "role"),
				rapid.SampledFrom([]string{"", "", "", "down", "gone", "behind", "retired", "leaving"}).Draw(t, "fact"),
				rapid.IntRange(1, 3).Draw(t, "zone"))
		}
		nodes := parse(text)
		if Margin(nodes) < 0 {
			return
		}
		for range 50 {
			change, ok := Next(nodes)
			if !ok {
				return
			}
			if apply(nodes, change); Margin(nodes) < 0 {
				t.Fatalf("from %s, %v costs the majority", text, change)
			}
		}
		t.Fatalf("from %s, the changes never end", text)
	})
}
