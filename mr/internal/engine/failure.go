package engine

import (
	"cmp"
	"errors"
	"fmt"
	"runtime/debug"
	"strings"

	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
)

// Blame is an error with what else a [wire.Failure] tells.
type Blame struct {
	Err    error
	At     string // the record or key
	Detail string // a stack, or the end of standard error
	User   bool   // it came from the user's code, so its code says nothing about who is to blame
	Bisect bool   // any record that was taken may be the cause

	inCombiner bool
}

func (b *Blame) Error() string { return b.Err.Error() }
func (b *Blame) Unwrap() error { return b.Err }

// placed says where err happened. One that is a [Blame] already keeps all else that it says.
func placed(at string, err error, user bool) error {
	if blame, ok := errors.AsType[*Blame](err); ok {
		blame.At = cmp.Or(blame.At, at)
		return blame
	}
	return &Blame{Err: err, At: at, User: user}
}

// userError blames the user's function for the panic that is unwinding, if cause is not nil, or else for err.
func userError(at string, err error, cause any) error {
	if cause == nil {
		return placed(at, err, true)
	}
	if misuse, ok := cause.(*wire.Error); ok {
		err = misuse
	} else {
		err = fmt.Errorf("panic: %v", cause)
	}
	return &Blame{Err: err, At: at, Detail: panicStack(), User: true}
}

// ofCombiner marks an error of a combiner or fold, unless it is a misuse that leaving those out would only hide.
func ofCombiner(err error) error {
	if blame, ok := errors.AsType[*Blame](err); ok {
		blame.inCombiner = blame.User && !wire.HasCode(err, wire.Invalid)
	}
	return err
}

// blamePanic is deferred around whatever may call a user's function.
func blamePanic(err *error) {
	if cause := recover(); cause != nil {
		*err = userError("", nil, cause)
	}
}

// Call runs a user's function that concerns no record, and says where it failed.
func Call(at string, f func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil || err != nil {
			err = userError(at, err, cause)
		}
	}()
	return f()
}

// panicStack gives the stack of the panic that is unwinding, from the function that is to blame.
func panicStack() string {
	stack := string(debug.Stack())
	_, below, found := strings.Cut(stack, "\npanic(")
	for found {
		_, below, _ = strings.Cut(below, "\n") // a frame is its function, and then its file
		_, below, _ = strings.Cut(below, "\n")
		stack, found = below, strings.HasPrefix(below, "runtime.") || strings.HasPrefix(below, "internal/runtime/")
	}
	return withoutCallers(stack)
}

// withoutCallers drops mrnode's frames from below a function of package main, since they only say how it was called.
func withoutCallers(stack string) string {
	var kept strings.Builder
	belowMain, drop := false, false
	for line := range strings.Lines(stack) {
		if !strings.HasPrefix(line, "\t") {
			belowMain = belowMain || strings.HasPrefix(line, "main.")
			drop = belowMain && (strings.HasPrefix(line, "mrnode/mr.") || strings.HasPrefix(line, "mrnode/mr/"))
		}
		if !drop {
			kept.WriteString(line)
		}
	}
	return kept.String()
}

// blameKey is deferred around a user's function that is given a key.
func (a *Attempt) blameKey(key *string, err *error) {
	if cause := recover(); cause != nil || *err != nil {
		*err = userError(a.atKey(*key), *err, cause)
	}
}

func (a *Attempt) atKey(key string) string { return "key " + a.stage.describe(key) }

func (s *Shuffle) describe(key string) string {
	if s.DescribeKey == nil {
		return fmt.Sprintf("%.200q", key)
	}
	return s.DescribeKey(key)
}

func (a *Attempt) atRecord() string { return atOffset(a.Position()) }

func atOffset(file string, offset int64) string { return fmt.Sprintf("%s, offset %d", file, offset) }

// Failed gives the result of a task that err has ended.
func Failed(err error) taskwire.Result {
	worded := wire.AsError(err)
	failure := &wire.Failure{Message: clip(strings.ReplaceAll(worded.Message, "\n", "; ")), Remedy: clip(worded.Remedy)}
	result := taskwire.Result{Ending: wire.Failed, Failure: failure}
	if blame, ok := errors.AsType[*Blame](err); ok {
		failure.At, failure.Detail, result.Bisect = clip(blame.At), clip(blame.Detail), blame.Bisect
		result.InCombiner = blame.inCombiner
		if _, input := errors.AsType[InputError](err); blame.User && !input {
			return result
		}
	}
	switch worded.Code {
	case wire.DiskFault:
		result.Ending = wire.Faulted
	case wire.Invalid:
		result.Ending = wire.Hopeless
	}
	return result
}

func clip(text string) string {
	if len(text) <= wire.MaxFailureText {
		return text
	}
	return strings.ToValidUTF8(text[:wire.MaxFailureText-len("...")], "") + "..."
}
