// Package memhost runs the tasks of a job one after another, with all its data in memory, for tests.
package memhost

import (
	"cmp"
	"slices"

	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
)

// File is an input.
type File struct {
	Name, Text string
	Input      string // the name that it is given by, as in "-i sites=sites.csv"
}

// Plan is what a user would ask for, and what a node's planner would decide.
type Plan struct {
	SplitSize   int64
	Reducers    int // of each stage that does not fix its own
	SortBuffer  int64
	MergeFactor int
	Memory      int64
	Format      wire.Format

	MapOnly     bool // for the last stage
	Params      []wire.Param
	Script      *wire.Script
	SkipRecords int // for errors and panics; it takes a node to find a crash
}

// Outcome is the end of a job.
type Outcome struct {
	Parts    []string
	Suffix   string            // of their names
	Extras   map[string]string // side outputs and logs, by name
	Blocks   [][][][]byte      // of the last stage that ran, by map and then by partition
	Counters map[string]int64  // of all stages, by "group/name"

	// These are of the task that failed, if one did.
	Stage   wire.Stage
	Task    wire.TaskID
	Ending  wire.Ending
	Failure *wire.Failure
}

// job is one call of [Run].
type job struct {
	engine taskwire.Engine
	plan   Plan
	Outcome
}

// Run runs a job up to its first failure. Spills go to the working directory.
func Run(engine taskwire.Engine, plan Plan, files ...File) Outcome {
	j := &job{engine, plan, Outcome{Counters: map[string]int64{}, Extras: map[string]string{}}}
	described, ok := j.attempt(wire.PlanTask, 0, taskwire.Task{Describe: true}, &Host{})
	if !ok || !j.check(described.Blueprint, files) {
		return j.Outcome
	}
	stages := described.Blueprint.Stages
	outputs := make([][]File, len(stages))
	for i, stage := range stages {
		var inputs []input
		for s, source := range stage.Sources {
			read := outputs[source.Stage]
			if !source.Earlier {
				read = slices.DeleteFunc(slices.Clone(files), func(f File) bool { return f.Input != source.Input })
			}
			for _, file := range read {
				inputs = append(inputs, input{file, s})
			}
		}
		j.Stage, j.Parts, j.Blocks = stage, nil, nil
		if !j.runStage(inputs, stage.MapOnly || plan.MapOnly && i == len(stages)-1) {
			break
		}
		for p, text := range j.Parts {
			outputs[i] = append(outputs[i], File{Name: stage.Title() + "/" + wire.PartName(p) + j.Suffix, Text: text})
		}
	}
	return j.Outcome
}

// check refuses what a node would before the job starts.
func (j *job) check(b wire.Blueprint, files []File) bool {
	spec := wire.JobSpec{Params: j.plan.Params, Output: wire.Location{Path: "output"}}
	for _, file := range files {
		spec.Inputs = append(spec.Inputs, wire.Location{Name: file.Input, Path: file.Name})
	}
	if len(files) == 0 {
		spec.Inputs = []wire.Location{{Path: "empty"}}
	}
	return j.admits(b.Check(&spec))
}

func (j *job) admits(refusal *wire.Error) bool {
	if refusal != nil {
		j.Ending, j.Failure = wire.Hopeless, &wire.Failure{Message: refusal.Message, Remedy: refusal.Remedy}
	}
	return refusal == nil
}

func (j *job) runStage(inputs []input, mapOnly bool) bool {
	base := taskwire.Task{Stage: j.Stage.Index, MapOnly: mapOnly}
	if !mapOnly {
		base.Reducers = cmp.Or(j.Stage.Reducers, j.plan.Reducers)
	}
	pieces, texts, cuts, ok := j.planStage(base, inputs)
	for i := 0; ok && i < len(pieces); i++ {
		task, host := base, &Host{Texts: texts[i:], Blocks: make([][][]byte, max(base.Reducers, 1))}
		task.Pieces, task.Cuts = pieces[i:i+1], cuts
		if _, ok = j.attempt(wire.MapTask, i, task, host); !mapOnly {
			j.Blocks = append(j.Blocks, host.Blocks)
		}
	}
	for i := 0; ok && i < base.Reducers; i++ {
		task, host := base, &Host{}
		for _, partitions := range j.Blocks {
			if blocks := partitions[i]; len(blocks) > 0 {
				r := taskwire.Run{Blocks: len(blocks)}
				for _, block := range blocks {
					r.Bytes += int64(len(block))
				}
				task.Runs, host.Blocks = append(task.Runs, r), append(host.Blocks, blocks)
			}
		}
		_, ok = j.attempt(wire.ReduceTask, i, task, host)
	}
	return ok
}

func (j *job) attempt(kind wire.TaskKind, index int, task taskwire.Task, host *Host) (taskwire.Result, bool) {
	p := j.plan
	task.Attempt.Task, task.Node = wire.TaskID{Kind: kind, Index: index}, "local"
	task.SortBuffer, task.MergeFactor, task.Memory, task.Format = p.SortBuffer, p.MergeFactor, p.Memory, p.Format
	task.Params, task.Script, task.Skipping.Budget, task.SortLate = p.Params, p.Script, p.SkipRecords, true
	blocks := slices.Clone(host.Blocks)
	result := j.engine(task, host)
	if result.InCombiner && p.SkipRecords > 0 {
		task.Skipping.Uncombined, *host = true, Host{Texts: host.Texts, Blocks: blocks}
		result = j.engine(task, host)
	}
	j.Task, j.Ending, j.Failure = task.Attempt.Task, result.Ending, result.Failure
	if (kind == wire.ReduceTask || kind == wire.MapTask && task.MapOnly) && !result.NoPart {
		j.Parts = append(j.Parts, host.Part.String())
	}
	if result.Ending != wire.Succeeded {
		return result, false
	}
	for _, c := range result.Counters {
		j.Counters[c.Group+"/"+c.Name] += c.Value
	}
	for name, text := range host.Extras {
		if _, taken := j.Extras[name]; taken {
			return result, j.admits(wire.Errorf(wire.Internal, "two tasks wrote %s", name))
		}
		j.Extras[name] = text.String()
	}
	builtin := func(name string) int64 { return j.Counters[wire.BuiltinCounters+"/"+name] }
	if builtin(wire.SkippedRecords)+builtin(wire.SkippedGroups) > int64(p.SkipRecords) {
		return result, j.admits(wire.Errorf(wire.Invalid, "more records are bad than the %d that skip-records allows", p.SkipRecords))
	}
	return result, true
}
