package coordinator

import (
	"cmp"
	"container/heap"
	"fmt"
	"strings"
	"testing"
	"time"

	"mrnode/mr/wire"
	"mrnode/node/orders"
	"mrnode/raftfsm"
)

const (
	patience = 500 * time.Millisecond
	latency  = 2 * time.Millisecond // of a commit, a kill, and a task that is neither map nor reduce
)

// rig runs a core and its state on virtual time, among nodes that do as they are told.
type rig struct {
	testing.TB
	state  *raftfsm.State
	core   *Core
	now    time.Time
	events events

	boxes    map[wire.NodeID]*box
	ids      []wire.NodeID
	commands []raftfsm.Command
	programs map[wire.JobID]*program
	started  int
	onStart  func(wire.NodeID, wire.Assignment)
	onOrders func(wire.NodeID, orders.Orders)
}

type box struct {
	profile raftfsm.Profile
	stream  Stream
	health  orders.Health
	down    bool
	running map[wire.AttemptID]orders.Running // with the time at which each began, as a negative age
}

// program is a job: its settings as words, and what each of its stages does.
type program struct {
	user, set string
	plan      wire.Plan
	takes     time.Duration
	stages    int
	each      bool
	missing   wire.Missing
	output    wire.Location

	id                    wire.JobID
	submitted, firstStart time.Time
}

type event struct {
	at     time.Duration // as an age
	happen func()
}

type events []event

func (e events) Len() int           { return len(e) }
func (e events) Less(i, j int) bool { return e[i].at < e[j].at }
func (e events) Swap(i, j int)      { e[i], e[j] = e[j], e[i] }
func (e *events) Push(x any)        { *e = append(*e, x.(event)) }
func (e *events) Pop() any {
	last := (*e)[len(*e)-1]
	*e = (*e)[:len(*e)-1]
	return last
}

// newRig gives a settled cluster of nodes n0, n1 and so on, with 100 bytes of memory for each slot.
func newRig(t testing.TB, nodes, slots int) *rig {
	r := &rig{TB: t, state: &raftfsm.State{}, now: time.Unix(1e9, 0), boxes: map[wire.NodeID]*box{}, programs: map[wire.JobID]*program{}}
	for i := range nodes {
		p := profile(wire.NodeID(fmt.Sprint("n", i)))
		p.Slots, p.TaskMemory, p.NoVote, p.Allow = slots, int64(100*slots), i > 0, []string{"/"}
		p.AllowWrite = p.Allow
		r.boxes[p.ID], r.ids = &box{profile: p, running: map[wire.AttemptID]orders.Running{}}, append(r.ids, p.ID)
		r.state.Apply(1, raftfsm.Entry{Commands: []raftfsm.Command{{Admit: &p}}})
	}
	r.elect()
	r.tick()
	r.pass(time.Second)
	return r
}

// elect replaces the core with one that knows only the log and what the nodes say.
func (r *rig) elect() {
	config := Config{Self: "n0", Timing: orders.Timing{Patience: patience}}
	if r.core != nil {
		config.Term.Raft = r.core.Term.Raft + 1
	}
	r.core = NewCore(config, r.state, r.now)
	r.step(nil, func() { r.core.Observe(nil, r.ids[:1], nil) })
}

func (r *rig) after(delay time.Duration, happen func()) {
	heap.Push(&r.events, event{r.age() + delay, happen})
}

func (r *rig) pass(span time.Duration) {
	end := r.now.Add(span)
	for r.events[0].at <= time.Duration(end.UnixNano()) {
		e := heap.Pop(&r.events).(event)
		r.now = time.Unix(0, int64(e.at))
		e.happen()
	}
	r.now = end
}

// until lets time pass until a condition holds, and says how long that took.
func (r *rig) until(limit time.Duration, holds func() bool) time.Duration {
	r.Helper()
	began := r.now
	for !holds() {
		if r.pass(10 * time.Millisecond); r.now.Sub(began) > limit {
			r.Fatalf("still waiting after %s", limit)
		}
	}
	return r.now.Sub(began)
}

func (r *rig) tick() {
	r.after(r.core.Timing.Tick(), r.tick)
	for _, id := range r.ids {
		r.report(r.boxes[id], orders.Report{})
	}
	r.step(nil, r.core.Tick)
}

func (r *rig) report(b *box, report orders.Report) {
	if report.Health = b.health; !b.down {
		r.step(nil, func() { r.core.Receive(b.stream, report) })
	}
}

func (r *rig) step(changes []raftfsm.Change, event func()) {
	r.core.Advance(r.now, changes)
	event()
	d := r.core.Decide()
	for _, stream := range d.Dial {
		r.after(0, func() { r.answer(stream) })
	}
	for _, message := range d.Messages {
		r.obey(r.boxes[message.To.Node], message.Orders)
	}
	if len(r.commands) == 0 && len(d.Commands) > 0 {
		r.after(latency, func() {
			batch := r.commands
			r.commands = make([]raftfsm.Command, 0, len(batch))
			_, changes := r.state.Apply(1, raftfsm.Entry{Commands: batch})
			r.step(changes, func() { r.core.Committed(batch) })
		})
	}
	r.commands = append(r.commands, d.Commands...)
}

func (r *rig) answer(stream Stream) {
	b := r.boxes[stream.Node]
	if b.stream = stream; b.down {
		r.step(nil, func() { r.core.Lost(stream, false) })
		return
	}
	hello := &orders.Hello{Profile: b.profile}
	for _, running := range b.running {
		hello.Running = append(hello.Running, orders.Running{Attempt: running.Attempt, Elapsed: running.Elapsed + r.age()})
	}
	r.report(b, orders.Report{Hello: hello})
}

