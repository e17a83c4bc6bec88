package raftfsm

import (
	"fmt"
	"slices"
	"strings"

	"mrnode/mr/wire"
)

// maxListed bounds the encoded parts and omissions of a manifest, which goes to its publisher or its client in one message.
const maxListed = wire.MaxMessage * 3 / 4

// weigh gives what items add to a manifest.
func weigh[T wire.Part | wire.Omission](items ...T) (bytes int) {
	for _, item := range items {
		bytes += len(wire.Marshal(item))
	}
	return bytes
}

// mayList reports whether a job's manifest has room for so many more bytes.
func (s *State) mayList(job *Job, bytes int) bool {
	if !job.Last() {
		bytes += s.Job(job.Root).Listed
	}
	return job.Listed+bytes <= maxListed
}

func tooMuchToList() *wire.Failure {
	return &wire.Failure{
		Message: fmt.Sprintf("the list of its output's files has passed the limit of %d MiB", maxListed>>20),
		Remedy:  "Write fewer files: raise --split-size, lower --reducers, or use fewer side outputs. Or divide the input between jobs.",
	}
}

// setParts makes parts the task's, in place of those that it had.
func (j *Job) setParts(task *Task, parts []wire.Part) {
	j.Listed += weigh(parts...) - weigh(task.Parts...)
	task.Parts = parts
}

// gatherParts fixes a sealed stage's parts. The extras of all stages go into the root's output.
func (s *State) gatherParts(job *Job) {
	root := s.Job(job.Root)
	var parts []wire.Part
	extras := slices.Clone(root.Extras)
	for _, kind := range []wire.TaskKind{wire.MapTask, wire.ReduceTask} {
		for _, task := range job.Steps[kind].Tasks {
			for _, part := range task.Parts {
				if part.IsExtra() {
					extras = append(extras, part)
				} else {
					parts = append(parts, part)
				}
			}
		}
	}
	slices.SortFunc(extras, func(a, b wire.Part) int { return strings.Compare(a.Name, b.Name) })
	if job.Last() {
		parts, extras = append(parts, extras...), nil
	} else {
		root.Listed += weigh(extras...) - weigh(root.Extras...)
	}
	job.Parts, root.Extras = parts, extras
}

// Manifest lists a sealed job's output.
func (s *State) Manifest(job *Job, cluster string) wire.Manifest {
	return wire.Manifest{
		Version: wire.ManifestVersion, Cluster: cluster, Job: job.ID, Name: job.Spec.Name, Parts: append([]wire.Part{}, job.Parts...),
		Omitted: s.Omitted(job), Nodes: s.Coverage(job), Skipped: s.skipped(job),
	}
}

// Omitted lists the tasks that job's pipeline has given up.
func (s *State) Omitted(job *Job) []wire.Omission {
	var omitted []wire.Omission
	stages := s.Pipeline(job)
	for _, stage := range stages {
		for _, omission := range stage.Omitted {
			if len(stages) > 1 {
				omission.Task += " of " + stage.Stage.Title()
			}
			omitted = append(omitted, omission)
		}
	}
	return omitted
}
