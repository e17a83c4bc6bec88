//go:build linux

package chaos

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"mrnode/itest/fleet"
	"mrnode/itest/lab"
	"mrnode/mr/wire"
)

// awaitNode waits until the leader describes a host as wanted.
func awaitNode(t *testing.T, c *lab.Cluster, h *lab.Host, wanted func(wire.NodeStatus) bool) {
	t.Helper()
	ctx := limited(t)
	must(t, fleet.Until(ctx, func() error {
		status, err := c.Client.Nodes(ctx)
		if err == nil && (status.Headless != nil || !slices.ContainsFunc(status.Nodes, func(n wire.NodeStatus) bool { return n.Name == h.Name && wanted(n) })) {
			return fmt.Errorf("%s is not as wanted: %+v", h.Name, status)
		}
		return err
	}))
}

// awaitWork runs a job that cannot end until that host has been given some of it.
func awaitWork(t *testing.T, c *lab.Cluster, h *lab.Host) {
	t.Helper()
	j := newJob(t, c, newInput(t, c, 10), "wait=seen")
	j.Spec.Settings.Speculate = false
	j.submit()
	must(t, fleet.Until(j.ctx, func() error {
		if len(j.board.Entries("start", "*", h.Name)) == 0 {
			return fmt.Errorf("%s is given no work", h.Name)
		}
		return nil
	}))
	must(t, j.board.Open("seen"))
	j.finish()
}

// A node gossips and takes orders, but nobody can ever fetch what its maps wrote.
func TestUnfetchableNode(t *testing.T) {
	t.Parallel()
	for name, rule := range map[string]lab.Rule{"refused": lab.RefuseCalls, "stalled": lab.StallCalls} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			// The leader runs nothing, so that its own connections can stay whole.
			c := start(t, lab.Shape{Nodes: 4, Network: true, Prepare: func(h *lab.Host) {
				if h.Name != "n1" {
					h.Flags = []string{"--no-vote", "--label", "role=work"}
				}
			}})
			victim := c.Hosts[1]
			_, err := victim.Filter(rule, c.Hosts[2:]...)
			must(t, err)
			j := newJob(t, c, newInput(t, c, 3000), "sleep=50ms task=map-*").randomize().shareOutput()
			j.Spec.On = []wire.Label{{Key: "role", Value: "work"}}
			j.Spec.Settings.Speculate = false // or backups on the victim itself would hide the fault
			j.submit().finish()

			if len(c.Events("could not fetch map output", time.Time{})) == 0 {
				t.Error("no fetch failed")
			}
			runs := map[string]int{}
			for _, start := range j.board.Starts() {
				if runs[start.Task]++; strings.HasPrefix(start.Task, "map-") && runs[start.Task] == 5 {
					t.Errorf("%s ran again and again", start.Task)
				}
			}
		})
	}
}

// One node's connections work in one direction only, for good.
func TestOneWayNode(t *testing.T) {
	t.Parallel()
	for name, rule := range map[string]lab.Rule{"accepts none": lab.DropCalls, "opens none": lab.DropAnswers} {
		for _, role := range []wire.Role{wire.Leader, wire.Voter} {
			t.Run(fmt.Sprint(role, " ", name), func(t *testing.T) {
				t.Parallel()
				c := start(t, lab.Shape{Nodes: 3, Network: true})
				victim := c.Leader()
				if role != wire.Leader {
					victim = c.Others(victim)[0]
				}
				_, err := victim.Filter(rule, c.Others(victim)...)
				must(t, err)

				input := newInput(t, c, 100)
				for _, h := range c.Others(victim) {
					through, err := c.NewClient(limited(t), h)
					must(t, err)
					newJob(t, c, input).uploadInput().submitThrough(through).finish()
				}
				awaitNode(t, c, victim, func(n wire.NodeStatus) bool { return n.State != wire.NodeAlive || notes(n, "cannot connect") })

				// A busy machine may cause an election, but the fault would cause one after another.
				must(t, fleet.Until(limited(t), func() error {
					if elections := c.Events(lab.Leading, time.Now().Add(-20*patience)); len(elections) > 0 {
						return fmt.Errorf("elections go on: term %s", elections[0].Fields["term"])
					}
					return nil
				}))
				if c.Leader() == victim {
					t.Errorf("%s leads", victim.Name)
				}
				requireRunning(t, c.Hosts...)
			})
		}
	}
}

// Of two nodes only one votes, so it carries on alone and the other never takes over.
func TestLinkBetweenTwoNodesIsCut(t *testing.T) {
	t.Parallel()
	c := start(t, lab.Shape{Nodes: 2, Network: true})
	voter, standby := c.Hosts[0], c.Hosts[1]
	awaitNode(t, c, standby, func(n wire.NodeStatus) bool { return n.Role == wire.Standby })
	j := newJob(t, c, newInput(t, c, 10), "wait=cut").submit()
	j.awaitBegun(1)
	heal, err := sever(lab.Drop, c.Hosts[:1], c.Hosts[1:])
	must(t, err)
	must(t, j.board.Open("cut"))
	j.finish()

	// The command runs on the standby's machine, or it would go on to the voter.
	must(t, fleet.Until(limited(t), func() error {
		_, err := standby.CLI().Jobs(j.ctx)
		if said := fmt.Sprint(err); !strings.Contains(said, "no majority") || !strings.Contains(said, "mrnode recover") {
			return fmt.Errorf("the standby should say that it lacks %s, and says: %s", voter.Name, said)
		}
		return nil
	}))

	must(t, heal())
	awaitRest(t, c)
	awaitWork(t, c, standby)
	if slices.ContainsFunc(c.Events(lab.Leading, time.Time{}), func(e lab.Event) bool { return e.Host == standby }) {
		t.Errorf("%s has led", standby.Name)
	}
}
