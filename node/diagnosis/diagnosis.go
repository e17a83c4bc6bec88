// Package diagnosis says why a job is slow and when it will end. It is a pure function of the job's detail.
package diagnosis

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"mrnode/mr/wire"
	"mrnode/node/words"
)

// What it takes to be worth a word.
const (
	factor    = 2 // times the usual
	leastTime = time.Second
	leastSize = 1 << 20

	maxStragglers = 5
)

// Diagnosis is what stands out about a job. Its JSON is part of that of "mrnode status".
type Diagnosis struct {
	Stragglers []Straggler `json:"stragglers"` // slowest first: those that are running, or once the job has ended those that it had
	Skew       []Skew      `json:"skew"`
	Node       *Culprit    `json:"node"`
	Left       *Estimate   `json:"left"` // nil unless tasks are running, and there is something to go by
}

// Straggler is an attempt that takes far longer than the others of its step.
type Straggler struct {
	Task    string  `json:"task"`
	Node    string  `json:"node"`
	Seconds float64 `json:"seconds"`
	Usual   float64 `json:"usual_seconds"`
	Large   bool    `json:"large"` // the size of its input explains it
	Message string  `json:"message"`
}

// Skew is a partition that is far larger than the others of its stage.
type Skew struct {
	Task    string `json:"task"`
	Bytes   int64  `json:"bytes"`
	Usual   int64  `json:"usual_bytes"`
	Message string `json:"message"`
}

// Of examines a job.
func Of(job wire.JobDetail) Diagnosis {
	e := exam{job}
	stragglers := e.stragglers()
	return Diagnosis{Stragglers: stragglers[:min(len(stragglers), maxStragglers)], Skew: e.skew(), Node: e.culprit(stragglers), Left: e.estimate()}
}

// Finding is one line of a diagnosis.
type Finding struct{ Topic, Message string }

// Findings gives all but the estimate in words, the likeliest cause first.
func (d Diagnosis) Findings() (list []Finding) {
	if d.Node != nil {
		list = append(list, Finding{"Held up by", d.Node.Message})
	}
	for _, skew := range d.Skew {
		list = append(list, Finding{"Skew", skew.Message})
	}
	for _, straggler := range d.Stragglers {
		list = append(list, Finding{"Straggler", straggler.Message})
	}
	return list
}

type exam struct{ wire.JobDetail }

// tally sums attempts.
type tally struct {
	count, bytes int64
	time         time.Duration
}

func tallyOf(s wire.Span) tally      { return tally{int64(s.Count), s.Bytes, s.Busy} }
func finished(s wire.StepPace) tally { return tally{s.Attempts, s.Bytes, s.Time} }
func (t tally) plus(u tally) tally {
	return tally{t.count + u.count, t.bytes + u.bytes, t.time + u.time}
}
func (t tally) minus(u tally) tally {
	return tally{t.count - u.count, t.bytes - u.bytes, t.time - u.time}
}

func (t tally) mean() time.Duration { return t.time / time.Duration(max(1, t.count)) }

// allows gives how long work would take at t's pace: by its number of attempts or by its bytes, whichever gives it longer.
func (t tally) allows(work tally) time.Duration {
	byCount := t.mean() * time.Duration(work.count)
	if t.bytes <= 0 {
		return byCount
	}
	return max(byCount, time.Duration(float64(t.time)*float64(work.bytes)/float64(t.bytes)))
}

func exceeds(took, usual time.Duration) bool { return took > factor*usual && took-usual >= leastTime }

func belongs(s wire.Span, step wire.StepPace) bool {
	return s.Stage == step.Stage && s.Task.Kind == step.Kind
}

func (e exam) runningIn(step wire.StepPace) []wire.LiveSpan {
	return slices.DeleteFunc(slices.Clone(e.Running), func(a wire.LiveSpan) bool { return !belongs(a.Span, step) })
}

// underway reports whether an attempt's progress says how long it will take. Work after its last byte does not show there.
func underway(a wire.LiveSpan) bool { return a.Fraction > 0 && a.Fraction < 1 }

func projected(a wire.LiveSpan) time.Duration { return time.Duration(float64(a.Busy) / a.Fraction) }

