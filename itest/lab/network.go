//go:build linux

package lab

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"mrnode/itest/fleet"
	"mrnode/mr/wire/trust"
)

// A cluster's network is a bridge with the subnet 10.CLUSTER.0.0/24. The lab's own process is at .254,
// and no rule is about it, so clients reach every node that runs.

func (c *Cluster) bridge() string { return fmt.Sprint("net", c.number) }

func (c *Cluster) makeBridge() error {
	c.onClose(func() { _ = steps([]string{"ip", "link", "delete", c.bridge()}) }) // or it goes with the namespace
	return steps(
		[]string{"ip", "link", "add", "name", c.bridge(), "up", "type", "bridge"},
		[]string{"ip", "address", "add", fmt.Sprintf("10.%d.0.254/24", c.number), "dev", c.bridge()},
	)
}

// plugIn gives a host a network namespace and a link to the bridge.
func (c *Cluster) plugIn(ctx context.Context, h *Host) error {
	h.ip = fmt.Sprintf("10.%d.0.%d", c.number, len(c.Hosts))
	h.Addr = trust.WithDefaultPort(h.ip)
	namespace, link := filepath.Join(c.Dir, h.Name+".net"), c.bridge()+h.Name
	h.enter = []string{"nsenter", "--net=" + namespace}
	h.Prefix = slices.Concat(h.enter, h.Prefix)
	if err := os.WriteFile(namespace, nil, 0o600); err != nil {
		return err
	}
	c.onClose(func() { _ = syscall.Unmount(namespace, syscall.MNT_DETACH) }) // likewise
	err := steps(
		[]string{"unshare", "--net=" + namespace, "true"},
		[]string{"ip", "link", "add", "name", link, "up", "master", c.bridge(), "type", "veth", "peer", "name", "eth0", "netns", namespace},
		h.inside("ip", "address", "add", h.ip+"/24", "dev", "eth0"),
		h.inside("ip", "link", "set", "eth0", "up"),
		h.inside("ip", "link", "set", "lo", "up"),
	)
	if err != nil || c.Delay == 0 {
		return err
	}
	// A round trip between two hosts passes each one's link twice.
	return c.delay(ctx, link, c.Delay/4)
}

// delay leads a link through vde's wirefilter, which needs no netem in the kernel.
func (c *Cluster) delay(ctx context.Context, link string, eachWay time.Duration) error {
	near, far, bridge, socket := link+"a", link+"b", link+"c", filepath.Join(c.Dir, link)
	err := steps(
		[]string{"ip", "link", "add", "name", bridge, "up", "type", "bridge"},
		[]string{"ip", "tuntap", "add", near, "mode", "tap"},
		[]string{"ip", "tuntap", "add", far, "mode", "tap"},
		[]string{"ip", "link", "set", link, "master", bridge},
		[]string{"ip", "link", "set", near, "up", "master", bridge},
		[]string{"ip", "link", "set", far, "up", "master", c.bridge()},
	)
	if err == nil {
		err = c.background("vde_switch", "--hub", "--tap", near, "--sock", socket)
	}
	if err == nil {
		err = fleet.Until(ctx, func() error { _, err := os.Stat(filepath.Join(socket, "ctl")); return err })
	}
	if err != nil {
		return err
	}
	return c.background("wirefilter", "-v", socket+":tap://"+far, "-d", fmt.Sprint(eachWay.Seconds()*1000))
}

// background runs a program for as long as the cluster lasts.
func (c *Cluster) background(name string, args ...string) error {
	cmd := exec.Command(name, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	if _, err := cmd.StdinPipe(); err != nil { // vde's programs end with their input
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	c.onClose(func() {
		_ = cmd.Process.Kill() // it may have ended already
		_ = cmd.Wait()
	})
	return nil
}

func (h *Host) inside(line ...string) []string { return slices.Concat(h.enter, line) }

// Rule is an nftables statement about the packets that arrive at a host.
type Rule string

// What a network can do to a host.
var (
	// Drop loses every packet. Unless the peers do the same, they still get this host's datagrams.
	Drop Rule = "drop"
	// DropCalls is a firewall: the host can open connections, and accepts none.
	DropCalls = Rule(fmt.Sprintf("th dport %d drop", trust.DefaultPort))
	// DropAnswers is the opposite: the host accepts connections, and none of its own is answered.
	DropAnswers = Rule(fmt.Sprintf("tcp sport %d drop", trust.DefaultPort))
	// RefuseCalls resets connections to the host, and lets gossip through.
	RefuseCalls = Rule(fmt.Sprintf("tcp dport %d reject with tcp reset", trust.DefaultPort))
	// StallCalls stops each connection to the host once it has answered with a handshake and a little more.
	StallCalls = Rule(fmt.Sprintf("tcp dport %d ct reply bytes > 8000 drop", trust.DefaultPort))
)

// Lose loses that percentage of the packets, at random.
func Lose(percent int) Rule { return Rule(fmt.Sprintf("numgen random mod 100 < %d drop", percent)) }

// Filter applies a rule to what comes from those peers, beside any other rules, until lift is called.
func (h *Host) Filter(rule Rule, peers ...*Host) (lift func() error, err error) {
	var sources []string
	for _, peer := range peers {
		sources = append(sources, peer.ip)
	}
	h.filters++
	table := fmt.Sprint("ip fault", h.filters)
	script := fmt.Sprintf("add table %s; add chain %[1]s input { type filter hook input priority 0; }; add rule %[1]s input ip saddr { %s } %s",
		table, strings.Join(sources, ", "), rule)
	return func() error { return steps(h.inside("nft", "delete table "+table)) }, steps(h.inside("nft", script))
}

// Traffic gives the bytes that a host has sent and received on its link, with every header.
func (h *Host) Traffic() (sent, received int64, err error) {
	table, err := os.ReadFile(fmt.Sprintf("/proc/%d/net/dev", h.PID()))
	if err != nil {
		return 0, 0, err
	}
	for line := range strings.Lines(string(table)) {
		if fields := strings.Fields(line); len(fields) > 9 && fields[0] == "eth0:" {
			if received, err = strconv.ParseInt(fields[1], 10, 64); err == nil {
				sent, err = strconv.ParseInt(fields[9], 10, 64)
			}
			return sent, received, err
		}
	}
	return 0, 0, fmt.Errorf("%s has no link of its own", h.Name)
}
