// Package fleet runs clusters of real mrnode processes on this machine, for tests, benchmarks and the demo.
// It knows a node only as an operator does: by its command line, its signals and its log.
package fleet

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"syscall"
	"time"

	"mrnode/mr/wire/trust"
)

// Fleet is the nodes of one cluster. Different nodes may be used concurrently, but not while one is added.
type Fleet struct {
	Nodes []*Node
	Token string

	mrnode, dir string
	flags       []string
}

// New makes a fleet with no nodes. Their directories and logs go in dir, which is best made
// by [TempDir], and each is started with flags.
func New(binaries Binaries, dir string, flags ...string) *Fleet {
	return &Fleet{Token: trust.NewToken().Reveal(), mrnode: binaries.Mrnode(), dir: dir, flags: flags}
}

// Add describes one more node, named n1, n2 and so on, at a free loopback port. The first founds the
// cluster and the others join it. Its fields may be changed before [Node.Start].
func (f *Fleet) Add() (*Node, error) {
	addr, err := FreeAddr()
	if err != nil {
		return nil, err
	}
	name := "n" + strconv.Itoa(len(f.Nodes)+1)
	n := &Node{Name: name, Addr: addr, Dir: filepath.Join(f.dir, name), LogFile: filepath.Join(f.dir, name+".log"), fleet: f}
	f.Nodes = append(f.Nodes, n)
	return n, nil
}

// Grow adds and starts count nodes, and waits until the cluster has settled.
func (f *Fleet) Grow(ctx context.Context, count int) error {
	for range count {
		n, err := f.Add()
		if err != nil {
			return err
		}
		if err := n.Start(); err != nil {
			return err
		}
		if err := n.WaitUp(ctx); err != nil {
			return err
		}
	}
	return f.Settle(ctx)
}

// Settle waits until every running node is alive, one of them leads, and they fill as many voters' seats as they can.
func (f *Fleet) Settle(ctx context.Context) error {
	return Until(ctx, func() error {
		listed, err := f.CLI().Nodes(ctx)
		if err != nil {
			return err
		}
		var running, eligible, alive, leaders, voters int
		for _, n := range f.Nodes {
			if n.Running() {
				running++
				if !slices.Contains(n.Flags, "--no-vote") {
					eligible++
				}
			}
		}
		for _, info := range listed {
			if n := f.Node(info.Name); n == nil || !n.Running() || info.State != "alive" {
				continue
			}
			alive++
			switch info.Role {
			case "leader":
				leaders++
			case "voter":
				voters++
			}
		}
		if seats := min(5, eligible-1+eligible%2); alive < running || leaders != 1 || leaders+voters < seats {
			return fmt.Errorf("%d running nodes have not settled: %+v", running, listed)
		}
		return nil
	})
}

// Node gives the node of that name, or nil.
func (f *Fleet) Node(name string) *Node {
	for _, n := range f.Nodes {
		if n.Name == name {
			return n
		}
	}
	return nil
}

// Leader waits until a running node leads, and gives it.
func (f *Fleet) Leader(ctx context.Context) (leader *Node, err error) {
	err = Until(ctx, func() error {
		listed, err := f.CLI().Nodes(ctx)
		for _, info := range listed {
			if n := f.Node(info.Name); n != nil && n.Running() && info.Role == "leader" {
				leader = n
				return nil
			}
		}
		return errors.Join(errors.New("no running node leads"), err)
	})
	return leader, err
}

// CLI gives a command line that knows every node's address.
func (f *Fleet) CLI() CLI {
	cli := CLI{Mrnode: f.mrnode, Token: f.Token}
	for _, n := range f.Nodes {
		cli.Addrs = append(cli.Addrs, n.Addr)
	}
	return cli
}

// Close kills every node. Their directories stay.
func (f *Fleet) Close() {
	for _, n := range f.Nodes {
		n.Kill()
	}
}

// Bounds on [Until].
const (
	shortestPause = 20 * time.Millisecond
	longestPause  = 250 * time.Millisecond
	longestWait   = 2 * time.Minute
)

// final is an error after which [Until] need not wait any longer.
type final struct{ error }

func (f final) Unwrap() error { return f.error }

// Until calls check until it returns nil. If ctx ends first, or two minutes pass, it returns check's last complaint.
func Until(ctx context.Context, check func() error) error {
	ctx, cancel := context.WithTimeout(ctx, longestWait)
	defer cancel()
	var complaint error
	for began := time.Now(); ; {
		asked := time.Now()
		err := check()
		if _, hopeless := errors.AsType[final](err); err == nil || hopeless {
			return err
		}
		if complaint == nil || ctx.Err() == nil { // a check that was cut short says nothing new
			complaint = err
		}
		// A check that is costly, as one that starts a process is, comes ever more rarely.
		pause := min(10*time.Since(asked), time.Since(began)/2, longestPause)
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", context.Cause(ctx), complaint)
		case <-time.After(max(pause, shortestPause)):
		}
	}
}

// FreeAddr gives a loopback address that is free for TCP and UDP. Its port lies below those that the
// kernel gives to outgoing connections, so none of them takes it while its node is down.
func FreeAddr() (addr string, err error) {
	for range 100 {
		addr = net.JoinHostPort("127.0.0.1", strconv.Itoa(10000+rand.IntN(22000)))
		if err = checkFree(addr); err == nil {
			return addr, nil
		}
	}
	return "", err
}

func checkFree(addr string) error {
	// A child that was forked meanwhile would hold the port until it had executed its program.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	tcp, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	defer tcp.Close()
	udp, err := net.ListenPacket("udp", addr)
	if err != nil {
		return err
	}
	return udp.Close()
}
