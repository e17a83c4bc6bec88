package mr

import "mrnode/mr/internal/engine"

// Input is a way to read the job's input files as records of type T.
//
// Every input decompresses files whose names end in .gz, .zst or .bz2, and refuses a record that is longer than
// the setting max-record. Those that read text drop a byte order mark, and convert UTF-16 that has one to UTF-8.
// All other bytes are passed on as they are.
type Input[T any] struct {
	open func(engine.Source) reader[T]
	err  error // why the input cannot be used as it was described
}

// reader gives the records that start within one piece of a file.
type reader[T any] interface {
	engine.Reader
	Next() (record T, ok bool)
}

// Lines reads text. A record is a line without its LF or CRLF. [Task.Position] gives its offset.
func Lines() Input[string] {
	return Input[string]{open: func(s engine.Source) reader[string] { return s.Lines() }}
}
