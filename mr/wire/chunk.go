package wire

import (
	"encoding/hex"
	"slices"
)

// ChunkSize is the length of every chunk of a [Blob] but the last.
const ChunkSize = 4 << 20

// Hash is a chunk's name: the SHA-256 of its bytes.
type Hash [32]byte

func (h Hash) String() string { return hex.EncodeToString(h[:]) }

// Blob names bytes in the chunk store. A short one may carry its bytes instead.
type Blob struct {
	Size   int64  `msgpack:"size"`
	Chunks []Hash `msgpack:"chunks,omitempty"`
	Inline []byte `msgpack:"inline,omitempty"`
}

// Purpose decides where a chunk's copies go and how long they stay.
type Purpose uint8

// What chunks are kept for.
const (
	ForControl Purpose = iota // programs and plans: on a majority of the voters, like the log that names them
	ForInput                  // uploaded input: three copies
	ForOutput                 // parts that wait for their client: three copies
)

// Owner is whom a chunk belongs to. Chunks are deleted by owner, so none is ever pulled from under another job.
type Owner struct {
	Job     JobID   `msgpack:"job"`
	Purpose Purpose `msgpack:"purpose"`
}

// History is how many finished jobs a cluster remembers, with their tasks' logs.
const History = 500

// Retention is the log's word on what nodes must keep. Job IDs only rise, so a job that
// it has not heard of is newer than it and is kept: a stale Retention deletes nothing that is needed.
// The zero value keeps everything.
type Retention struct {
	Next        JobID   `msgpack:"next"`        // the first ID not yet given out
	Working     []JobID `msgpack:"working"`     // sorted: jobs that may still run tasks
	Uncollected []JobID `msgpack:"uncollected"` // sorted: succeeded jobs whose output waits for a client
}

// KeepsWork reports whether job's program, input, map output and scratch files are still needed.
func (r Retention) KeepsWork(job JobID) bool {
	_, working := slices.BinarySearch(r.Working, job)
	return working || job >= r.Next
}

// KeepsChunks reports whether owner's chunks are still needed.
func (r Retention) KeepsChunks(owner Owner) bool {
	_, uncollected := slices.BinarySearch(r.Uncollected, owner.Job)
	return r.KeepsWork(owner.Job) || uncollected && owner.Purpose == ForOutput
}

// KeepsLogs reports whether the output of job's task processes is still wanted.
func (r Retention) KeepsLogs(job JobID) bool {
	return r.KeepsWork(job) || job+History >= r.Next
}
