package itest

import (
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"mrnode/itest/fleet"
	"mrnode/node/doctor"
)

// wired adds nodes that each have a network namespace, on a bridge in the first one's. Nothing outside can reach them.
func (r *rig) wired(count int) []*fleet.Node {
	for _, tool := range []string{"ip", "nft", "nsenter"} {
		if _, err := exec.LookPath(tool); err != nil {
			r.Skip(err)
		}
	}
	for i := 1; i <= count; i++ {
		holder := exec.Command("sleep", "600")
		holder.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET}
		if err := holder.Start(); err != nil {
			r.Skipf("making a network namespace needs root: %v", err)
		}
		r.Cleanup(func() { _, _ = holder.Process.Kill(), holder.Wait() })
		pid, n := strconv.Itoa(holder.Process.Pid), r.add()
		n.Addr, n.Prefix = fmt.Sprintf("192.0.2.%d:7450", i), []string{"nsenter", "--net", "--target", pid}
		if i == 1 {
			r.inside(n, "ip link add name eth0 address 02:00:00:00:00:01 type bridge")
		} else {
			r.inside(r.Nodes[0], "ip link add name "+n.Name+" up master eth0 type veth peer name eth0 netns "+pid)
		}
		r.inside(n, fmt.Sprintf("ip address add 192.0.2.%d/24 dev eth0", i), "ip link set eth0 up", "ip link set lo up",
			"nft add table ip wall ; add chain ip wall input { type filter hook input priority 0 ; }")
	}
	return r.Nodes
}

func (r *rig) inside(n *fleet.Node, lines ...string) {
	r.Helper()
	for _, line := range lines {
		args := slices.Concat(n.Prefix, strings.Fields(line))
		if output, err := exec.Command(args[0], args[1:]...).CombinedOutput(); err != nil {
			r.Fatalf("%s: %v: %s", line, err, output)
		}
	}
}

// firewall replaces the rules for what arrives at a node.
func (r *rig) firewall(n *fleet.Node, rules ...string) {
	r.Helper()
	r.inside(n, "nft flush chain ip wall input")
	for _, rule := range rules {
		r.inside(n, "nft add rule ip wall input "+rule)
	}
}

// awaitProblems waits until doctor, asked through a node, finds a problem with each phrase. With no phrase it must find none.
func (r *rig) awaitProblems(through *fleet.Node, phrases ...string) {
	r.Helper()
	r.await(func() error {
		output, failure := through.CLI().Run(r.ctx, "doctor", "--json")
		var findings []doctor.Finding
		err := errors.Join(json.Unmarshal([]byte(output), &findings), unless(exitStatus(failure) == min(len(phrases), 1), "%v\n%s", failure, output))
		for _, phrase := range phrases {
			found := slices.ContainsFunc(findings, func(f doctor.Finding) bool {
				return f.Severity == doctor.Problem && strings.Contains(f.Message, phrase)
			})
			err = errors.Join(err, unless(found, "want %q in %s", phrase, output))
		}
		return err
	})
}

func TestFirewallsAreFound(t *testing.T) {
	r := newRig(t, hasty)
	nodes := r.wired(3)
	first, second, third := nodes[0], nodes[1], nodes[2]
	second.Flags = []string{"--listen=:7450", "--advertise="}
	for _, n := range nodes[1:] {
		n.Verb = []string{"join", first.Addr}
	}
	r.start(first)
	r.start(second)
	r.mentions(second.Log(), "is up at "+second.Addr)

	r.firewall(third, "tcp dport 7450 reject with tcp reset")
	r.mentions(r.refused(third), "cannot reach it back at "+third.Addr, "--advertise")
	r.firewall(third, "udp dport 7450 drop")
	r.start(third)
	r.await(func() error { return unless(strings.Contains(third.Log(), "but not over UDP"), "no warning of UDP") })

	// The node that is asked cannot reach the second, and hears of it through the third.
	r.firewall(second, "ip saddr 192.0.2.1 tcp dport 7450 reject with tcp reset")
	r.awaitProblems(first, "n1 cannot connect to n2", "between n3 and n1, n2")
	r.firewall(second)
	r.firewall(third)
	r.awaitProblems(first)
}
