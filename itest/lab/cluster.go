//go:build linux

package lab

import (
	"context"
	"crypto/rand"
	"errors"
	mathrand "math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"

	"mrnode/itest/fleet"
	"mrnode/mr/client"
	"mrnode/mr/wire/trust"
)

// Shape says what a cluster is made of.
type Shape struct {
	Nodes    int
	Network  bool          // each node has a network namespace; otherwise all are on loopback
	Delay    time.Duration // the round trip between two nodes, on such a network
	Disks    Medium
	Patience time.Duration  // 0 leaves the default
	Binaries fleet.Binaries // by default the lab's
	Prepare  func(*Host)    // if set, may change each host before its first start
}

// Cluster is a running fleet and its machines. One goroutine at a time may disturb it.
type Cluster struct {
	Shape
	Fleet  *fleet.Fleet
	Hosts  []*Host
	Client *client.Client
	Dir    string // has the nodes' logs
	Shared *Disk  // every node may read and write here

	lab     *Lab
	number  int
	closers []func()
}

// Host is a node and its machine.
type Host struct {
	*fleet.Node
	Disk *Disk

	ip      string
	enter   []string // runs a command in its network namespace
	filters int
	bootID  string              // the file that it sees as the kernel's
	logs    map[string]eventLog // by the text that was looked for
}

// Start starts a cluster that logs at debug level, and returns once it has settled.
func (l *Lab) Start(ctx context.Context, shape Shape) (*Cluster, error) {
	if err := l.Lacks(shape); err != nil {
		return nil, err
	}
	c := &Cluster{Shape: shape, lab: l, number: int(l.clusters.Add(1))}
	c.Dir = filepath.Join(l.dir, strconv.Itoa(c.number))
	if err := c.start(ctx); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context) (err error) {
	if err := os.Mkdir(c.Dir, 0o755); err != nil {
		return err
	}
	c.onClose(func() { os.RemoveAll(c.Dir) })
	if c.Shared, err = c.addDisk("shared"); err != nil {
		return err
	}
	if c.Network {
		if err := c.makeBridge(); err != nil {
			return err
		}
	}
	flags := []string{"--log-level", "debug", "--allow", c.Shared.Dir, "--allow-write", c.Shared.Dir}
	if c.Patience > 0 {
		flags = append(flags, "--patience", c.Patience.String())
	}
	if c.Binaries == "" {
		c.Binaries = c.lab.Binaries
	}
	c.Fleet = fleet.New(c.Binaries, c.Dir, flags...)
	for range c.Nodes {
		if err := c.addHost(ctx); err != nil {
			return err
		}
	}
	c.onClose(c.Fleet.Close)
	if err := Boot(c.Hosts[0]); err != nil {
		return err
	}
	if err := c.Hosts[0].WaitUp(ctx); err != nil {
		return err
	}
	if err := Boot(c.Hosts[1:]...); err != nil {
		return err
	}
	if err := c.Fleet.Settle(ctx); err != nil {
		return err
	}
	c.Client, err = c.NewClient(ctx, c.Hosts...)
	return err
}

func (c *Cluster) addDisk(name string) (*Disk, error) {
	disk, err := c.lab.newDisk(c.Disks, filepath.Join(c.Dir, name))
	if disk != nil {
		c.onClose(disk.close)
	}
	return disk, err
}

func (c *Cluster) addHost(ctx context.Context) error {
	node, err := c.Fleet.Add()
	if err != nil {
		return err
	}
	h := &Host{Node: node, logs: map[string]eventLog{}}
	c.Hosts = append(c.Hosts, h)
	if h.Disk, err = c.addDisk(h.Name); err != nil {
		return err
	}
	h.Dir = filepath.Join(h.Disk.Dir, "node")
	if c.Disks == Image {
		h.bootID = filepath.Join(c.Dir, h.Name+".boot")
		h.Prefix = []string{
			"unshare", "--mount", "--propagation", "slave",
			"sh", "-c", `mount --bind "$0" /proc/sys/kernel/random/boot_id && exec "$@"`, h.bootID,
		}
		err = h.newBootID()
	}
	if err == nil && c.Network {
		err = c.plugIn(ctx, h)
	}
	if c.Prepare != nil {
		c.Prepare(h)
	}
	return err
}

func (h *Host) newBootID() error { return os.WriteFile(h.bootID, []byte(rand.Text()+"\n"), 0o644) }

// NewClient makes a client that starts with those hosts, and lasts as long as the cluster.
// It has been answered once, so it waits out any outage.
func (c *Cluster) NewClient(ctx context.Context, hosts ...*Host) (*client.Client, error) {
	tokens, err := trust.ParseTokens(c.Fleet.Token)
	if err != nil {
		return nil, err
	}
	config := client.Config{Tokens: tokens}
	for _, h := range hosts {
		config.Addrs = append(config.Addrs, h.Addr)
	}
	made, err := client.New(config)
	if err != nil {
		return nil, err
	}
	c.onClose(made.Close)
	return made, fleet.Until(ctx, func() error {
		_, err := made.Jobs(ctx)
		return err
	})
}

func (c *Cluster) onClose(f func()) { c.closers = append(c.closers, f) }

// Close kills the nodes and removes their machines.
func (c *Cluster) Close() {
	for _, closer := range slices.Backward(c.closers) {
		closer()
	}
	c.closers = nil
}

// Host gives the host of that name, or nil.
func (c *Cluster) Host(name string) *Host {
	if i := slices.IndexFunc(c.Hosts, func(h *Host) bool { return h.Name == name }); i >= 0 {
		return c.Hosts[i]
	}
	return nil
}

// Others gives every host but those.
func (c *Cluster) Others(those ...*Host) []*Host {
	return slices.DeleteFunc(slices.Clone(c.Hosts), func(h *Host) bool { return slices.Contains(those, h) })
}

// Boot starts nodes, and does not wait for them.
func Boot(hosts ...*Host) error {
	var errs []error
	for _, h := range hosts {
		errs = append(errs, h.Start())
	}
	return errors.Join(errs...)
}

// Kill is kill -9 of several nodes at the same moment.
func Kill(hosts ...*Host) {
	for _, h := range hosts {
		_ = h.Signal(syscall.SIGKILL) // it may not be running
	}
	for _, h := range hosts {
		h.Kill()
	}
}

// CutPower kills nodes and drops what their disks had not synced; if they are all the nodes, so does the shared disk.
// With tearing set, random pieces of that survive. The machines are left ready to [Boot], with new boot IDs.
func (c *Cluster) CutPower(ctx context.Context, tearing *mathrand.Rand, hosts ...*Host) error {
	if c.Disks != Image {
		return errors.New("only a disk image can lose power")
	}
	Kill(hosts...)
	for _, h := range hosts {
		h.killStrays()
	}
	var disks []*Disk
	var errs []error
	if len(hosts) == len(c.Hosts) {
		disks = append(disks, c.Shared)
	}
	for _, h := range hosts {
		disks, errs = append(disks, h.Disk), append(errs, h.newBootID())
	}
	for _, d := range disks {
		if tearing != nil {
			errs = append(errs, d.tear(tearing))
		}
		errs = append(errs, d.cut())
	}
	for _, d := range disks {
		errs = append(errs, d.restore(ctx))
	}
	return errors.Join(errs...)
}
