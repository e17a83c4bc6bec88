// Package taskwire is the protocol between a node and its task processes.
// Blocks and open files cross it, never single records.
package taskwire

import (
	"io"

	"mrnode/mr/wire"
)

// BlockSize is the size at which the engine ends a block. A block with one long record is larger.
const BlockSize = 256 << 10

// MaxRecord bounds one encoded key with one value.
const MaxRecord = 64 << 20

// Task is one piece of work for a task process.
type Task struct {
	Attempt wire.Attempt `msgpack:"attempt"` // of kind list, plan, map or reduce
	Node    string       `msgpack:"node"`    // its name

	Reducers    int   `msgpack:"reducers"`
	SortBuffer  int64 `msgpack:"sort_buffer"`
	MergeFactor int   `msgpack:"merge_factor"`
	Memory      int64 `msgpack:"memory"` // for the whole process

	Format wire.Format `msgpack:"format"`

	// Pieces are what a map reads, in order. A plan task gets pieces spread evenly over the whole
	// input, and samples them if the job needs range cuts.
	Pieces []Piece  `msgpack:"pieces"`
	Cuts   [][]byte `msgpack:"cuts"` // for a map: what the plan task returned

	// SmallFile is the size up to which files come as bytes, many at a time, and not each as an open file.
	SmallFile int64 `msgpack:"small_file,omitempty"`

	// Ranges, if set, is how many ranges a sample is cut into in place of Reducers. A list task samples
	// as a plan task does, and finely, so that the samples of several nodes can be merged.
	Ranges int `msgpack:"ranges,omitempty"`

	// FindStarts asks a list or plan task for [Result.Starts] in place of a sample. Its pieces are whole files.
	FindStarts bool `msgpack:"find_starts,omitempty"`

	// FindEnd asks a list task for [Result.End] in place of a sample. Its piece, if it has one, is a whole file.
	FindEnd bool `msgpack:"find_end,omitempty"`

	// Runs has an entry for each map with output for this reduce, in map order.
	Runs []Run `msgpack:"runs"`
}

// Piece is a range of a file. It stands for the records that start within it.
type Piece struct {
	Name     string `msgpack:"name"`
	FileSize int64  `msgpack:"file_size"` // as fixed by the plan; whatever lies beyond is not read
	Offset   int64  `msgpack:"offset"`
	Length   int64  `msgpack:"length"`
}

// Run is one map's sorted output for one partition.
type Run struct {
	Blocks int   `msgpack:"blocks"`
	Bytes  int64 `msgpack:"bytes"`
}

// Host is the node as the engine sees it while it runs one task. The working directory is the attempt's own.
type Host interface {
	// Input gives the whole file of a piece, valid until the next call. It ends at the piece's FileSize,
	// and a file that has become shorter is an error.
	Input(piece int) (io.ReaderAt, error)
	// PutBlock stores the next block of a map's output. Partitions come in rising order.
	// The caller may reuse block afterwards.
	PutBlock(partition int, block []byte) error
	// NextBlock gives the next block of a run, already checked, in fresh memory that the caller owns.
	// It returns [io.EOF] after the last.
	NextBlock(run int) ([]byte, error)
	// Output is where a reduce writes its part. It is not buffered.
	Output() io.Writer
	// Progress says how many input bytes are consumed, and that the task is alive. It costs an atomic
	// store or two, and is safe for concurrent use.
	Progress(done int64)
	// Reading notes which record a map is about to take, where the node can find it even if the process
	// then dies. It costs a plain store or two.
	Reading() *Cursor
}

// Cursor is a place in a map's input.
type Cursor struct {
	Piece  int64 // -1 while no record is being mapped
	Offset int64 // in the piece's file
}

// Result is the end of a task.
type Result struct {
	Cuts     [][]byte       `msgpack:"cuts"` // from a plan task: Reducers-1 encoded keys, or none for hashing
	Counters []wire.Counter `msgpack:"counters"`

	// Weights has an entry for each range between Cuts: the bytes of output that a byte of input gives it.
	Weights []float64 `msgpack:"weights,omitempty"`

	// A list or plan task says what the planner must know of the job's formats.
	Division Division `msgpack:"division"`
	Suffix   string   `msgpack:"suffix,omitempty"` // of the names of the parts
	Starts   []Cursor `msgpack:"starts,omitempty"` // where maps begin, besides at the start of each file
	End      int64    `msgpack:"end,omitempty"`    // of the last whole record in a file that is still being written

	// Ending is Succeeded, Failed, Hopeless, or Faulted when a spill meets a full or failing disk.
	Ending  wire.Ending   `msgpack:"ending"`
	Failure *wire.Failure `msgpack:"failure"`
}

// Division is how a job's input is to be divided among maps. The zero value is at any byte.
type Division struct {
	WholeFiles bool    `msgpack:"whole_files,omitempty"` // between files only, and empty ones are read too
	Lines      int     `msgpack:"lines,omitempty"`       // into so many lines each, at places that [Task.FindStarts] asks for
	Framing    Framing `msgpack:"framing,omitempty"`
}

// Framing is how a format's records end, which tells what is whole in a file that is still being written.
type Framing uint8

// [Task.FindEnd] is for QuotedLines and Delimiters.
const (
	PlainLines  Framing = iota
	QuotedLines         // at some newlines only
	Delimiters          // at something else
	Sealed              // the format itself refuses a file that is not complete
)

// Engine runs one task in a job's program. After a result that is not a success, the process is not reused.
type Engine func(Task, Host) Result
