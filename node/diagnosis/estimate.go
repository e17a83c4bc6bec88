package diagnosis

import (
	"cmp"
	"slices"
	"time"

	"mrnode/mr/wire"
	"mrnode/node/words"
)

// Estimate is how long the steps that are under way will take, in the slots that they have now.
type Estimate struct {
	Seconds float64 `json:"seconds"`
	Whole   bool    `json:"whole"` // nothing else of the job remains; otherwise the message says what
	Message string  `json:"message"`
}

func (e exam) estimate() *Estimate {
	if e.Status.State.Ended() || e.Status.Settings.Paused {
		return nil
	}
	var left time.Duration
	var known bool
	var overdue, rest string
	for _, step := range e.Steps {
		running, norm := e.runningIn(step), e.norm(step)
		switch {
		case step.Phase.Done >= step.Phase.Total:
		case len(running) == 0 || norm.count == 0:
			rest = "the " + step.Kind.String() + "s"
		default:
			took, late := e.timeFor(step, running, norm)
			left, overdue, known = max(left, took), cmp.Or(overdue, late), true
		}
	}
	if slices.ContainsFunc(e.Status.Stages, func(s wire.StageStatus) bool { return s.State == wire.JobQueued }) {
		rest = "the later stages"
	}
	if !known {
		return nil
	}
	message := "about " + words.Duration(max(time.Second, left.Round(time.Second)))
	switch {
	case overdue != "" && left < time.Second:
		message = "unknown, since " + overdue + " is overdue"
	case overdue != "":
		message += ", if " + overdue + " ends, which is overdue"
	}
	if rest != "" {
		message += "; then " + rest
	}
	return &Estimate{Seconds: left.Seconds(), Whole: overdue == "" && rest == "", Message: message}
}

// timeFor shares a step's remaining work among its slots. It also names a task of which there is no telling, if there is one.
func (e exam) timeFor(step wire.StepPace, running []wire.LiveSpan, norm tally) (left time.Duration, overdue string) {
	soonest := map[wire.TaskID]time.Duration{}
	for _, a := range running {
		allowed := norm.allows(tallyOf(a.Span))
		remains := max(0, allowed-a.Busy)
		if underway(a) {
			remains = projected(a) - a.Busy
		} else if exceeds(a.Busy, allowed) {
			continue
		}
		if other, found := soonest[a.Task]; !found || remains < other {
			soonest[a.Task] = remains
		}
	}
	waiting := max(0, step.Phase.Total-step.Phase.Done-step.Phase.Running)
	work := time.Duration(waiting) * norm.mean()
	if waiting > 0 {
		left = norm.mean()
	}
	for _, a := range running {
		if _, found := soonest[a.Task]; !found {
			overdue = cmp.Or(overdue, e.Status.TaskName(a.Stage, a.Task))
		}
	}
	for _, remains := range soonest {
		left, work = max(left, remains), work+remains
	}
	return max(left, work/time.Duration(max(1, len(soonest)))), overdue
}
