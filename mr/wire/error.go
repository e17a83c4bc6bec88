package wire

import (
	"errors"
	"fmt"
)

// Code says what a caller can do about an [Error].
type Code uint8

// The kinds of error.
const (
	Internal    Code = iota // unexpected
	Invalid                 // the request is wrong, and will stay wrong
	NotFound                // no such job, node, file or chunk
	Conflict                // the request clashes with what exists
	Denied                  // the token or an --allow list forbids it
	Unavailable             // may work later or on another node: no leader, no majority, a peer that is away
	DiskFault               // this node's disk is full or failing, which is no fault of the job
	Misused                 // what the user typed is wrong: a name, a value or a flag
)

// Error is a failure worded for the user: what went wrong, and what to do about it.
type Error struct {
	Code    Code   `msgpack:"code"`
	Message string `msgpack:"message"`
	Remedy  string `msgpack:"remedy,omitempty"` // whole sentences
}

func (e *Error) Error() string { return e.Message }

// Errorf makes an error whose message is formatted as by [fmt.Sprintf].
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Fix sets the remedy and returns e.
func (e *Error) Fix(format string, args ...any) *Error {
	e.Remedy = fmt.Sprintf(format, args...)
	return e
}

// AsError gives err's whole text, with the code and remedy of the [Error] that it wraps, if any.
func AsError(err error) *Error {
	flat := &Error{Message: err.Error()}
	if inner, ok := errors.AsType[*Error](err); ok {
		flat.Code, flat.Remedy = inner.Code, inner.Remedy
	}
	return flat
}

// HasCode reports whether err wraps an [Error] with that code.
func HasCode(err error, code Code) bool {
	inner, ok := errors.AsType[*Error](err)
	return ok && inner.Code == code
}
