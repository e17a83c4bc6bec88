package diagnosis

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"mrnode/mr/wire"
)

// Culprit is the node that holds a job up.
type Culprit struct {
	Name    string `json:"name"`
	Reason  string `json:"reason"` // away, failing, slow or last
	Message string `json:"message"`
}

func (e exam) culprit(stragglers []Straggler) *Culprit {
	return cmp.Or(e.away(), e.failing(), e.slow(), e.last(stragglers))
}

func (e exam) away() *Culprit {
	if len(e.Status.Awaited) == 0 {
		return nil
	}
	name := e.Status.Awaited[0]
	return &Culprit{name, "away", name + ", which is away while its own files are still to be read"}
}

// hasPeer reports whether another node has got work done, without which there is nothing to compare one with.
func (e exam) hasPeer(node string) bool {
	return slices.ContainsFunc(e.Timeline.Bands, func(s wire.Span) bool { return s.Node != node && s.Task.Kind >= wire.MapTask })
}

// leastFailures is how many different tasks must fail on a node before it is suspected rather than they.
const leastFailures = 3

// failing finds a node on which tasks fail that fail nowhere else, while other nodes get work done.
func (e exam) failing() *Culprit {
	type task struct {
		stage wire.JobID
		id    wire.TaskID
	}
	const several = ""
	failedOn := map[task]string{}
	for _, mark := range e.Timeline.Marks {
		if mark.Ending != wire.Failed && mark.Ending != wire.Faulted {
			continue
		}
		key := task{mark.Stage, mark.Task}
		if node, seen := failedOn[key]; seen && node != mark.Node {
			mark.Node = several
		}
		failedOn[key] = mark.Node
	}
	counts := map[string]int{}
	for _, node := range failedOn {
		counts[node]++
	}
	for node, count := range counts { // at most one has so large a share
		if node != several && count >= leastFailures && 4*count > 3*len(failedOn) && e.hasPeer(node) {
			return &Culprit{node, "failing", fmt.Sprintf("%s, where %d tasks have failed that failed nowhere else", node, count)}
		}
	}
	return nil
}

// slow finds the node that has lost most time against the pace of the others. One attempt alone may be its task's fault.
func (e exam) slow() *Culprit {
	type record struct{ took, allowed time.Duration }
	records := map[string]record{}
	for _, step := range e.Steps {
		done, unfinished := e.byNode(step)
		judge := func(node string, work tally, isFinished bool) {
			others := finished(step).minus(done[node])
			if allowed := others.allows(work); others.count > 0 && (isFinished || work.time > allowed) {
				r := records[node]
				records[node] = record{r.took + work.time, r.allowed + allowed}
			}
		}
		for node, work := range done {
			judge(node, work, true)
		}
		for _, s := range unfinished {
			judge(s.Node, tallyOf(s), false)
		}
	}
	var culprit *Culprit
	var mostLost time.Duration
	for _, node := range slices.Sorted(maps.Keys(records)) {
		r := records[node]
		if lost := r.took - r.allowed; r.allowed > 0 && exceeds(r.took, r.allowed) && lost > mostLost && !e.owesToOne(node, lost) {
			mostLost = lost
			culprit = &Culprit{node, "slow", fmt.Sprintf("%s, which takes %.1f times as long as the other nodes over the same work", node, float64(r.took)/float64(r.allowed))}
		}
	}
	return culprit
}

// byNode sums each node's successes in a step, and lists the attempts of which only the least that they would take is known.
func (e exam) byNode(step wire.StepPace) (done map[string]tally, unfinished []wire.Span) {
	done = map[string]tally{}
	for _, s := range slices.Concat(e.Timeline.Bands, e.Timeline.Marks) {
		switch {
		case !belongs(s, step):
		case s.Ending == wire.Succeeded:
			done[s.Node] = done[s.Node].plus(tallyOf(s))
		case s.Ending == wire.Killed:
			unfinished = append(unfinished, s)
		}
	}
	for _, a := range e.runningIn(step) {
		unfinished = append(unfinished, a.Span)
	}
	return done, unfinished
}

// owesToOne reports whether a single attempt accounts for most of the time that a node has lost.
func (e exam) owesToOne(node string, lost time.Duration) bool {
	spans := slices.Concat(e.Timeline.Slowest, e.Timeline.Marks)
	for _, a := range e.Running {
		spans = append(spans, a.Span)
	}
	return slices.ContainsFunc(e.Steps, func(step wire.StepPace) bool {
		done, _ := e.byNode(step)
		usual := finished(step).minus(done[node]).mean()
		return slices.ContainsFunc(spans, func(s wire.Span) bool { return s.Node == node && belongs(s, step) && 4*(s.Busy-usual) > 3*lost })
	})
}

// last finds the node that has all of a job's running attempts, when these straggle for no reason that their input gives.
func (e exam) last(stragglers []Straggler) *Culprit {
	if len(e.Running) == 0 || len(stragglers) < len(e.Running) {
		return nil
	}
	node := stragglers[0].Node
	if !e.hasPeer(node) || slices.ContainsFunc(stragglers, func(s Straggler) bool { return s.Large || s.Node != node }) {
		return nil
	}
	return &Culprit{node, "last", node + ", the only node that is still working on the job"}
}
