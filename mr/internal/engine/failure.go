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
	stack := string(debug.Stack())
	if _, below, ok := strings.Cut(stack, "\npanic("); ok {
		stack = "panic(" + below
	}
	return &recordError{error: err, at: at, stack: stack, user: true}
}

// blameKey is deferred around a user's function that is given a key.
func (a *Attempt) blameKey(key *string, err *error) {
	if cause := recover(); cause != nil || *err != nil {
		*err = userError(a.atKey(*key), *err, cause)
	}
}

func (a *Attempt) atKey(key string) string { return "key " + a.job.DescribeKey(key) }

func (a *Attempt) atRecord() string {
	file, offset := a.Position()
	return fmt.Sprintf("%s, offset %d", file, offset)
}

func failed(err error) taskwire.Result {
	worded := wire.AsError(err)
	failure := &wire.Failure{Message: clip(strings.ReplaceAll(worded.Message, "\n", "; ")), Remedy: clip(worded.Remedy)}
	result := taskwire.Result{Ending: wire.Failed, Failure: failure}
	if record, ok := errors.AsType[*recordError](err); ok {
		failure.At, failure.Detail = clip(record.at), clip(record.stack)
		if record.user {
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
