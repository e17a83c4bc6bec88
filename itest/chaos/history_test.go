//go:build linux

package chaos

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"mrnode/itest/lab"
	"mrnode/mr/client"
	"mrnode/mr/wire"
)

// request is a call about the job with one key.
type request struct {
	verb string // submit, list, status or kill
	key  string
}

// fate is a job's state, without the difference between queued and running.
type fate int

const (
	absent fate = iota
	active
	sealed // a kill came too late; it shows as active
	killed
	succeeded
	failed
)

// seen is the state of the model, and what a reply says of it.
type seen struct {
	id   wire.JobID
	fate fate
}

func see(status wire.JobStatus) seen {
	fates := map[wire.JobState]fate{
		wire.JobQueued: active, wire.JobRunning: active, wire.JobKilled: killed, wire.JobSucceeded: succeeded, wire.JobFailed: failed,
	}
	return seen{status.ID, fates[status.State]}
}

// step says whether one cluster that never fails could have given that reply, and what its state then is.
func step(state seen, r request, reply seen) (bool, seen) {
	switch {
	case r.verb == "submit" && state.fate == absent:
		return true, seen{reply.id, active}
	case r.verb == "submit" || reply.id != state.id:
		return reply.id == state.id, state
	case state.fate != active && state.fate != sealed:
		return reply.fate == state.fate, state
	case reply.fate == succeeded:
		return true, reply
	case r.verb != "kill":
		return reply.fate == active, state
	case reply.fate == active:
		return true, seen{state.id, sealed}
	default:
		return reply.fate == killed && state.fate == active, reply
	}
}

var jobModel = porcupine.Model{
	Partition: func(history []porcupine.Operation) [][]porcupine.Operation {
		byKey := map[string][]porcupine.Operation{}
		for _, op := range history {
			key := op.Input.(request).key
			byKey[key] = append(byKey[key], op)
		}
		return slices.Collect(maps.Values(byKey))
	},
	Init: func() any { return seen{} },
	Step: func(state, input, output any) (bool, any) { return step(state.(seen), input.(request), output.(seen)) },
}

func TestModelRejectsWhatNoClusterMayDo(t *testing.T) {
	type call struct {
		verb  string
		reply seen
	}
	submit := call{"submit", seen{id: 1}}
	for name, calls := range map[string][]call{
		"a key makes two jobs":        {submit, {"submit", seen{id: 2}}},
		"an acknowledged job is lost": {submit, {"list", seen{}}},
		"a read is stale":             {submit, {"kill", seen{1, killed}}, {"status", seen{1, active}}},
		"a killed job succeeds":       {submit, {"kill", seen{1, killed}}, {"status", seen{1, succeeded}}},
		"a success is killed":         {submit, {"status", seen{1, succeeded}}, {"kill", seen{1, killed}}},
		"a job is killed by nobody":   {submit, {"status", seen{1, killed}}},
	} {
		var history []porcupine.Operation
		for i, c := range calls {
			history = append(history, porcupine.Operation{Input: request{verb: c.verb}, Output: c.reply, Call: int64(2 * i), Return: int64(2*i + 1)})
		}
		if porcupine.CheckOperations(jobModel, history) || !porcupine.CheckOperations(jobModel, history[:len(history)-1]) {
			t.Errorf("the model does not stop at the call where %s", name)
		}
	}
}

// users make calls about a few keys at a time, and record them.
type users struct {
	cluster *lab.Cluster
	input   lab.Input
	began   time.Time
	ids     sync.Map // by key, once any reply has given it

	mu      sync.Mutex
	history []porcupine.Operation
}

func (u *users) answered() int {
	u.mu.Lock()
	defer u.mu.Unlock()
	return len(u.history)
}

// callsPerKey is how soon a new key joins those that are being asked about, and the oldest leaves them.
const callsPerKey = 25

func (u *users) choose(random *rand.Rand) request {
	r := request{key: fmt.Sprint("key-", u.answered()/callsPerKey+random.IntN(3))}
	verbs := []string{"submit", "list", "list"}
	if _, known := u.ids.Load(r.key); known {
		verbs = slices.Concat(verbs, slices.Repeat([]string{"status"}, 16), []string{"kill"})
	}
	r.verb = verbs[random.IntN(len(verbs))]
	return r
}

