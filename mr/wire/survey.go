package wire

// Survey is what a job would read if it were submitted now.
type Survey struct {
	Nodes    []string  `msgpack:"nodes"`    // those that are up and could run it
	Findings []Finding `msgpack:"findings"` // by input, then by node
}

// Finding is what one of a job's inputs holds: on one node if it is [Each], and otherwise in all.
type Finding struct {
	Input   int    `msgpack:"input"`
	Node    string `msgpack:"node"`
	Away    bool   `msgpack:"away"`  // the node could not be asked
	Stamp   uint64 `msgpack:"stamp"` // for files on nodes or in S3: changes when any of them does
	Listing `msgpack:",inline"`
}

// HiddenRule is for whoever may have expected a pattern to match more.
const HiddenRule = "Names that begin with _ or . match only a pattern that begins likewise, or in a job with --set hidden=read."

// NoMatch is the error for an [Each] input that no node has a file for, as far as is known with some of them away.
func NoMatch(input Location, away int) *Error {
	err := Errorf(NotFound, "no file matches input %q on any node", input).
		Fix("Check the path, and any --on. %s", HiddenRule)
	if away > 0 {
		err.Message += " that is up"
	}
	return err
}
