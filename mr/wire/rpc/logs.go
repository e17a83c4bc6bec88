package rpc

import "mrnode/mr/wire"

// The calls about what attempts printed. Each node answers for its own, and needs no leader.
const (
	// ListLogs gives the attempts that have printed something, in no order.
	ListLogs Method[LogQuery, []LogEntry] = "/logs/list"
	// ReadLog gives some of what one of them printed.
	ReadLog Method[LogRequest, LogExcerpt] = "/logs/read"
)

// LogQuery is the request of [ListLogs].
type LogQuery struct {
	Stages []wire.JobID `msgpack:"stages"`
	Task   *wire.TaskID `msgpack:"task"` // nil for all
}

// LogEntry is an attempt that has printed something.
type LogEntry struct {
	Attempt wire.Attempt `msgpack:"attempt"` // only its ID, job and task
	Stdout  int64        `msgpack:"stdout"`  // bytes printed, whether or not all are kept
	Stderr  int64        `msgpack:"stderr"`
	Running bool         `msgpack:"running"`
	Ending  wire.Ending  `msgpack:"ending"` // as its node saw it, unless it is running
}

// Stream is one of the two things that a process prints to.
type Stream string

// The streams.
const (
	Stdout Stream = "stdout"
	Stderr Stream = "stderr"
)

// LogRequest is the request of [ReadLog].
type LogRequest struct {
	Attempt wire.Attempt `msgpack:"attempt"`
	Stream  Stream       `msgpack:"stream"`
	Offset  int64        `msgpack:"offset"` // among all the bytes that were printed
}

// LogExcerpt is the reply of [ReadLog]. It has no data if nothing lies beyond the offset, so far.
type LogExcerpt struct {
	Omitted int64  `msgpack:"omitted"` // bytes between the offset and Data, which are not kept
	Data    []byte `msgpack:"data"`
}
