//go:build linux

package chaos

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"mrnode/itest/fleet"
	"mrnode/itest/lab"
)

// shapes are the clusters that run side by side. A run's seed picks one.
var shapes = []lab.Shape{
	{Nodes: 3, Network: true, Disks: lab.Image},
	{Nodes: 5, Network: true, Disks: lab.Image},
	{Nodes: 3, Network: true, Disks: lab.Tmpfs},
	{Nodes: 4, Network: true, Disks: lab.Image},
}

// TestSeeded runs jobs under faults that follow from each run's seed. So do the job and the points in it at
// which they strike. Timing does not, so a seed may have to be repeated to fail again.
func TestSeeded(t *testing.T) {
	t.Parallel()
	var landed tally
	var lanes sync.WaitGroup
	for i, shape := range shapes {
		if err := theLab.Lacks(shape); err != nil {
			t.Run("network and disk faults", func(t *testing.T) { t.Skip(err) })
			shape = lab.Shape{Nodes: shape.Nodes}
		}
		shape.Patience = patience
		lanes.Go(func() {
			l := lane{shape: shape, landed: &landed}
			defer l.close()
			for seed := *firstSeed; seed < *firstSeed+uint64(*runs); seed++ {
				if seed%uint64(len(shapes)) == uint64(i) && !t.Run(fmt.Sprint("seed", seed), func(t *testing.T) { l.run(t, seed) }) {
					t.Errorf("to repeat it: go test ./itest/chaos -run Seeded -seed %d -runs 1", seed)
					l.close() // it may be in any state
				}
			}
		})
	}
	lanes.Wait()
	t.Log(&landed)
}

func newRandom(seed uint64, stream int) *rand.Rand {
	return rand.New(rand.NewPCG(seed, uint64(stream)))
}

// lane is a cluster that serves one run after another, so that each meets what the last left behind.
type lane struct {
	shape       lab.Shape
	landed      *tally
	cluster     *lab.Cluster
	input       lab.Input
	undisturbed result
}

func (l *lane) open(t *testing.T) {
	if l.cluster != nil {
		keepLogsOnFailure(t, l.cluster)
		return
	}
	var err error
	l.cluster, err = theLab.Start(limited(t), l.shape)
	must(t, err)
	keepLogsOnFailure(t, l.cluster)
	l.input = newInput(t, l.cluster, 300)
	l.undisturbed = newJob(t, l.cluster, l.input).submit().finish()
}

func (l *lane) close() {
	if l.cluster != nil {
		l.cluster.Close()
		l.cluster = nil
	}
}

func (l *lane) run(t *testing.T, seed uint64) {
	l.open(t)
	random := newRandom(seed, 0)
	// The last reduce waits at a gate, so the job cannot end before its faults have struck.
	j := newJob(t, l.cluster, l.input, "sleep=150ms", fmt.Sprint("wait=end task=reduce-", reducers-1))
	for _, vary := range []func() *job{j.randomize, j.uploadInput, j.shareOutput} {
		if random.IntN(2) == 0 {
			vary()
		}
	}
	j.Spec.Settings.Speculate = random.IntN(4) > 0

	// The first fault goes round with the seed, so that even a few runs meet most kinds.
	kinds := faultsFor(l.shape)
	first := int(seed % uint64(len(kinds)))
	kinds[0], kinds[first] = kinds[first], kinds[0]
	random.Shuffle(len(kinds)-1, func(a, b int) { kinds[a+1], kinds[b+1] = kinds[b+1], kinds[a+1] })
	points := random.Perm(mapTasks + reducers)[:1+random.IntN(3)]
	slices.Sort(points)

	began := time.Now()
	j.submit()
	t.Logf("job %s on %d nodes: random %v, from %s to %q", j.id, l.shape.Nodes, j.random, j.Spec.Inputs[0], j.Spec.Output)
	s := &storm{t: t, ctx: j.ctx, cluster: l.cluster}
	for i, point := range points {
		l.land(s, j, kinds[i], point+1, newRandom(seed, i+1))
	}
	l.end(s, j, kinds[len(points)], random)

	got := j.finish()
	if !j.random && (!bytes.Equal(got.output, l.undisturbed.output) || !slices.Equal(got.counters, l.undisturbed.counters)) {
		t.Errorf("the result differs from an undisturbed run's; the counters are\n%v, and were\n%v", got.counters, l.undisturbed.counters)
	}
	awaitRest(t, l.cluster)
	l.landed.add("runs", 1)
	if j.random {
		l.landed.add("runs with a random mapper", 1)
	}
	l.landed.add("attempts beyond one for each task", len(j.board.Starts())-mapTasks-reducers)
	l.landed.add("elections", len(l.cluster.Events(lab.Leading, began)))
}

// land strikes as soon as that many tasks have begun, and again until the fault finds something to damage.
func (l *lane) land(s *storm, j *job, f fault, tasks int, random *rand.Rand) {
	var latest fleet.Entry
	landed := s.until(func() bool {
		var begun int
		begun, latest = j.begun()
		if begun < tasks {
			return false
		}
		hosts := l.cluster.Hosts
		return s.strike(f, l.cluster.Host(latest.Node), random) || s.strike(f, hosts[random.IntN(len(hosts))], random)
	})
	if !landed {
		status, err := l.cluster.Client.Status(limited(s.t), j.id)
		s.t.Fatalf("%s never landed after task %d: %+v, %v, %v", f.name, tasks, status, status.Error, err)
	}
	phase, _, _ := strings.Cut(latest.Task, "-")
	l.landed.add("in a running job: "+f.name, 1)
	l.landed.add("faults among "+phase+"s", 1)
}

// end opens the gate. It may strike once more, as the job is sealed and published or just after it has succeeded.
func (l *lane) end(s *storm, j *job, f fault, random *rand.Rand) {
	switch random.IntN(4) {
	case 0:
		s.until(func() bool { begun, _ := j.begun(); return begun == mapTasks+reducers })
		s.pass()
		must(s.t, j.board.Open("end"))
		time.Sleep(time.Duration(random.Int64N(int64(60 * time.Millisecond))))
		if s.strike(f, l.cluster.Hosts[random.IntN(l.shape.Nodes)], random) {
			l.landed.add("faults as the job ends", 1)
		}
	case 1:
		must(s.t, j.board.Open("end"))
		if s.pass(); images(l.shape) {
			j.wait()
			s.strike(fault{name: "power loss after success", target: everyone, inject: cutPower}, nil, random)
			l.landed.add("power losses on every node just after success", 1)
		}
	default:
		must(s.t, j.board.Open("end"))
	}
	s.pass()
}

// tally counts what the runs have been through.
type tally struct {
	mu     sync.Mutex
	counts map[string]int
}

func (t *tally) add(what string, n int) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts == nil {
		t.counts = map[string]int{}
	}
	t.counts[what] += n
}

func (t *tally) count(what string) int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.counts[what]
}

func (t *tally) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	var lines []string
	for what, count := range t.counts {
		lines = append(lines, fmt.Sprintf("\n%-55s %5d", what, count))
	}
	slices.Sort(lines)
	return strings.Join(lines, "")
}