func (r *rig) age() time.Duration { return time.Duration(r.now.UnixNano()) }

func (r *rig) stop(id wire.NodeID) {
	b := r.boxes[id]
	b.down = true
	clear(b.running)
	r.step(nil, func() { r.core.Lost(b.stream, false) })
}

func (r *rig) obey(b *box, o orders.Orders) {
	if r.onOrders != nil {
		r.onOrders(b.profile.ID, o)
	}
	for _, id := range o.Kill {
		r.after(latency, func() { r.end(b, id, wire.Killed) })
	}
	for _, start := range o.Start {
		a, takes := start.Attempt, latency
		p := r.programs[r.state.Job(a.Job).Root]
		if a.Task.Kind == wire.MapTask || a.Task.Kind == wire.ReduceTask {
			takes, p.firstStart = p.takes+time.Duration(a.ID.Seq*7919%1000)*p.takes/10_000, cmp.Or(p.firstStart, r.now)
		}
		if b.running[a.ID] = (orders.Running{Attempt: a, Elapsed: -r.age()}); len(b.running) > b.profile.Slots {
			r.Fatalf("%s runs %d attempts", b.profile.ID, len(b.running))
		}
		if r.started++; r.onStart != nil {
			r.onStart(b.profile.ID, start)
		}
		id := a.ID
		r.after(takes, func() { r.end(b, id, wire.Succeeded) })
	}
}

// counters are as many as a real map has.
var counters = func() (list []wire.Counter) {
	for i := range 12 {
		list = append(list, wire.Counter{Group: wire.BuiltinCounters, Name: fmt.Sprint("counter-", i), Value: 1})
	}
	return list
}()

func (r *rig) end(b *box, id wire.AttemptID, ending wire.Ending) {
	running, found := b.running[id]
	if !found {
		return
	}
	delete(b.running, id)
	o := wire.Outcome{Attempt: running.Attempt, Ending: ending, Elapsed: running.Elapsed + r.age(), Digest: 1, Counters: counters}
	if o.Attempt.Task.Kind == wire.MapTask {
		o.Yield = &wire.Yield{Even: 1}
	} else {
		o.Plan, o.Listing, o.Contents = &r.programs[r.state.Job(o.Attempt.Job).Root].plan, &wire.Listing{}, &wire.Contents{}
	}
	r.report(b, orders.Report{Ended: []wire.Outcome{o}})
}

func (r *rig) order(command raftfsm.Command) wire.JobID {
	r.Helper()
	results, changes := r.state.Apply(1, raftfsm.Entry{Commands: []raftfsm.Command{command}})
	if refusal := results[0].Refusal; refusal != nil {
		r.Fatal(refusal)
	}
	r.step(changes, func() {})
	return results[0].Job
}

func params(words string) (list []wire.Param) {
	for word := range strings.FieldsSeq(words) {
		name, value, _ := strings.Cut(word, "=")
		list = append(list, wire.Param{Name: name, Value: value})
	}
	return list
}

// pools takes lines such as "prod weight=2", with semicolons between.
func (r *rig) pools(lines string) {
	r.Helper()
	for line := range strings.SplitSeq(lines, ";") {
		if name, changes, _ := strings.Cut(strings.TrimSpace(line), " "); name != "" {
			r.order(raftfsm.Command{SetPool: &raftfsm.SetPool{Name: name, Changes: params(changes)}})
		}
	}
}

func (r *rig) submit(p program) *program {
	r.Helper()
	spec := wire.JobSpec{
		Key: fmt.Sprint(len(r.programs)), User: p.user, Missing: p.missing, Output: p.output,
		Inputs: []wire.Location{{}}, Platforms: []string{""}, Settings: wire.DefaultSettings(),
	}
	if p.each {
		spec.Inputs[0] = wire.Location{Scheme: wire.Each, Path: "/logs"}
	}
	for _, change := range params(p.set) {
		if err := spec.Set(change.Name, change.Value); err != nil {
			r.Fatal(err)
		}
	}
	blueprint := wire.SingleStage()
	for i := 1; i < p.stages; i++ {
		blueprint.Stages = append(blueprint.Stages, wire.Stage{Index: i, Sources: []wire.Source{{Earlier: true, Stage: i - 1}}})
	}
	p.id, p.submitted = r.order(raftfsm.Command{Reserve: &spec}), r.now
	r.programs[p.id] = &p
	r.order(raftfsm.Command{Submit: &raftfsm.Submit{Job: p.id, Blueprint: blueprint}})
	return &p
}

func (r *rig) status(p *program) wire.JobStatus {
	status, err := r.core.Status(p.id)
	if err != nil {
		r.Fatal(err)
	}
	return status
}

// finish lets a job succeed, and says how long that took from now.
func (r *rig) finish(p *program, limit time.Duration) time.Duration {
	r.Helper()
	return r.until(limit, func() bool { return r.state.Job(p.id).State == wire.JobSucceeded })
}

// long is a job with more work than any test waits for.
func long(user, set string, takes time.Duration) program {
	return program{user: user, set: set, plan: wire.Plan{Maps: 2000, Reducers: 1, TaskMemory: 100}, takes: takes}
}

func small(user string) program {
	return program{user: user, plan: wire.Plan{Maps: 3, Reducers: 3, TaskMemory: 100}, takes: 100 * time.Millisecond}
}
