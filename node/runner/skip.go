package runner

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"slices"

	"mrnode/mr/wire/taskwire"
	"mrnode/node/taskproc"
)

// maxLeadingCulprits is how many of a task's records may be culprits before it has got through any.
// Beyond that the program is taken to be broken, so that a large budget is not spent on every record in turn.
const maxLeadingCulprits = 32

// runOnce runs a task once, with what it is to skip or try.
type runOnce func(taskwire.Skipping) (taskproc.Report, error)

// skipBadRecords runs a task until it succeeds without the records that end it. In a reduce, those are key groups.
// A record is left out only if the task fails on it alone, and does not fail on everything.
func skipBadRecords(budget int, run runOnce) error {
	if budget > 0 {
		run = sparingCombiner(run)
	}
	h := &hunt{run: run, budget: budget}
	for {
		report, err := run(taskwire.Skipping{Budget: budget, Known: h.known})
		failed := suspect(report, err)
		if failed == nil || budget == 0 {
			return err
		}
		// With a second culprit there may be many, and to start over for each would take quadratic time.
		for from := int64(0); failed != nil; {
			if from, err = h.convict(from, failed); err != nil {
				return err
			}
			if len(h.known) == 1 {
				break
			}
			if failed, err = h.try(from, math.MaxInt64); err != nil {
				return err
			}
			if failed != nil && failed.taken <= from { // it may only dislike having no records
				break
			}
		}
	}
}

// sparingCombiner goes on without the combiner once that has failed. No result may depend on whether it runs,
// and a reducer, unlike a combiner, has the whole group to skip.
func sparingCombiner(run runOnce) runOnce {
	var failed bool
	return func(s taskwire.Skipping) (taskproc.Report, error) {
		s.Uncombined = failed
		report, err := run(s)
		if v, ok := errors.AsType[*verdict](err); ok && v.inCombiner && !failed {
			failed, s.Uncombined = true, true
			return run(s)
		}
		return report, err
	}
}

// failure is the end of a run that some record may have caused.
type failure struct {
	err     error
	taken   int64 // the culprit, if any, is among so many
	crashed bool  // and is most likely the last of them
}

func suspect(report taskproc.Report, err error) *failure {
	if crash, ok := errors.AsType[*taskproc.Crash](err); ok && crash.InTask {
		return &failure{err, report.Taken, true}
	}
	if v, ok := errors.AsType[*verdict](err); ok && v.bisect {
		return &failure{err, report.Taken, false}
	}
	return nil
}

// hunt finds one task's culprits.
type hunt struct {
	run    runOnce
	budget int
	known  []taskwire.Culprit
	sound  bool // the program has been seen not to fail on everything
}

// try runs the task on a range of records. It gives a failure that they may have caused, or any other error.
func (h *hunt) try(from, to int64) (*failure, error) {
	report, err := h.run(taskwire.Skipping{Budget: h.budget, Known: h.known, Trial: &taskwire.Range{From: from, To: to}})
	if failed := suspect(report, err); failed != nil {
		return failed, nil
	}
	return nil, err
}

// tryUnknown is try, but passes a range that has only known culprits, as if it had no records.
func (h *hunt) tryUnknown(from, to int64) (*failure, error) {
	if int64(h.knownBelow(to)-h.knownBelow(from)) == to-from {
		return nil, nil
	}
	return h.try(from, to)
}

func (h *hunt) knownBelow(ordinal int64) int {
	n, _ := slices.BinarySearchFunc(h.known, ordinal, func(c taskwire.Culprit, ordinal int64) int { return cmp.Compare(c.Ordinal, ordinal) })
	return n
}

// convict notes a record, at from or later, that explains a failure, and gives the one after it. If it cannot, the failure stands.
func (h *hunt) convict(from int64, failed *failure) (next int64, err error) {
	if failed.taken <= from {
		return 0, failed.err
	}
	if err := h.checkSound(failed); err != nil {
		return 0, err
	}
	ordinal, alone, err := h.find(from, failed)
	switch {
	case err != nil:
		return 0, err
	case alone == nil:
		return 0, annotate(failed.err, "Nothing was skipped for this, since no record fails by itself.")
	case len(h.known) >= h.budget:
		return 0, annotate(alone.err, fmt.Sprintf("The job may skip only %d bad records: raise that with --set skip-records=N.", h.budget))
	case len(h.known) >= maxLeadingCulprits && int64(h.knownBelow(ordinal)) == ordinal:
		return 0, annotate(alone.err, fmt.Sprintf("Nothing was skipped, since the task fails on each of its first %d records.", ordinal+1))
	}
	_, cause := judge(alone.err, "")
	h.known = slices.Insert(h.known, h.knownBelow(ordinal), taskwire.Culprit{Ordinal: ordinal, Cause: cause.Message})
	return ordinal + 1, nil
}

// checkSound lets the failure stand unless the task can succeed: on no records or, since some commands insist on input, on one.
func (h *hunt) checkSound(failed *failure) error {
	last := failed.taken - 1
	for _, r := range slices.Compact([]taskwire.Range{{}, {To: 1}, {From: last / 2, To: last/2 + 1}, {From: last, To: last + 1}}) {
		if h.sound {
			break
		}
		again, err := h.try(r.From, r.To)
		if err != nil {
			return err
		}
		h.sound = again == nil
	}
	if !h.sound {
		return annotate(failed.err, "Nothing was skipped, since the task fails with no records too.")
	}
	return nil
}

// find gives a record and how the task fails on it alone, or no failure if there is no such record.
func (h *hunt) find(from int64, failed *failure) (ordinal int64, alone *failure, err error) {
	// How far a command had been fed when it failed is a matter of timing, which must not decide what is skipped.
	if failed.crashed {
		ordinal = failed.taken - 1
		if alone, err = h.tryUnknown(ordinal, ordinal+1); alone != nil || err != nil {
			return ordinal, alone, err
		}
	}
	// For the same reason, ranges are halved at the same places however many records were taken.
	ordinal = from
	for half := int64(1) << bits.Len64(uint64(failed.taken-from-1)) / 2; half > 0; half /= 2 {
		if ordinal+half >= failed.taken {
			continue
		}
		lower, err := h.tryUnknown(ordinal, ordinal+half)
		if err != nil || lower != nil && half == 1 {
			return ordinal, lower, err
		}
		if lower == nil {
			ordinal += half
		}
	}
	alone, err = h.tryUnknown(ordinal, ordinal+1)
	return ordinal, alone, err
}

// annotate adds a sentence to the remedy of a failure.
func annotate(err error, sentence string) error {
	v := settle(err)
	if v.failure.Remedy != "" {
		sentence = " " + sentence
	}
	v.failure.Remedy += sentence
	return &v
}