// norm gives what a step's attempts usually take: those that have finished or, before any has, the median of those under way.
func (e exam) norm(step wire.StepPace) tally {
	if step.Attempts > 0 {
		return finished(step)
	}
	running := slices.DeleteFunc(e.runningIn(step), func(a wire.LiveSpan) bool { return !underway(a) })
	if len(running) == 0 {
		return tally{}
	}
	slices.SortFunc(running, func(a, b wire.LiveSpan) int { return cmp.Compare(projected(a), projected(b)) })
	median := running[(len(running)-1)/2]
	return tally{1, median.Bytes, projected(median)}
}

func (e exam) stragglers() []Straggler {
	list := []Straggler{}
	for _, step := range e.Steps {
		consider := func(s wire.Span, others tally, verb string) {
			if others.count == 0 || !exceeds(s.Busy, others.mean()) {
				return
			}
			straggler := Straggler{
				Task: e.Status.TaskName(s.Stage, s.Task), Node: s.Node, Seconds: s.Busy.Seconds(), Usual: others.mean().Seconds(),
				Large: !exceeds(s.Busy, others.allows(tallyOf(s))) && s.Bytes > factor*others.bytes/others.count,
			}
			straggler.Message = fmt.Sprintf("%s on %s %s %s; other %ss take %s",
				straggler.Task, s.Node, verb, words.Duration(s.Busy), step.Kind, words.Duration(others.mean()))
			if straggler.Large {
				straggler.Message += fmt.Sprintf(", but it reads %s to their %s", words.Size(s.Bytes), words.Size(others.bytes/others.count))
			}
			list = append(list, straggler)
		}
		norm := e.norm(step)
		if !e.Status.State.Ended() {
			for _, a := range e.runningIn(step) {
				consider(a.Span, norm, "has run for")
			}
			continue
		}
		for _, s := range slices.Concat(e.Timeline.Slowest, e.Timeline.Marks) {
			switch {
			case !belongs(s, step):
			case s.Ending == wire.Succeeded:
				consider(s, norm.minus(tallyOf(s)), "took")
			case s.Ending == wire.Killed:
				consider(s, norm, "was stopped after")
			}
		}
	}
	slices.SortStableFunc(list, func(a, b Straggler) int { return cmp.Compare(b.Seconds, a.Seconds) })
	return list
}

func (e exam) skew() []Skew {
	list := []Skew{}
	for _, partitions := range e.Timeline.Partitions {
		largest := slices.MaxFunc(partitions.Largest, func(a, b wire.Heavy) int { return cmp.Compare(a.Bytes, b.Bytes) })
		task := wire.TaskID{Kind: wire.ReduceTask, Index: largest.Partition}
		others := e.otherPartitions(partitions.Stage, task, largest.Bytes)
		if others.count <= 0 {
			continue
		}
		usual := max(0, others.bytes/others.count)
		if largest.Bytes > factor*usual && largest.Bytes-usual >= leastSize {
			name := e.Status.TaskName(partitions.Stage, task)
			list = append(list, Skew{Task: name, Bytes: largest.Bytes, Usual: usual, Message: fmt.Sprintf(
				"%s gets %s and the other reduces %s each; combine in the maps, or spread its heaviest keys", name, words.Size(largest.Bytes), words.Size(usual))})
		}
	}
	return list
}

// otherPartitions sums the partitions of a stage whose sizes are known, but for one.
func (e exam) otherPartitions(stage wire.JobID, task wire.TaskID, size int64) tally {
	i := slices.IndexFunc(e.Steps, func(step wire.StepPace) bool { return step.Stage == stage && step.Kind == wire.ReduceTask })
	if i < 0 {
		return tally{}
	}
	step := e.Steps[i]
	sum, seen := finished(step), map[wire.TaskID]bool{}
	for _, a := range e.runningIn(step) {
		if a.Bytes > 0 && !seen[a.Task] {
			sum, seen[a.Task] = sum.plus(tallyOf(a.Span)), true
		}
	}
	// It is not in the sum if every attempt at it was cut short.
	isIt := func(s wire.Span) bool { return s.Stage == stage && s.Task == task }
	cutShort := slices.ContainsFunc(e.Timeline.Marks, isIt) && step.Phase.Done < step.Phase.Total
	if seen[task] || !cutShort {
		sum = sum.minus(tally{count: 1, bytes: size})
	}
	return sum
}
