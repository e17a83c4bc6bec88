package engine

import (
	"errors"
	"fmt"
	"runtime/debug"
	"strings"

	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
)

// recordError is a failure at one record or key.
type recordError struct {
	error
	at    string
	stack string // of a panic
	user  bool   // it came from the user's function, so its code says nothing about who is to blame
}

func (e *recordError) Unwrap() error { return e.error }

// userError blames the user's function for the panic that is unwinding, if cause is not nil, or else for err.
func userError(at string, err error, cause any) error {
	if cause == nil {
		return &recordError{error: err, at: at, user: true}
	}
	if misuse, ok := cause.(*wire.Error); ok {
		err = misuse
	} else {
		err = fmt.Errorf("panic: %v", cause)
	}
	return &recordError{error: err, at: at, stack: panicStack(), user: true}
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
	return stack
}

// blameKey is deferred around a user's function that is given a key.
func (a *Attempt) blameKey(key *string, err *error) {
	if cause := recover(); cause != nil || *err != nil {
		*err = userError(a.atKey(*key), *err, cause)
	}
}

func (a *Attempt) atKey(key string) string { return "key " + a.job.DescribeKey(key) }

func (a *Attempt) atRecord() string { return atOffset(a.Position()) }

func atOffset(file string, offset int64) string { return fmt.Sprintf("%s, offset %d", file, offset) }

func failed(err error) taskwire.Result {
	worded := wire.AsError(err)
	failure := &wire.Failure{Message: clip(strings.ReplaceAll(worded.Message, "\n", "; ")), Remedy: clip(worded.Remedy)}
	result := taskwire.Result{Ending: wire.Failed, Failure: failure}
	if record, ok := errors.AsType[*recordError](err); ok {
		failure.At, failure.Detail = clip(record.at), clip(record.stack)
		if _, input := errors.AsType[InputError](err); record.user && !input {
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