func (u *users) call(ctx context.Context, c *client.Client, r request) (seen, error) {
	known, _ := u.ids.Load(r.key)
	id, _ := known.(wire.JobID)
	switch r.verb {
	case "submit":
		job := u.cluster.Trial(u.input, 1, "sleep=100ms")
		job.Spec.Key, job.Spec.Name = r.key, r.key
		id, err := c.Submit(ctx, job)
		return seen{id: id}, err
	case "list":
		jobs, err := c.Jobs(ctx)
		if i := slices.IndexFunc(jobs, func(j wire.JobStatus) bool { return j.Name == r.key }); i >= 0 {
			return see(jobs[i]), err
		}
		return seen{}, err
	case "status":
		status, err := c.Status(ctx, id)
		return see(status), err
	default:
		status, err := c.Discard(ctx, id)
		return see(status), err
	}
}

// record makes one call. A client waits out every outage, so each call has an answer, and none may be an error.
func (u *users) record(ctx context.Context, user int, c *client.Client, r request) error {
	called := time.Since(u.began)
	reply, err := u.call(ctx, c, r)
	returned := time.Since(u.began)
	if err != nil {
		return fmt.Errorf("%s %s: %w", r.verb, r.key, err)
	}
	if reply.id != 0 {
		u.ids.Store(r.key, reply.id)
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.history = append(u.history, porcupine.Operation{ClientId: user, Input: r, Output: reply, Call: int64(called), Return: int64(returned)})
	return nil
}

func TestHistoriesAreLinearizable(t *testing.T) {
	t.Parallel()
	shape := lab.Shape{Nodes: 3, Network: true, Disks: lab.Image}
	if theLab.Lacks(shape) != nil {
		shape = lab.Shape{Nodes: 3}
	}
	c := start(t, shape)
	input, err := c.NewInput(1, 10)
	must(t, err)
	ctx := limited(t)
	u := &users{cluster: c, input: input, began: time.Now()}

	var calm atomic.Bool
	var calling sync.WaitGroup
	defer calling.Wait()
	defer calm.Store(true)
	for user := range 2 * len(c.Hosts) {
		own, err := c.NewClient(ctx, c.Hosts[user%len(c.Hosts)])
		must(t, err)
		calling.Go(func() {
			for random := newRandom(*firstSeed, user+1); !calm.Load(); time.Sleep(20 * time.Millisecond) {
				if err := u.record(ctx, user, own, u.choose(random)); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}

	// Those that can depose a leader are the ones that could make the cluster contradict itself.
	kinds := slices.DeleteFunc(faultsFor(shape), func(f fault) bool { return !slices.Contains(deposing, f.name) })
	if *long {
		kinds = slices.Repeat(kinds, 3)
	}
	s, random := &storm{t: t, ctx: ctx, cluster: c}, newRandom(*firstSeed, 0)
	for _, f := range kinds {
		before := u.answered()
		s.until(func() bool { return u.answered() >= before+4*callsPerKey || t.Failed() })
		s.strike(f, c.Leader(), random)
		s.pass()
	}
	calm.Store(true)
	calling.Wait()

	fates, keys := map[fate]int{}, map[wire.JobID]string{}
	for key, id := range u.ids.Range {
		if other, taken := keys[id.(wire.JobID)]; taken {
			t.Errorf("%s and %s are both job %s", key, other, id)
		}
		keys[id.(wire.JobID)] = key.(string)
		must(t, u.record(ctx, 0, c.Client, request{verb: "list", key: key.(string)}))
		fates[u.history[len(u.history)-1].Output.(seen).fate]++
	}
	elections := len(c.Events(lab.Leading, u.began))
	t.Logf("%d calls, %d elections; of %d jobs, %d were killed and %d succeeded", len(u.history), elections, len(keys), fates[killed], fates[succeeded])
	if elections == 0 || fates[killed] == 0 {
		t.Error("too little happened to prove anything")
	}
	for _, history := range jobModel.Partition(u.history) {
		if verdict := porcupine.CheckOperationsTimeout(jobModel, history, timeLimit); verdict != porcupine.Ok {
			t.Errorf("the history of %s is %s:", history[0].Input.(request).key, verdict)
			for _, op := range history {
				t.Logf("%v to %v: %s gave %+v", time.Duration(op.Call), time.Duration(op.Return), op.Input.(request).verb, op.Output)
			}
		}
	}
}

var deposing = []string{"kill -9 of the leader", "kill -9 of every node", "SIGSTOP", "power loss on every node", "partition", "one-way partition"}
