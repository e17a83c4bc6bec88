package rpc

import "mrnode/mr/wire"

// Replay gives what it takes to run one task again outside the cluster, and changes nothing.
const Replay Method[ReplayRequest, ReplayOrder] = "/jobs/replay"

// ReplayRequest is the request of [Replay].
type ReplayRequest struct {
	Job   wire.JobID   `msgpack:"job"`
	Stage string       `msgpack:"stage"` // may be empty if there is only one, or if the task has failed in only one
	Task  *wire.TaskID `msgpack:"task"`  // nil for the one that failed last
}

// ReplayOrder is the reply of [Replay].
type ReplayOrder struct {
	Name    string              `msgpack:"name"`    // of the task, as users write it
	Job     wire.Job            `msgpack:"job"`     // its stage
	Attempt wire.Attempt        `msgpack:"attempt"` // the one that failed last, if any did
	Node    string              `msgpack:"node"`    // the name of the node that it last ran on, or would run on
	Readers []wire.NodeID       `msgpack:"readers"` // the nodes that may be asked for input that is not in chunks, best first
	Sources []wire.MapSource    `msgpack:"sources"` // for a reduce: of every map
	Failed  *wire.FailureStatus `msgpack:"failed"`  // its latest failure, if that is remembered
}
