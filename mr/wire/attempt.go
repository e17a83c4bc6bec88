package wire

import (
	"errors"
	"fmt"
	"time"

	"github.com/vmihailenco/msgpack/v5"
)

// Attempt says what an attempt is an attempt at.
type Attempt struct {
	ID    AttemptID `msgpack:"id"`
	Job   JobID     `msgpack:"job"`
	Task  TaskID    `msgpack:"task"`
	Retry int       `msgpack:"retry"` // how often the user had retried the job when this began
	Epoch int       `msgpack:"epoch"` // for a reduce, which versions of the maps it reads

	// These are for its job's timeline. They travel with it so that they outlast the leader that began it.
	Issued int64 `msgpack:"issued"`           // Unix nanoseconds by that leader's clock
	Backup bool  `msgpack:"backup,omitempty"` // another attempt at the task was running
}

// Assignment is an order to run an attempt.
type Assignment struct {
	Attempt  Attempt    `msgpack:"attempt"`
	Fleet    *Fleet     `msgpack:"fleet,omitempty"`    // for a plan task; for a list task, its own node
	Manifest *Manifest  `msgpack:"manifest,omitempty"` // for a publish task
	Coverage []Coverage `msgpack:"coverage,omitempty"` // for a plan task: what the list tasks found, by node name

	// Mirrors is set for a map over a node's own files, best first. The map succeeds only once its output is
	// synced on one of them, so that its node may then vanish.
	Mirrors []NodeID `msgpack:"mirrors,omitempty"`
}

// Fleet is what a plan is sized for.
type Fleet struct {
	Slots      int   `msgpack:"slots"`       // on all the nodes that can run the job
	SlotMemory int64 `msgpack:"slot_memory"` // the least that any of those slots has
}

// Ending is how an attempt ended, and so who is to blame.
type Ending uint8

// The ways that an attempt ends.
const (
	Succeeded   Ending = iota
	Failed             // the task's own fault; counts toward its limit of attempts
	Hopeless           // no retry could help, as when an input has changed or the output exists; ends the job
	Faulted            // the node's fault, as with a full disk or a chunk that it can't fetch
	Starved            // a reduce could not get some map's output, and has said which
	Killed             // stopped on purpose
	Interrupted        // its node died under it
	Preempted          // stopped so that another job could have its share
)

// Stopped reports whether an attempt that ended so was cut short from outside, which counts as killed and not as failed.
func (e Ending) Stopped() bool { return e == Killed || e == Interrupted || e == Preempted }

// Outcome is the end of an attempt.
type Outcome struct {
	Attempt    Attempt       `msgpack:"attempt"`
	Node       NodeID        `msgpack:"node"`
	Ending     Ending        `msgpack:"ending"`
	Elapsed    time.Duration `msgpack:"elapsed,omitempty"`
	InputBytes int64         `msgpack:"input_bytes,omitempty"`

	// Rivals is how many other attempts at the task a success puts an end to. The leader sets it.
	Rivals int `msgpack:"rivals,omitempty"`

	Listing  *Listing  `msgpack:"listing,omitempty"`  // from a list task that succeeded
	Mirror   NodeID    `msgpack:"mirror,omitempty"`   // from a map that succeeded: which of [Assignment.Mirrors] has its output
	Contents *Contents `msgpack:"contents,omitempty"` // from a publish task that made a dataset
	Plan     *Plan     `msgpack:"plan,omitempty"`     // from a plan task that succeeded
	Digest   Digest    `msgpack:"digest,omitempty"`   // from a map that succeeded
	Yield    *Yield    `msgpack:"yield,omitempty"`    // from a map that succeeded; it does not enter the log
	Parts    []Part    `msgpack:"parts,omitempty"`    // from a map or reduce that succeeded: its part, if it has one, and its extras
	Counters []Counter `msgpack:"counters,omitempty"` // from a map or reduce that succeeded
	Failure  *Failure  `msgpack:"failure,omitempty"`  // if Failed, Hopeless or Faulted; from a killed map, only where it was
}

// MaxFailureText bounds each field of a [Failure], which enters the log.
const MaxFailureText = 4 << 10

// Failure says why an attempt failed.
type Failure struct {
	Message string `msgpack:"message"`          // the user's error or "panic: ...", on one line
	Remedy  string `msgpack:"remedy,omitempty"` // whole sentences
	At      string `msgpack:"at,omitempty"`     // the record, as `logs/b.txt, offset 81920` or `key "x"`
	Input   string `msgpack:"input,omitempty"`  // all that a map was to read, as `logs/b.txt, bytes 0-1048576`
	Detail  string `msgpack:"detail,omitempty"` // a stack trace, or the end of standard error

	// The last lines that the attempt printed, which outlive its node's logs.
	Stdout string `msgpack:"stdout,omitempty"`
	Stderr string `msgpack:"stderr,omitempty"`
}

// Progress is how far a running attempt has come.
type Progress struct {
	Done  int64 `msgpack:"done"`  // input bytes consumed
	Total int64 `msgpack:"total"` // input bytes in all; 0 until known
	Pulse int64 `msgpack:"pulse"` // changes whenever the attempt reads, writes, fetches or reports

	Status string `msgpack:"status,omitempty"` // the task's own words
}

// MaxStatus bounds [Progress.Status].
const MaxStatus = 200

// Limits on the counters of one job.
const (
	MaxCounters    = 256
	MaxCounterName = 128 // bytes, of a group and of a name
)

// Counters that the log itself reads or adds.
const (
	BuiltinCounters = "mrnode"          // the group
	SkippedRecords  = "skipped-records" // by maps
	SkippedGroups   = "skipped-groups"  // by reduces
	FailedAttempts  = "failed-attempts"
	KilledAttempts  = "killed-attempts"
)

// Counter is one named sum.
type Counter struct {
	Group string
	Name  string
	Value int64
}

const counterFields = 3

// EncodeMsgpack writes a counter as an array. Counters are most of an outcome, which every voter decodes.
func (c Counter) EncodeMsgpack(e *msgpack.Encoder) error {
	return errors.Join(e.EncodeArrayLen(counterFields), e.EncodeString(c.Group), e.EncodeString(c.Name), e.EncodeInt(c.Value))
}

// DecodeMsgpack is the inverse of [Counter.EncodeMsgpack].
func (c *Counter) DecodeMsgpack(d *msgpack.Decoder) error {
	fields, err := d.DecodeArrayLen()
	if err == nil && fields != counterFields {
		err = fmt.Errorf("a counter has %d fields", fields)
	}
	if err == nil {
		c.Group, err = d.DecodeString()
	}
	if err == nil {
		c.Name, err = d.DecodeString()
	}
	if err == nil {
		c.Value, err = d.DecodeInt64()
	}
	return err
}

// Digest identifies a version of a map's output. Zero means that the map was given up and has none.
type Digest uint64

// MapOutput names one version of one map's output, wherever it is held.
type MapOutput struct {
	Job    JobID  `msgpack:"job"`
	Map    int    `msgpack:"map"`
	Digest Digest `msgpack:"digest"`
}

// MapSource says where the current version of a map's output can be fetched.
type MapSource struct {
	Output  MapOutput `msgpack:"output"`
	Holders []NodeID  `msgpack:"holders"` // empty while none can be reached
}

// FetchFailure reports that a map's output was needed and could not be had.
type FetchFailure struct {
	Output MapOutput `msgpack:"output"`
	Holder NodeID    `msgpack:"holder"` // empty if the source named no holder
	Cause  string    `msgpack:"cause"`
}
