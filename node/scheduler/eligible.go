package scheduler

import (
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"mrnode/mr/wire"
	"mrnode/raftfsm"
)

// Obstacle says why a node can never run a job, in words that follow "it", or returns nil if it can.
func Obstacle(node *raftfsm.Profile, spec *wire.JobSpec) *wire.Error {
	if obstacle := cannotRun(node, spec, wire.Shared); obstacle != nil {
		return obstacle
	}
	if label, lacks := wire.Lacks(node.Name, node.Labels, spec.On); lacks && label.Key == "name" {
		return wire.Errorf(wire.Invalid, "is not named %s", label.Value).Fix(`"mrnode nodes" lists the nodes.`)
	} else if lacks {
		return wire.Errorf(wire.Invalid, "lacks the label %s", label).Fix("Start a node with --label %s, or leave out --on.", label)
	}
	if spec.Output.Scheme == wire.Shared && !allows(node.AllowWrite, spec.Output) {
		return wire.Errorf(wire.Denied, "may not write %s", spec.Output).Fix("Start the nodes with --allow-write and a directory that holds it.")
	}
	if spec.Uses(wire.S3) {
		return node.NoS3
	}
	return nil
}

// OwnObstacle is [Obstacle] for the tasks over a node's own files, which need nothing that is shared.
func OwnObstacle(node *raftfsm.Profile, spec *wire.JobSpec) *wire.Error {
	return cannotRun(node, spec, wire.Each)
}

func cannotRun(node *raftfsm.Profile, spec *wire.JobSpec, scheme wire.Scheme) *wire.Error {
	if !spec.RunsOn(node.Platform) {
		return wire.Errorf(wire.Invalid, "is %s, and the program was built for %s", node.Platform, strings.Join(spec.Platforms, " and ")).
			Fix("Build the program for %s, with GOOS and GOARCH.", node.Platform)
	}
	if need := spec.Settings.TaskMemory; need > node.TaskMemory {
		return wire.Errorf(wire.Invalid, "has %s of memory for tasks, and task-memory is %s", humanize.IBytes(uint64(node.TaskMemory)), humanize.IBytes(uint64(need))).
			Fix("Lower task-memory, or start a node with more --memory, of which tasks get three quarters.")
	}
	for _, input := range spec.Inputs {
		if input.Scheme == scheme && !allows(node.Allow, input) {
			return wire.Errorf(wire.Denied, "may not read %s", input).Fix("Start the nodes with --allow and a directory that holds it.")
		}
	}
	return nil
}

// allows goes by names alone. The node that opens the path is the one that enforces its limits.
func allows(dirs []string, location wire.Location) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return wire.Within(location.Path, dir) })
}
