package scheduler

import (
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"mrnode/mr/wire"
)

// scene is a random cluster with random pools and jobs, whose tasks take whole seconds.
type scene struct {
	*rand.Rand
	*Cluster
	nodes  []*Node
	stages []*Stage
	pools  wire.Pools

	second    int
	attempts  []*Attempt
	ends      map[*Attempt]int
	tasks     map[*Stage][]Task
	preempted map[*Task]int
	done      map[*Stage]int
}

func newScene(seed uint64, quotas bool) *scene {
	s := &scene{
		Rand: rand.New(rand.NewPCG(seed, 0)), Cluster: &Cluster{Delay: time.Second},
		ends: map[*Attempt]int{}, tasks: map[*Stage][]Task{}, preempted: map[*Task]int{}, done: map[*Stage]int{},
	}
	for i := range 1 + s.IntN(5) {
		s.nodes = append(s.nodes, &Node{ID: wire.NodeID(fmt.Sprint(i)), Slots: 1 + s.IntN(4), Fit: true, Zone: fmt.Sprint(s.IntN(2))})
	}
	s.SetNodes(s.nodes)
	choices := [][2]string{{"weight", "3"}, {"weight", "0.2"}, {"preempt-after", "2s"}, {"preempt-after", "never"}}
	if quotas {
		choices = append(choices, [][2]string{{"min", "30%"}, {"min", "2"}, {"max", "50%"}, {"order", "fifo"}, {"max-jobs", "1"}}...)
	}
	for range s.IntN(8) {
		choice := choices[s.IntN(len(choices))]
		if pools, refusal := s.pools.With(fmt.Sprint(s.IntN(3)), []wire.Param{{Name: choice[0], Value: choice[1]}}, s.slots); refusal == nil {
			s.pools = pools
		}
	}
	return s
}

// submit adds a job. A picky one has tasks with homes or pins, and may have a limit.
func (s *scene) submit(count int, picky bool) *Stage {
	tasks := make([]Task, count)
	for i := 0; picky && i < count; i++ {
		if home := s.IntN(2 * len(s.nodes)); home < len(s.nodes) {
			tasks[i] = Task{Homes: s.nodes[home : home+1], Pinned: s.IntN(2) == 0}
		}
	}
	stage := stageOf(wire.JobID(len(s.stages)+1), s.nodes, tasks...)
	stage.Job.Pool, stage.Job.Priority = fmt.Sprint(s.IntN(3)), s.IntN(5)-2
	if picky {
		stage.Job.MaxSlots = s.IntN(4)
	}
	s.stages, s.tasks[stage] = append(s.stages, stage), tasks
	s.offerJobs()
	return stage
}

func (s *scene) offerJobs() {
	var jobs []*Job
	for _, stage := range s.stages {
		if s.done[stage] < len(s.tasks[stage]) {
			jobs = append(jobs, stage.Job)
		}
	}
	s.SetJobs(jobs, s.pools)
}

// pass lets a second go by, in which attempts end, start and are preempted. New ones take up to longest seconds.
func (s *scene) pass(longest int) {
	s.second++
	s.attempts = slices.DeleteFunc(s.attempts, func(a *Attempt) bool {
		switch task := &s.tasks[a.Stage][a.Task]; {
		case a.leaving:
			s.preempted[task]++
			a.Stage.Queue.Put(a.Task, task)
		case s.ends[a] <= s.second:
			s.done[a.Stage]++
		default:
			return false
		}
		s.Release(a)
		return true
	})
	s.offerJobs()
	for _, a := range s.Assign(at(float64(s.second))) {
		a.Preemptible = s.preempted[&s.tasks[a.Stage][a.Task]] < MaxPreemptions
		s.attempts, s.ends[a] = append(s.attempts, a), s.second+1+s.IntN(longest)
	}
	s.Preempt(at(float64(s.second)))
}

func (s *scene) count(so func(*Attempt) bool) int {
	return len(slices.DeleteFunc(slices.Clone(s.attempts), func(a *Attempt) bool { return !so(a) }))
}

