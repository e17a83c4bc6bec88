package scheduler

import (
	"slices"

	"mrnode/mr/wire"
	"mrnode/raftfsm"
)

// Obstacle says why a node can never run a job, in words that follow "it", or returns nil if it can.
func Obstacle(node *raftfsm.Profile, spec *wire.JobSpec) *wire.Error {
	if spec.Platform != node.Platform {
		return wire.Errorf(wire.Invalid, "is %s, and the program was built for %s", node.Platform, spec.Platform).
			Fix("Build the program for %s, with GOOS and GOARCH.", node.Platform)
	}
	for _, label := range spec.On {
		if !slices.Contains(node.Labels, label) {
			return wire.Errorf(wire.Invalid, "lacks the label %s", label).Fix("Start a node with --label %s, or leave out --on.", label)
		}
	}
	for _, input := range spec.Inputs {
		if !reaches(input, node.Allow) {
			return wire.Errorf(wire.Denied, "may not read %s", input).Fix("Start the nodes with --allow and a directory that holds it.")
		}
	}
	if !reaches(spec.Output, node.AllowWrite) {
		return wire.Errorf(wire.Denied, "may not write %s", spec.Output).Fix("Start the nodes with --allow-write and a directory that holds it.")
	}
	return nil
}

// reaches goes by names alone. The node that opens the path is the one that enforces its limits.
func reaches(location wire.Location, allowed []string) bool {
	return location.Scheme != wire.Shared ||
		slices.ContainsFunc(allowed, func(dir string) bool { return wire.Within(location.Path, dir) })
}
