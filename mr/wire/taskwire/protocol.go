package taskwire

import (
	"bytes"
	"syscall"

	"mrnode/mr/wire"
)

// Version is the version of this protocol. A node runs only programs that speak its own.
const Version = 1

// EnvTask is set in the environment of a process that a node started.
const EnvTask = "MRNODE_TASK_PROCESS"

// The descriptors that a task process starts with, after the standard three.
const (
	LinkFD     = 3 + iota // the socket of its [Link]
	LifelineFD            // a pipe that the node never writes to, and that closes when the node dies
	SharedFD              // the memory of its [Shared]
	ProgramFD             // its own executable, whose path it may have no right to follow
)

// Hello is the first message of a task process. Its shape is the same in every version.
type Hello struct {
	Marker  string `msgpack:"marker"`
	Version int    `msgpack:"version"`
}

// marker is used by [Serve] alone, so the linker drops it from any program that does not call that.
const marker = "<<THIS PROGRAM SERVES MRNODE TASKS>>"

// IsProgram reports whether an executable links [Serve], without running it. The node's own does too, for scripts.
func IsProgram(binary []byte) bool {
	// Spelling the marker out here would put it into every program that asks.
	return bytes.Contains(binary, bytes.ToUpper([]byte("<<this program serves mrnode tasks>>")))
}

// After the Hello, the node sends an [Order], and with it a directory unless the last one is to be used again.
// The process sends requests, which the node answers in order, and ends with one that holds a [Report].
// No answer carries an error: a node that cannot answer knows why, and kills the process.

// Order begins a task.
type Order struct {
	Task  Task  `msgpack:"task"`
	Small Batch `msgpack:"small"` // the answer to a [Read] of the first piece, if not empty; it spares a short map a round trip
}

// Request is a message from a task process. One field is set.
type Request struct {
	Open   *Cursor `msgpack:"open,omitempty"`   // answered by the [Extent] that holds this byte, and its file
	Read   *Read   `msgpack:"read,omitempty"`   // answered by a [Batch] of whole small files, tagged by piece
	Put    *Batch  `msgpack:"put,omitempty"`    // a map's blocks; answered by the same Batch once its slab is free
	Fetch  *Fetch  `msgpack:"fetch,omitempty"`  // answered by a [Batch] of a reduce's blocks
	Create *string `msgpack:"create,omitempty"` // names an extra, or is empty for the part; answered by [Created] and its file
	Done   *Report `msgpack:"done,omitempty"`   // not answered
}

// Extent says that Length bytes of an input, from Offset on, lie at At in an open file.
type Extent struct {
	Offset int64 `msgpack:"offset"`
	Length int64 `msgpack:"length"`
	At     int64 `msgpack:"at"`
	Evict  bool  `msgpack:"evict,omitempty"` // what has been read is to leave the page cache
}

// Read asks for the small file of a piece, and for as many of those that follow it as fit into a free slab.
type Read struct {
	Piece int `msgpack:"piece"`
	Slab  int `msgpack:"slab"`
}

// Batch names blocks that were packed into a slab of the shared memory.
type Batch struct {
	Slab int `msgpack:"slab"`
	Size int `msgpack:"size"`
}

// Fetch asks for the next block of each of Runs, after whatever earlier requests are still owed.
// The answer holds as much of all that as fits into a slab.
type Fetch struct {
	Runs []int `msgpack:"runs"`
}

// Created comes with an empty file for a part or an extra.
type Created struct {
	Synced bool `msgpack:"synced"`          // the node will sync this very file
	Evict  bool `msgpack:"evict,omitempty"` // what has reached the disk is to leave the page cache
}

// Written sums up a part or an extra.
type Written struct {
	Name string `msgpack:"name"` // empty for the task's part
	Size int64  `msgpack:"size"`
	XXH3 uint64 `msgpack:"xxh3"`
	Held []byte `msgpack:"held"` // all of it, if the task asked for no file
}

// MaxExtras bounds the extras of one task: its side outputs and a few logs.
const MaxExtras = wire.MaxSides + 8

// Report ends a task. An error in it fails the attempt, whatever the engine made of that error.
type Report struct {
	Result     Result    `msgpack:"result"`
	Parts      []Written `msgpack:"parts"` // the task's part, if it is to make one, and then its extras
	ReadError  *IOError  `msgpack:"read_error,omitempty"`
	WriteError *IOError  `msgpack:"write_error,omitempty"`
}

// IOError is a failure to read an input or to write the output.
type IOError struct {
	Text  string `msgpack:"text"`
	Errno int    `msgpack:"errno"` // 0 if the system reported none
}

func (e *IOError) Error() string { return e.Text }

// Unwrap gives the system's error, if there was one.
func (e *IOError) Unwrap() error {
	if e.Errno == 0 {
		return nil
	}
	return syscall.Errno(e.Errno)
}
