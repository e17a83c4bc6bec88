// Package driverwire is how a driver, which is a program that loops over jobs, talks to the mrnode command that started it.
//
// The messages are frames on two pipes. The driver says [Hello] and is sent a [Start]. Then it sends
// requests, each of which has its [Reply] before the next.
package driverwire

import (
	"bytes"

	"mrnode/mr/wire"
)

// Version is the version of this protocol.
const Version = 1

// EnvDriver is set in the environment of a driver that mrnode started.
const EnvDriver = "MRNODE_DRIVER"

// The descriptors that a driver starts with, after the standard three.
const (
	RepliesFD = 3 + iota
	RequestsFD
)

// JobArgument begins the last argument of a driver's task processes. The name of the job to serve follows it.
const JobArgument = "--mrnode-driver-job="

// Hello is a driver's first message. Its shape is the same in every version.
type Hello struct {
	Marker  string `msgpack:"marker"`
	Version int    `msgpack:"version"`
}

// NewHello is called by drivers alone, so the linker drops its marker from any other program.
func NewHello() Hello { return Hello{"<<THIS PROGRAM DRIVES MRNODE JOBS>>", Version} }

// IsDriver reports whether an executable links [NewHello], without running it.
func IsDriver(binary []byte) bool {
	// Spelling the marker out here would put it into every program that asks.
	return bytes.Contains(binary, bytes.ToUpper([]byte("<<this program drives mrnode jobs>>")))
}

// Start is what the user gave the driver.
type Start struct {
	Params []wire.Param `msgpack:"params"`
	Inputs []string     `msgpack:"inputs"` // the name of each, which may be empty
}

// Request is a message from a driver. One field is set.
type Request struct {
	Run    *Round      `msgpack:"run,omitempty"`
	Remove string      `msgpack:"remove,omitempty"` // the output of this round
	Save   string      `msgpack:"save,omitempty"`   // the output of this round, as text in a file
	Cancel bool        `msgpack:"cancel,omitempty"` // the request before, unless that has been answered; it has no reply of its own
	Fail   *wire.Error `msgpack:"fail,omitempty"`   // why the driver is about to exit; not answered
}

// Round is one run of one of a driver's jobs.
type Round struct {
	Job    string   `msgpack:"job"`
	Inputs []Input  `msgpack:"inputs"`
	Set    []string `msgpack:"set"`   // as NAME=VALUE
	Files  []string `msgpack:"files"` // as PATH#NAME
	Last   bool     `msgpack:"last"`  // it writes the user's output
}

// Input is one of a round's inputs.
type Input struct {
	Name  string `msgpack:"name"`
	Round string `msgpack:"round"` // whose output it is, or else
	Given int    `msgpack:"given"` // which of [Start.Inputs]
}

// Reply answers a [Request].
type Reply struct {
	Error  *wire.Error    `msgpack:"error,omitempty"`
	Round  string         `msgpack:"round,omitempty"` // by which later requests name one that has run
	Status wire.JobStatus `msgpack:"status"`
	Path   string         `msgpack:"path,omitempty"` // of what was saved, for the driver to remove
}
