//go:build linux

package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"mrnode/itest/fleet"
	"mrnode/itest/lab"
	"mrnode/mr/wire"
)

// The pace of a soak, which keeps about half a core busy.
const (
	meanPause = 2 * time.Second // between one user's jobs
	meanCalm  = 4 * time.Second // between faults
)

// remembered is how many ended jobs a cluster keeps. Until it has that many, it rightly grows.
const remembered = 500

// pools each have one user, who runs one job after another.
var pools = map[string][]wire.Param{
	"prod":  {{Name: "min", Value: "40%"}, {Name: "preempt-after", Value: "200ms"}},
	"etl":   {{Name: "order", Value: "fifo"}, {Name: "weight", Value: "3"}},
	"adhoc": {{Name: "max", Value: "50%"}, {Name: "max-jobs", Value: "1"}},
	"batch": {{Name: "preempt-after", Value: "never"}},
}

// soak is one cluster that serves users for a long time.
type soak struct {
	*lab.Cluster
	t       *testing.T
	spared  []*lab.Host // never killed, since a restart would hide a leak
	metrics map[*lab.Host]string
	random  *rand.Rand // of the faults
	chores  atomic.Uint64
	tally   tally
}

// TestSoak runs mixed jobs under faults and checks every output. It compares what the nodes use at rest after a
// warm-up with what they use at rest in the end. A chore that goes wrong does not end it.
func TestSoak(t *testing.T) {
	if *soakTime == 0 {
		t.Skip(`"make soak" runs it`)
	}
	s := startSoak(t)
	defer func() { t.Log(&s.tally) }()

	began := time.Now()
	s.serve(func() bool { return s.tally.count(jobsRun) > remembered*5/4 || time.Since(began) > *soakTime/3 })
	left, unfilled := *soakTime-time.Since(began), max(0, remembered-s.tally.count(jobsRun))
	s.quieten()
	before := s.measure()

	began = time.Now()
	s.serve(func() bool { return time.Since(began) > left })
	s.quieten()
	after := s.measure()
	for again := time.Now(); len(s.excesses(before, after, unfilled)) > 0 && time.Since(again) < timeLimit; after = s.measure() {
		time.Sleep(10 * time.Second)
	}

	t.Logf("at rest, after the warm-up and at the end:\n%s", s.table(before, after))
	for _, excess := range s.excesses(before, after, unfilled) {
		t.Error(excess)
	}
	s.tally.add("elections", len(s.Events(lab.Leading, time.Time{})))
	for _, e := range s.Events(lab.Leading, began) {
		if slices.Contains(s.spared, e.Host) {
			s.tally.add("elections won by "+e.Host.Name+" after the warm-up", 1)
		}
	}
	if s.tally.count(jobsRun) > remembered && s.tally.count(preemptions) == 0 {
		t.Error("no job was ever preempted")
	}
}

func startSoak(t *testing.T) *soak {
	_, err := fleet.Build(t.Context(), string(theLab.Binaries), "mrnode/cmd/examples/wordcount", "mrnode/cmd/examples/sort", "mrnode/itest/jobs/pipeline")
	must(t, err)
	shape := lab.Shape{Nodes: 5, Network: true, Disks: lab.Image}
	if err := theLab.Lacks(shape); err != nil {
		t.Log("there will be no faults of networks or disks: ", err)
		shape = lab.Shape{Nodes: shape.Nodes}
	}
	s := &soak{t: t, metrics: map[*lab.Host]string{}, random: newRandom(*firstSeed, 0)}
	shape.Prepare = func(h *lab.Host) {
		free, err := fleet.FreeAddr()
		must(t, err)
		host, _, _ := net.SplitHostPort(h.Addr)
		_, port, _ := net.SplitHostPort(free)
		s.metrics[h] = net.JoinHostPort(host, port)
		must(t, os.Mkdir(ownFiles(h), 0o755))
		h.Prefix = append(h.Prefix, "env", "-C", ownFiles(h))
		h.Flags = []string{"--slots=2", "--memory=512MiB", "--allow", ownDir, "--metrics", s.metrics[h]}
	}
	s.Cluster = start(t, shape)
	s.spared = s.Hosts[:2]
	t.Cleanup(func() {
		for _, h := range s.spared {
			if t.Failed() && h.Signal(syscall.SIGQUIT) == nil {
				_ = h.Wait(context.Background()) // its log now ends with its goroutines
			}
		}
	})
	for name, settings := range pools {
		_, err := s.Client.SetPool(limited(t), name, settings)
		must(t, err)
	}
	return s
}

