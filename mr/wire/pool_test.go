package wire

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// setPools applies lines such as "prod weight=2" in a cluster of ten slots, and gives the first refusal.
func setPools(lines string) (pools Pools, refusal *Error) {
	for line := range strings.SplitSeq(lines, "; ") {
		words := strings.Fields(line)
		var changes []Param
		for _, word := range words[1:] {
			name, value, _ := strings.Cut(word, "=")
			changes = append(changes, Param{name, value})
		}
		if pools, refusal = pools.With(words[0], changes, 10); refusal != nil {
			break
		}
	}
	return pools, refusal
}

func TestImpossiblePoolsAreRefusedWithTheReason(t *testing.T) {
	for lines, want := range map[string]string{
		"a min=33.3%; b min=33.3%; c min=33.4%": "",
		"a min=6; b min=40% max=4 order=FIFO":   "",
		"a min=60%; b min=5":                    "(a 60%, b 5) would add up to 110%",
		"a min=11":                              "10 slots",
		"a min=5; a max=40%":                    "above its maximum",
		"a weight=0":                            "from 0.001",
		"a weight=NaN":                          "from 0.001",
		"a min=1.5":                             "whole number",
		"a min=101%":                            "up to 100%",
		"a max=0":                               "from 1",
		"a max-jobs=0":                          "from 1",
		"a preempt-after=30":                    "never, or a duration",
		"a preempt-after=0s":                    "never, or a duration",
		"a wieght=2":                            "Did you mean weight?",
		"a default=true; b default=true":        "a is the default pool already",
		"* min=1":                               "any number of pools",
		"weight=2":                              "cannot name a pool",
	} {
		_, refusal := setPools(lines)
		if (refusal == nil) != (want == "") || refusal != nil && !strings.Contains(refusal.Message+refusal.Remedy, want) {
			t.Errorf("%s: got %+v, want %q", lines, refusal, want)
		}
	}
}

func TestMinimumsThatNodesHaveLeftBehindCanStillBeLowered(t *testing.T) {
	pools, _ := setPools("a min=8; b min=2")
	for _, change := range []Param{{"min", "7"}, {"weight", "2"}} {
		if _, refusal := pools.With("a", []Param{change}, 4); refusal != nil {
			t.Errorf("%v: %v", change, refusal)
		}
	}
}

func TestAJobsPool(t *testing.T) {
	for _, test := range []struct {
		lines, asked, want string
		admitted           bool
	}{
		{"prod", "", "ann", true},
		{"prod", "night", "night", true},
		{"prod; all default=true", "", "all", true},
		{"prod; all default=true", "prod", "prod", true},
		{"prod; all default=true", "night", "all", false},
	} {
		pools, _ := setPools("* weight=4; " + test.lines)
		got := pools.For(&JobSpec{User: "ann", Settings: Settings{Pool: test.asked}})
		if got != test.want || pools.Named(got).Weight != 4 || (pools.Admit(test.asked) == nil) != test.admitted {
			t.Errorf("%+v: got %+v and %v", test, pools.Named(got), pools.Admit(test.asked))
		}
	}
}

func TestHoldersAreTheFirstInRank(t *testing.T) {
	var nodes []NodeID
	for stripe := range uint64(40) {
		owner := Owner{Job: 7, Stripe: stripe}
		if got, want := owner.Holders(nodes), owner.Rank(nodes)[:min(len(nodes), Copies)]; !slices.Equal(got, want) {
			t.Errorf("of %d nodes: got %v, want %v", len(nodes), got, want)
		}
		nodes = append(nodes, NodeID(fmt.Sprint(stripe)))
	}
}
