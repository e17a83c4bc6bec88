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

	Root   wire.JobID   `msgpack:"root"`   // the job's ID as users know it
	Stage  int          `msgpack:"stage"`  // in the program's blueprint
	Script *wire.Script `msgpack:"script"` // if the program is the node's own
	Params []wire.Param `msgpack:"params"`

	// Describe asks a plan task for [Result.Blueprint] and nothing else. It fails if the program refuses a parameter.
	Describe bool `msgpack:"describe,omitempty"`

	// MapOnly has a map write its pairs to [Host.Output], unsorted and uncombined. Reducers is then 0.
	MapOnly bool `msgpack:"map_only,omitempty"`

	// SortLate lets a map whose keys hardly repeat leave the sorting to the reduces.
	SortLate bool `msgpack:"sort_late,omitempty"`

	Skipping Skipping `msgpack:"skipping"`

	SpillThreshold int   `msgpack:"spill_threshold"` // percent
	CombineSpills  int   `msgpack:"combine_spills"`
	Maps           int   `msgpack:"maps"` // of the stage; 0 until it is planned
	Reducers       int   `msgpack:"reducers"`
	SortBuffer     int64 `msgpack:"sort_buffer"`
	MergeFactor    int   `msgpack:"merge_factor"`
	Memory         int64 `msgpack:"memory"` // for the whole process

	Format wire.Format `msgpack:"format"`

	// Pieces are what a map reads, in order. A plan task gets pieces spread evenly over the whole
	// input, and samples them if the job needs range cuts.
	Pieces []Piece  `msgpack:"pieces"`
	Cuts   [][]byte `msgpack:"cuts"` // for a map: what the plan task returned; for a plan task: keys that it is only to sort

	// SmallFile is the size up to which files come as bytes, many at a time, and not each as an open file.
	SmallFile int64 `msgpack:"small_file,omitempty"`

	// Ranges, if set, is how many ranges a sample is cut into in place of Reducers. A list task samples
	// as a plan task does, and finely, so that the samples of several nodes can be merged.
	Ranges int `msgpack:"ranges,omitempty"`

	// FindStarts asks a list or plan task for [Result.Starts] in place of a sample. Its pieces are whole files
	// of one source. InputBytes is then the size of all that source's files, of which these may be only some.
	FindStarts bool  `msgpack:"find_starts,omitempty"`
	InputBytes int64 `msgpack:"input_bytes,omitempty"`

	// FindEnd asks a list task for [Result.End] in place of a sample. Its piece, if it has one, is a whole file.
	FindEnd bool `msgpack:"find_end,omitempty"`

	// Runs has an entry for each map with output for this reduce, in map order.
	Runs []Run `msgpack:"runs"`
}

// MakesPart reports whether the task writes to [Host.Output].
func (t *Task) MakesPart() bool {
	kind := t.Attempt.Task.Kind
	return kind == wire.ReduceTask || kind == wire.MapTask && t.MapOnly
}

// Skipping says which bad records a map may leave out, or which key groups a reduce.
// Both are numbered from 0, in the order in which the task takes them.
//
// The engine itself skips those at which a function returns an error or panics. For the others, the node
// runs the task again on narrower and narrower ranges until one record is left, and then again without it.
type Skipping struct {
	Budget int       `msgpack:"budget"` // for the whole job, so also for this task; 0 turns skipping off
	Known  []Culprit `msgpack:"known"`  // rising: left out and logged without being tried
	Trial  *Range    `msgpack:"trial"`  // if set, only these are tried, and whatever the task writes is dropped

	// Uncombined leaves out the combiner, whose failure cannot be undone, so that the reducer meets the values instead.
	Uncombined bool `msgpack:"uncombined,omitempty"`
}

// Culprit is a record that ends its task.
type Culprit struct {
	Ordinal int64  `msgpack:"ordinal"`
	Cause   string `msgpack:"cause"`
}

// Range is the records From up to but not including To.
type Range struct {
	From int64 `msgpack:"from"`
	To   int64 `msgpack:"to"`
}

// Piece is a range of a file. It stands for the records that start within it.
type Piece struct {
	Source   int    `msgpack:"source,omitempty"` // which of the stage's sources reads it
	Name     string `msgpack:"name"`
	FileSize int64  `msgpack:"file_size"` // as fixed by the plan; whatever lies beyond is not read
	Offset   int64  `msgpack:"offset"`
	Length   int64  `msgpack:"length"`
}