// check goes by the attempts and the settings alone, and not by the scheduler's own counts.
func (s *scene) check() error {
	for _, node := range s.nodes {
		used := s.count(func(a *Attempt) bool { return a.Node == node })
		if used > node.Slots {
			return fmt.Errorf("node %s runs %d tasks in %d slots", node.ID, used, node.Slots)
		}
		for _, stage := range s.stages {
			job, most := stage.Job, s.pools.Named(stage.Job.Pool).Max
			jobRoom := cmp.Or(job.MaxSlots, s.slots+1) - s.count(func(a *Attempt) bool { return a.Stage == stage })
			poolRoom := max(1, int(cmp.Or(most.Of(s.slots), 99))) - s.count(func(a *Attempt) bool { return a.Stage.Job.Pool == job.Pool })
			if jobRoom < 0 || poolRoom < 0 {
				return fmt.Errorf("job %s or its pool is past its limit", job.ID)
			}
			for index := range s.tasks[stage] {
				if e := stage.Queue.at(index); e.Task != nil && used < node.Slots && jobRoom > 0 && poolRoom > 0 && !job.held && (!e.Pinned || e.Homes[0] == node) {
					return fmt.Errorf("a slot of node %s is idle while job %s could use it", node.ID, job.ID)
				}
			}
		}
	}
	return nil
}

func TestNoSlotIdlesAndNoLimitIsPassedUntilEveryJobEnds(t *testing.T) {
	for seed := range uint64(200) {
		s := newScene(seed, true)
		for s.second < 20 || len(s.attempts) > 0 {
			if s.second < 20 && s.IntN(4) == 0 {
				s.submit(1+s.IntN(15), true)
			}
			s.pass(10)
			if err := s.check(); err != nil || s.second > 5000 {
				t.Fatalf("seed %d, after %d s: %v", seed, s.second, err)
			}
		}
		for _, stage := range s.stages {
			if s.done[stage] != len(s.tasks[stage]) {
				t.Fatalf("seed %d: job %s did %d of %d tasks", seed, stage.ID, s.done[stage], len(s.tasks[stage]))
			}
		}
	}
}

func TestNoJobStarvesHoweverFewTheSlots(t *testing.T) {
	for seed := range uint64(40) {
		s := newScene(seed, false)
		for range 2 + s.IntN(6) {
			s.submit(1500, false)
		}
		for window := range 2 {
			clear(s.done)
			for range 120 {
				s.pass(3)
			}
			for _, stage := range s.stages {
				if s.done[stage] == 0 {
					t.Fatalf("seed %d: job %s finished no task in window %d", seed, stage.ID, window)
				}
			}
		}
	}
}

// Tasks never end here, so that preemption alone has to bring the shares about.
func TestPreemptionReachesTheSharesAndThenStops(t *testing.T) {
	for seed := range uint64(100) {
		s := newScene(seed, false)
		s.nodes = append(s.nodes, &Node{ID: "large", Slots: 20, Fit: true})
		s.SetNodes(s.nodes)
		s.pools, _ = s.pools.With("0", []wire.Param{{Name: "min", Value: fmt.Sprint(s.IntN(20))}}, s.slots)
		for name := range 3 {
			s.pools, _ = s.pools.With(fmt.Sprint(name), []wire.Param{{Name: "preempt-after", Value: "2s"}}, s.slots)
		}
		for range 4 {
			s.submit(200, false)
			for range 6 {
				clear(s.preempted)
				s.pass(1e9)
			}
		}
		for range 40 {
			s.pass(1e9)
		}
		if len(s.preempted) > 0 {
			t.Fatalf("seed %d: %d tasks were preempted long after the last job came", seed, len(s.preempted))
		}
		for _, p := range s.Sharing(s.pools).Pools {
			// Each of two small pools gets one slot, however small its share, at the cost of a large one.
			if off := float64(p.Running) - p.Share; off > 1.001 || off < -2 || p.Jobs > 0 && float64(p.Running) < math.Floor(p.Min.Amount) {
				t.Errorf("seed %d: pool %s runs %d tasks, and its share is %.2f", seed, p.Name, p.Running, p.Share)
			}
		}
	}
}
