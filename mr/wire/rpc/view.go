package rpc

import "mrnode/mr/wire"

// ViewPath takes a [ViewRequest] on any node, and answers with a frame for each [Excerpt].
const ViewPath = "/locations/view"

// ViewRequest asks for the files that one node finds at a location, under the rules for a job's input.
type ViewRequest struct {
	Node     wire.NodeID   `msgpack:"node"`
	Location wire.Location `msgpack:"location"`
}

// Excerpt is the start of a file, some more of its bytes, or the end of the reply.
type Excerpt struct {
	Name  string      `msgpack:"name,omitempty"`
	Data  []byte      `msgpack:"data,omitempty"`
	End   bool        `msgpack:"end,omitempty"`
	Error *wire.Error `msgpack:"error,omitempty"` // at the end, if not all was sent
}