// Run is one map's output for one partition.
type Run struct {
	Blocks  int   `msgpack:"blocks"`
	Bytes   int64 `msgpack:"bytes"`
	Largest int64 `msgpack:"largest"` // of its blocks; 0 if unknown
}

// Host is the node as the engine sees it while it runs one task. The working directory is the attempt's own,
// and holds only the job's resources at first.
type Host interface {
	// Input gives the whole file of a piece, valid until the next call. It ends at the piece's FileSize,
	// and a file that has become shorter is an error.
	Input(piece int) (io.ReaderAt, error)
	// PutBlock stores the next block of a map's output. After one that is shorter than [BlockSize], none
	// may come for a lower partition. The caller may reuse block afterwards.
	PutBlock(partition int, block []byte) error
	// NextBlock gives the next block of a run, already checked, in fresh memory that the caller owns.
	// It returns [io.EOF] after the last.
	NextBlock(run int) ([]byte, error)
	// Output is where a reduce, or a map with [Task.MapOnly], writes its part. It is not buffered.
	Output() io.Writer
	// Extra gives one more file of the job's output, such as "_errors/part-00003". Its directory begins with an
	// underscore, and no other task of the job, in any stage, uses it. It is not buffered, and is valid until the task ends.
	Extra(name string) (io.Writer, error)
	// Status tells users what the task is doing. It is cheap, and safe for concurrent use.
	Status(text string)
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
	Taken  int64 // how many records or key groups the task has come to, with the present one; kept while skipping is on
}

// Result is the end of a task.
type Result struct {
	Cuts     [][]byte       `msgpack:"cuts"` // from a plan task: Reducers-1 encoded keys, or none for hashing
	Counters []wire.Counter `msgpack:"counters"`

	Blueprint wire.Blueprint `msgpack:"blueprint"`

	// NoPart drops the task's part, whatever was written to it.
	NoPart bool `msgpack:"no_part,omitempty"`

	// Bisect is set with Failed if some record before [Cursor.Taken] may be to blame, and the engine can't tell which.
	Bisect bool `msgpack:"bisect,omitempty"`

	// InCombiner is set with Failed if the task may succeed with [Skipping.Uncombined].
	InCombiner bool `msgpack:"in_combiner,omitempty"`

	// Weights has an entry for each range between Cuts: the bytes of output that a byte of input gives it.
	Weights []float64 `msgpack:"weights,omitempty"`

	// A list or plan task says what the planner must know of the job's formats.
	Divisions []Division `msgpack:"divisions"`        // for each of the stage's sources
	Suffix    string     `msgpack:"suffix,omitempty"` // of the names of the parts
	Starts    []Cursor   `msgpack:"starts,omitempty"` // where maps begin, besides at the start of each file
	End       int64      `msgpack:"end,omitempty"`    // of the last whole record in a file that is still being written

	// Ending is Succeeded, Failed, Hopeless, or Faulted when a spill meets a full or failing disk.
	Ending  wire.Ending   `msgpack:"ending"`
	Failure *wire.Failure `msgpack:"failure"`
}

// DivisionOf gives the division of one of the stage's sources.
func (r *Result) DivisionOf(source int) Division {
	if source >= len(r.Divisions) {
		return Division{}
	}
	return r.Divisions[source]
}

// Division is how a job's input is to be divided among maps. The zero value is at any byte.
type Division struct {
	WholeFiles bool    `msgpack:"whole_files,omitempty"` // between files only, and empty ones are read too
	Lines      int     `msgpack:"lines,omitempty"`       // into so many lines each, at places that [Task.FindStarts] asks for
	Own        bool    `msgpack:"own,omitempty"`         // only at places that [Task.FindStarts] asks for; each range is a piece, and a map may take several
	OneFile    bool    `msgpack:"one_file,omitempty"`    // no map reads two files or two of its Own ranges, and an empty file has a map too
	Framing    Framing `msgpack:"framing,omitempty"`

	// LargestFirst numbers the maps by falling size, unless some read a node's own files.
	LargestFirst bool `msgpack:"largest_first,omitempty"`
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