// ownDir leads each node to its ownFiles, where it is started.
const ownDir = "/proc/self/cwd"

func ownFiles(h *lab.Host) string { return filepath.Join(filepath.Dir(h.LogFile), h.Name+".own") }

// serve has the users work, and the faults strike, until done holds. It returns when both have stopped.
func (s *soak) serve(done func() bool) {
	open, closeUp := context.WithCancel(s.t.Context())
	var users sync.WaitGroup
	defer users.Wait()
	defer closeUp()
	for pool := range pools {
		users.Go(func() {
			for open.Err() == nil {
				time.Sleep(s.doChore(pool))
			}
		})
	}

	faults := faultsFor(s.Shape)
	weather := &storm{t: s.t, ctx: s.t.Context(), cluster: s.Cluster, spared: s.spared}
	for !done() {
		calm := time.Now().Add(time.Duration(s.random.Int64N(int64(2 * meanCalm))))
		weather.until(func() bool { return time.Now().After(calm) })
		s.revive(weather)
		f, victim := faults[s.random.IntN(len(faults))], s.Hosts[s.random.IntN(len(s.Hosts))]
		if f.name == "flipped bytes in chunks" { // it lasts, and on three nodes it would destroy data
			weather.spared, victim = s.Hosts[:len(s.Hosts)-1], s.Hosts[len(s.Hosts)-1]
		}
		if weather.strike(f, victim, s.random) {
			s.tally.add("faults: "+f.name, 1)
		}
		weather.spared = s.spared
	}
	weather.pass()
	s.revive(weather)
}

// revive reports the nodes that have exited by themselves, and starts them again.
func (s *soak) revive(weather *storm) {
	for _, h := range s.Hosts {
		if !h.Running() && !slices.ContainsFunc(weather.active, func(a activeFault) bool { return slices.Contains(a.victims, h) }) {
			s.t.Error(exited(h))
			must(s.t, h.Start())
		}
	}
}

// doChore does the next chore, which follows from the seed and its number, and gives the pause to make after it.
func (s *soak) doChore(pool string) time.Duration {
	number := s.chores.Add(1)
	ctx, cancel := context.WithTimeout(s.t.Context(), 3*timeLimit)
	defer cancel()
	c := &chore{soak: s, ctx: ctx, name: fmt.Sprint("chore", number), pool: pool, random: newRandom(*firstSeed, int(number))}
	kind := kinds[number%uint64(len(kinds))]
	began := time.Now()
	if err := kind.do(c); err != nil {
		s.t.Errorf("%s: %s (%s) of pool %s, begun at %s: %v\n%s", time.Now().Format(time.TimeOnly), c.name, kind.name, pool,
			began.Format(time.TimeOnly), err, strings.Join(c.commands, "\n"))
		c.wentWrong = true
		s.tally.add("chores that went wrong", 1)
	}
	if err := c.tidy(); err != nil {
		s.t.Errorf("tidying after %s (%s): %v", c.name, kind.name, err)
	}
	s.tally.add("chores: "+kind.name, 1)
	return time.Duration(c.random.Int64N(int64(2 * meanPause)))
}

// idleConnections is longer than a node keeps a connection that it does not use.
const idleConnections = 35 * time.Second

// quieten brings the cluster to the state in which it is measured: at rest, and led by the first node, since a
// leader holds more than a follower. On the way the other spared nodes lead too.
func (s *soak) quieten() {
	for _, h := range slices.Backward(s.spared) {
		s.elect(h)
	}
	quiet := time.After(idleConnections)
	if err := rest(s.t, s.Cluster); err != nil {
		s.t.Error(err)
	}
	<-quiet
}

// elect freezes one leader after another, until that host is elected.
func (s *soak) elect(h *lab.Host) {
	for deadline := time.Now().Add(2 * timeLimit); s.Leader() != h; {
		if time.Now().After(deadline) {
			s.t.Fatalf("%s is never elected", h.Name)
		}
		must(s.t, s.Fleet.Settle(s.t.Context()))
		leader := s.Leader()
		if leader == h {
			return
		}
		must(s.t, leader.Signal(syscall.SIGSTOP))
		must(s.t, fleet.Until(s.t.Context(), func() error {
			if s.Leader() == leader {
				return fmt.Errorf("nobody succeeds %s", leader.Name)
			}
			return nil
		}))
		must(s.t, leader.Signal(syscall.SIGCONT))
	}
}
