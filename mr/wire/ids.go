// Package wire holds the messages that clients, nodes and task processes share, and their encoding.
//
// Messages are msgpack maps. Some are stored in the Raft log, so a field's tag is never reused.
package wire

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// NodeID names a node for as long as its directory lasts. Addresses and names may change; it does not.
type NodeID string

// JobID numbers a cluster's jobs from 1, in order of arrival.
type JobID uint64

func (id JobID) String() string { return strconv.FormatUint(uint64(id), 10) }

// ParseJobID is the inverse of [JobID.String].
func ParseJobID(text string) (JobID, error) {
	n, err := strconv.ParseUint(text, 10, 64)
	if err != nil || n == 0 {
		return 0, Errorf(Invalid, "%q is not a job ID", text).Fix(`"mrnode jobs" lists the jobs by number.`)
	}
	return JobID(n), nil
}

// TaskKind is a step of a job. Every step is scheduled, retried and committed in the same way.
type TaskKind uint8

// The steps of a job, in order.
const (
	ListTask    TaskKind = iota // fixes one node's own files, for a job with an [Each] input
	PlanTask                    // lists, splits and samples the input
	MapTask                     // maps one split
	ReduceTask                  // reduces one partition into one part
	PublishTask                 // moves the sealed parts into place
	CleanupTask                 // removes the staged parts of a job that did not succeed
	TaskKinds                   // how many kinds there are
)

var kindNames = []string{"list", "plan", "map", "reduce", "publish", "cleanup"}

func (k TaskKind) String() string {
	if k >= TaskKinds {
		return "unknown"
	}
	return kindNames[k]
}

// TaskID names a task within its job.
type TaskID struct {
	Kind  TaskKind `msgpack:"k"`
	Index int      `msgpack:"i"`
}

// String gives "map-7" or "reduce-0", and the bare kind for the steps that have one task.
func (id TaskID) String() string {
	if id.Kind != ListTask && id.Kind != MapTask && id.Kind != ReduceTask {
		return id.Kind.String()
	}
	return id.Kind.String() + "-" + strconv.Itoa(id.Index)
}

// ParseTaskID is the inverse of [TaskID.String].
func ParseTaskID(text string) (TaskID, error) {
	name, number, _ := strings.Cut(text, "-")
	index, _ := strconv.Atoi(number) // a bad number fails the round trip below
	kind := slices.Index(kindNames, name)
	id := TaskID{Kind: TaskKind(max(kind, 0)), Index: index}
	if kind < 0 || index < 0 || id.String() != text {
		return TaskID{}, Errorf(Invalid, "%q is not a task", text).Fix("Name one as map-7 or reduce-0.")
	}
	return id, nil
}

// Term names one reign of one leader. Epoch rises when a cluster is recovered by hand, and outranks Raft's term.
type Term struct {
	Epoch uint64 `msgpack:"e"`
	Raft  uint64 `msgpack:"r"`
}

// Compare orders terms from older to newer.
func (t Term) Compare(other Term) int {
	return cmp.Or(cmp.Compare(t.Epoch, other.Epoch), cmp.Compare(t.Raft, other.Raft))
}

// AttemptID names one run of one task. It holds the term that issued it, so no two leaders issue the same one.
type AttemptID struct {
	Term Term   `msgpack:"t"`
	Seq  uint64 `msgpack:"s"`
}

// Compare orders attempts by when they were issued.
func (id AttemptID) Compare(other AttemptID) int {
	return cmp.Or(id.Term.Compare(other.Term), cmp.Compare(id.Seq, other.Seq))
}

func (id AttemptID) String() string {
	return fmt.Sprintf("%d.%d.%d", id.Term.Epoch, id.Term.Raft, id.Seq)
}
