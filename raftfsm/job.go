package raftfsm

import (
	"slices"
	"time"

	"mrnode/mr/wire"
)

// Job is a job's whole history, as far as it matters.
type Job struct {
	wire.Job `msgpack:",inline"`

	Asked    uint64       `msgpack:"asked"`    // a hash of the spec as it was reserved, by which a repeat is known
	Revision int          `msgpack:"revision"` // rises when its settings change
	Earlier  []wire.JobID `msgpack:"earlier"`  // of a root: its other stages, in order
	Extras   []wire.Part  `msgpack:"extras"`   // of a root, until it is sealed: those of its other stages

	State   wire.JobState `msgpack:"state"`
	Error   *wire.Error   `msgpack:"error"`   // why it failed
	Retries int           `msgpack:"retries"` // how often the user has resumed it
	Began   int64         `msgpack:"began"`   // Unix nanoseconds, for show
	Ended   int64         `msgpack:"ended"`
	EndedIn string        `msgpack:"ended_in,omitempty"` // its pool then, whatever becomes of the pools

	Steps [wire.TaskKinds]Step `msgpack:"steps"`
	// Epoch rises whenever a map's output changes after it first counted. Only reduces of the
	// current epoch count, so all of them have read the same version of every map.
	Epoch int `msgpack:"epoch"`
	// Sealed means that the winners are fixed: no kill and no new epoch is accepted any more.
	Sealed bool        `msgpack:"sealed"`
	Parts  []wire.Part `msgpack:"parts"` // once sealed, until they are published or collected
	// Listed is the bytes of its manifest so far. A root's include the omissions and the sealed extras of its other stages.
	Listed int `msgpack:"listed,omitempty"`

	Released    bool `msgpack:"released"`    // it has ended for good, and its tasks are forgotten
	Staged      bool `msgpack:"staged"`      // there may be staged parts beside its output
	Uncollected bool `msgpack:"uncollected"` // its output waits in chunks for a client
	// Shelved is its place in the order in which jobs came to have no data on the nodes, or zero while it has some.
	Shelved uint64 `msgpack:"shelved"`

	Counters       []wire.Counter       `msgpack:"counters"` // sums over the winners, in order of first use
	FailedAttempts int64                `msgpack:"failed_attempts"`
	KilledAttempts int64                `msgpack:"killed_attempts"` // with those whose node died
	Omitted        []wire.Omission      `msgpack:"omitted"`
	Failures       []wire.FailureStatus `msgpack:"failures"`         // the latest few
	Coverage       []wire.Coverage      `msgpack:"coverage"`         // by node name, and so by list task
	Hidden         int                  `msgpack:"hidden,omitempty"` // the sum of its payload's and its plan's, which it outlasts
	Timeline       wire.Timeline        `msgpack:"timeline"`         // of a root
}

// Step is a job's tasks of one kind.
type Step struct {
	Tasks   []Task `msgpack:"tasks"`
	Total   int    `msgpack:"total"`
	Done    int    `msgpack:"done"` // tasks that need not run, with those given up
	GivenUp int    `msgpack:"given_up"`
	Pace    Pace   `msgpack:"pace"`
	Failed  int64  `msgpack:"failed"` // its share of the job's attempts that ended so
	Killed  int64  `msgpack:"killed"`
}

func (j *Job) countKilled(kind wire.TaskKind, attempts int64) {
	j.KilledAttempts += attempts
	j.Steps[kind].Killed += attempts
}

// Pace sums a step's successful attempts, to tell how long another should take.
type Pace struct {
	Attempts int64         `msgpack:"attempts"`
	Bytes    int64         `msgpack:"bytes"`
	Time     time.Duration `msgpack:"time"`
}

// Task is what has come of a task's attempts. Those that are still running are not in the log.
type Task struct {
	Done     bool           `msgpack:"done,omitempty"` // a map is not done while its output is lost
	GivenUp  bool           `msgpack:"given_up,omitempty"`
	Winner   wire.AttemptID `msgpack:"winner,omitempty"`
	Counts   []int64        `msgpack:"counts,omitempty"` // the winner's share of each of the job's counters
	Setbacks []Setback      `msgpack:"setbacks,omitempty"`

	Digest  wire.Digest   `msgpack:"digest,omitempty"`  // of a map
	Holders []wire.NodeID `msgpack:"holders,omitempty"` // of a map
	Parts   []wire.Part   `msgpack:"parts,omitempty"`
}

