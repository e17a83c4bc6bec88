package engine

import (
	"io"

	"mrnode/mr/internal/lines"
	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
)

// Source is what an input format is given to read the records that start within one piece.
type Source struct {
	Attempt  *Attempt
	File     io.ReaderAt // all of the piece's file, as it is stored
	Piece    taskwire.Piece
	Sampling bool // the piece is a small window, and its records need only be typical
}

// Format gives the job's settings for files.
func (s Source) Format() wire.Format { return s.Attempt.Task.Format }

// Options are those with which the source is read as lines.
func (s Source) Options() lines.Options {
	return lines.Options{Format: s.Format(), Sampling: s.Sampling}
}

// Lines opens the piece as text.
func (s Source) Lines() *lines.Reader { return lines.Open(s.File, s.Piece, s.Options()) }

// Reader is a format's reader of one piece, less the method that gives its typed records.
type Reader interface {
	// Start is the offset in the file of the record last given, or of the one that could not be read.
	Start() int64
	// Err says why the records ended early, if they did. With the code [wire.Invalid] the task is not tried again.
	// The engine adds the file's name and the offset.
	Err() error
	// Close is called once, however the reading ended.
	Close()
}

// Resumer is a [Reader] that can go on past some of the records that it cannot read.
type Resumer interface {
	// Resume clears the error and gives the record's text, if the error concerns that record alone.
	Resume() (record string, ok bool)
}

// Quoter is a [Reader] that can give the last record as its file has it, for the log of skipped records.
type Quoter interface{ Quote() string }

// Mapper opens a source, and returns its reader with the function that maps its records.
// That function calls [Feed.Take] or [Feed.Admit] for each.
type Mapper func(Source) (Reader, func() error)

// InputError is an error that a format hands to the user's function, about a record that will never read otherwise.
// If the function returns it, the task is not tried again.
type InputError interface {
	error
	BlamesInput()
}
