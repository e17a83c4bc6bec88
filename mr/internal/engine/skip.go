package engine

import (
	"bufio"
	"fmt"
	"strconv"
	"strings"

	"mrnode/mr/internal/codec"
	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
)

const (
	skipLogVersion = 1
	maxQuote       = 16 << 10 // bytes of a skipped record that are logged
)

// skips is the state of [taskwire.Skipping] within an attempt.
type skips struct {
	known []taskwire.Culprit // that are yet to come
	count int64
	log   *bufio.Writer

	trying   bool
	staged   []Stager    // those that the record being tried has emitted to
	counters []*counter  // and those that it has named
	unfit    func() bool // if set, tells whether the input itself has failed, for which no record is to blame
}

// Stager holds back what a record emits until its function has returned.
type Stager interface {
	// Settle passes on what it holds, or drops it.
	Settle(keep bool)
}

// Skipping reports whether the task takes its records one by one, so that it can leave some out.
func (a *Attempt) Skipping() bool { return a.Task.Skipping.Budget > 0 && !a.sampling() }

// TrialOver reports whether the task is to try none of the records that remain.
func (a *Attempt) TrialOver() bool {
	trial := a.Task.Skipping.Trial
	return trial != nil && a.cursor.Taken >= trial.To
}

// admit numbers the next record or group, and reports whether it is to be tried.
func (a *Attempt) admit(text func() string) bool {
	if a.TrialOver() {
		return false
	}
	ordinal := a.cursor.Taken
	a.cursor.Taken++
	if known := a.skips.known; len(known) > 0 && known[0].Ordinal == ordinal {
		a.skips.known = known[1:]
		a.skip(&wire.Error{Message: known[0].Cause}, text)
		return false
	}
	trial := a.Task.Skipping.Trial
	return trial == nil || ordinal >= trial.From
}

// Trying reports whether a record is being tried, so that what is emitted must be staged.
func (a *Attempt) Trying() bool { return a.skips.trying }

// Stage has s settled once the record that is being tried is done.
func (a *Attempt) Stage(s Stager) { a.skips.staged = append(a.skips.staged, s) }

// Try calls a user's function for the record or group that was just admitted, and skips that if it fails.
// The error, if there is one, must end the task.
func (a *Attempt) Try(f func() error, text func() string) error {
	s := &a.skips
	s.trying = true
	misused, err := try(f)
	s.trying = false
	for _, c := range s.counters {
		c.settle(err == nil)
	}
	s.counters = s.counters[:0]
	for _, stager := range s.staged {
		stager.Settle(err == nil)
	}
	s.staged = s.staged[:0]
	if err == nil || misused || s.unfit != nil && s.unfit() {
		return err
	}
	a.skip(wire.AsError(err), text)
	return nil
}

// try tells a misuse of the API from other failures, since every record would meet it.
func try(f func() error) (misused bool, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			_, misused = cause.(*wire.Error)
			err = userError("", nil, cause)
		}
	}()
	return false, f()
}

// skip logs the present record or group. If that overdraws the budget, [Attempt.EmitErr] ends the task.
func (a *Attempt) skip(cause *wire.Error, text func() string) {
	s := &a.skips
	if a.Rehearsal() || a.writeErr != nil {
		return
	}
	if s.count++; s.count > int64(a.Task.Skipping.Budget) {
		a.writeErr = a.overBudget(cause, text)
		return
	}
	if s.log == nil {
		file, err := a.extra(fmt.Sprintf("%s/%s%v.jsonl", wire.SkipDir, a.stagePrefix(), a.Task.Attempt.Task))
		if a.writeErr = err; err != nil {
			return
		}
		s.log = bufio.NewWriter(file)
	}
	_, a.writeErr = s.log.Write(a.appendSkipped(s.log.AvailableBuffer(), cause.Message, text()))
}

func (a *Attempt) overBudget(cause *wire.Error, text func() string) error {
	at := a.atRecord()
	if a.feed == nil {
		at = "key " + text()
	}
	err := wire.Errorf(wire.Invalid, "more records are bad than the %d that skip-records allows, and the last failed with: %s", a.Task.Skipping.Budget, cause.Message).
		Fix("%s", strings.TrimSpace(cause.Remedy+" Correct the program or the input, or raise --set skip-records=N."))
	return &Blame{Err: err, At: at}
}

func (a *Attempt) appendSkipped(line []byte, cause, text string) []byte {
	member := func(name, text string) {
		line = codec.AppendJSONString(fmt.Appendf(line, `,"%s":`, name), strings.ToValidUTF8(text, "\ufffd"))
	}
	line = fmt.Appendf(line, `{"version":%d`, skipLogVersion)
	if a.feed == nil {
		if unquoted, err := strconv.Unquote(text); err == nil {
			text = unquoted
		}
		member("key", text)
		member("cause", clip(cause))
		return append(line, "}\n"...)
	}
	file, offset := a.Position()
	member("file", file)
	line = fmt.Appendf(line, `,"offset":%d`, offset)
	member("cause", clip(cause))
	member("record", text[:min(len(text), maxQuote)])
	if len(text) > maxQuote {
		line = append(line, `,"truncated":true`...)
	}
	return append(line, "}\n"...)
}

func (s *skips) flush() error {
	if s.log == nil {
		return nil
	}
	return s.log.Flush()
}