// Setback is an attempt that came to nothing. A map whose output a live node lost has [wire.Starved].
type Setback struct {
	Attempt wire.AttemptID `msgpack:"attempt"`
	Node    wire.NodeID    `msgpack:"node"`
	Ending  wire.Ending    `msgpack:"ending"`
}

// Count says how many of the task's setbacks had that ending.
func (t *Task) Count(ending wire.Ending) int {
	n := 0
	for _, setback := range t.Setbacks {
		if setback.Ending == ending {
			n++
		}
	}
	return n
}

// EndedAs reports whether an attempt is down with that ending. An interruption may be a leader's guess, which the attempt's real end corrects.
func (t *Task) EndedAs(id wire.AttemptID, ending wire.Ending) bool {
	return slices.ContainsFunc(t.Setbacks, func(s Setback) bool { return s.Attempt == id && s.Ending == ending })
}

func (t *Task) setBackBy(id wire.AttemptID) bool {
	return slices.ContainsFunc(t.Setbacks, func(s Setback) bool { return s.Attempt == id })
}

func newStep(tasks int) Step { return Step{Tasks: make([]Task, tasks), Total: tasks} }

func (s *Step) setDone(task *Task, done bool) {
	switch {
	case done && !task.Done:
		s.Done++
	case !done && task.Done:
		s.Done--
	}
	task.Done = done
}

// Active reports whether the job has been acknowledged and has not ended.
func (j *Job) Active() bool { return j.State == wire.JobQueued || j.State == wire.JobRunning }

// HoldsWork reports whether the job may yet run a task, now or after a retry.
func (j *Job) HoldsWork() bool { return !j.Released || j.Staged }

// Run names the job's current run.
func (j *Job) Run() Run { return Run{Job: j.ID, Retry: j.Retries} }

// Task returns the task with that ID, or nil.
func (j *Job) Task(id wire.TaskID) *Task {
	if id.Kind >= wire.TaskKinds || id.Index < 0 || id.Index >= len(j.Steps[id.Kind].Tasks) {
		return nil
	}
	return &j.Steps[id.Kind].Tasks[id.Index]
}

// Step says which kind of task may start now, if any. It goes back to maps when one's output is lost.
func (j *Job) Step() (wire.TaskKind, bool) {
	switch maps := &j.Steps[wire.MapTask]; {
	case j.Released:
		return wire.CleanupTask, j.Staged
	case !j.Active() || j.Blocked():
		return 0, false
	case j.Sealed:
		return wire.PublishTask, true
	case j.Steps[wire.ListTask].Done < j.Steps[wire.ListTask].Total:
		return wire.ListTask, true
	case j.Plan == nil:
		return wire.PlanTask, true
	case maps.Done < maps.Total:
		return wire.MapTask, true
	default:
		return wire.ReduceTask, true
	}
}

// Needs reports whether a task is still to be done.
func (j *Job) Needs(id wire.TaskID) bool {
	task := j.Task(id)
	switch {
	case task == nil || task.Done:
		return false
	case id.Kind == wire.CleanupTask:
		return j.Staged
	default:
		return j.Active() && j.Sealed == (id.Kind == wire.PublishTask)
	}
}

// Accepts reports whether the attempt's outcome would count if it came now.
func (j *Job) Accepts(a wire.Attempt) bool {
	return j.Needs(a.Task) && a.Retry == j.Retries && (a.Task.Kind != wire.ReduceTask || a.Epoch == j.Epoch)
}

// publishesInPlace reports whether a publisher may be putting the job's output where users see it, whatever the log says.
func (j *Job) publishesInPlace() bool { return j.Sealed && j.Staged }

// Redeems reports whether an outcome shows that a job which failed at publishing has its output in place after all.
func (j *Job) Redeems(o wire.Outcome) bool {
	published := o.Attempt.Task == wire.TaskID{Kind: wire.PublishTask} && o.Ending == wire.Succeeded
	return published && j.State == wire.JobFailed && !j.Released && j.publishesInPlace()
}
