package runner

import (
	"errors"
	"strings"

	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
	"mrnode/node/location"
	"mrnode/node/shuffle"
	"mrnode/node/taskproc"
	"mrnode/store"
)

// verdict is an error whose blame is settled. One that has none came from the node's own machinery.
type verdict struct {
	ending  wire.Ending
	failure wire.Failure

	bisect, inCombiner bool // as in [taskwire.Result]
}

func (v *verdict) Error() string { return v.failure.Message }

// blame settles how err ends its attempt, unless that is settled already.
func blame(ending wire.Ending, err error) *verdict {
	if v, settled := errors.AsType[*verdict](err); settled {
		return v
	}
	worded := wire.AsError(err)
	return &verdict{ending: ending, failure: wire.Failure{Message: worded.Message, Remedy: worded.Remedy}}
}

// ofLocation blames an error from an input or an output. What is missing or forbidden here may not be on another node.
func ofLocation(err error) error {
	if passing, ok := errors.AsType[programError](err); ok {
		return passing.error
	}
	switch {
	case err == nil:
		return nil
	case location.IsNodeFault(err):
		return blame(wire.Faulted, err)
	case wire.HasCode(err, wire.Conflict), wire.HasCode(err, wire.Invalid):
		return blame(wire.Hopeless, err)
	}
	return blame(wire.Failed, err)
}

// ofReport blames what a task process reported, or returns nil if all went well.
// A failed read or write counts even if the program went on as if nothing had happened.
func ofReport(report taskwire.Report, output wire.Location) error {
	switch result := report.Result; {
	case report.ReadError != nil:
		return blame(wire.Failed, report.ReadError)
	case report.WriteError != nil:
		return ofWrite(report.WriteError, output)
	case result.Ending == wire.Succeeded:
		return nil
	default:
		v := &verdict{ending: wire.Failed, failure: wire.Failure{Message: "the task failed and gave no reason"}}
		if result.Ending == wire.Hopeless || result.Ending == wire.Faulted {
			v.ending = result.Ending
		}
		v.bisect = result.Bisect && v.ending == wire.Failed
		v.inCombiner = result.InCombiner
		if result.Failure != nil {
			v.failure = *result.Failure
		}
		return v
	}
}

// ofWrite blames a failure to write a part.
func ofWrite(cause error, output wire.Location) error {
	if output.Scheme.InChunks() || output.Scheme == wire.S3 {
		return blame(wire.Faulted, cause) // the spool is on this node's disk
	}
	err := wire.Errorf(wire.Internal, "%q: %v", output, cause)
	if store.IsDiskFault(cause) {
		err.Remedy = "Check that its file system has room and is healthy, or choose another output."
	}
	return blame(wire.Failed, err)
}

// settle gives the verdict on any error.
func settle(err error) verdict {
	if crash, ok := errors.AsType[*taskproc.Crash](err); ok {
		return verdict{ending: crash.Ending, failure: crash.Failure}
	}
	return *blame(wire.Faulted, err)
}

// judge gives the ending of an attempt that met err. input is what it was to read, if it is a map.
func judge(err error, input string) (wire.Ending, *wire.Failure) {
	if errors.Is(err, shuffle.ErrStarved) {
		return wire.Starved, nil
	}
	v := settle(err)
	f := &v.failure
	f.Input = input
	f.Message = strings.NewReplacer("\r\n", " ", "\n", " ").Replace(strings.TrimSpace(f.Message))
	for _, text := range []*string{&f.Message, &f.Remedy, &f.At, &f.Input, &f.Detail} {
		*text = clip(*text)
	}
	return v.ending, f
}

// whereabouts says what a killed attempt was reading, or is nil if it is no map.
func whereabouts(err error, input string) *wire.Failure {
	if input == "" {
		return nil
	}
	f := &wire.Failure{Input: clip(input)}
	if stopped, ok := errors.AsType[*taskproc.Stopped](err); ok {
		f.At = clip(stopped.At)
	}
	return f
}

// nameNode says whose files a failure speaks of, as scp would write it.
func nameNode(f *wire.Failure, node string) {
	if f == nil {
		return
	}
	for _, place := range []*string{&f.At, &f.Input} {
		if strings.HasPrefix(*place, "/") {
			*place = clip(node + ":" + *place)
		}
	}
}

// clip makes text fit for the log: valid UTF-8 of at most [wire.MaxFailureText] bytes.
func clip(text string) string {
	const ellipsis = "..."
	if text = strings.ToValidUTF8(text, "\uFFFD"); len(text) > wire.MaxFailureText {
		return strings.ToValidUTF8(text[:wire.MaxFailureText-len(ellipsis)], "") + ellipsis
	}
	return text
}
