package stream

import (
	"iter"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"mrnode/mr/internal/command"
	"mrnode/mr/internal/engine"
	"mrnode/mr/internal/run"
	"mrnode/mr/shell"
	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
)

// Open gives the engine for the tasks of a job, in a process that does nothing else.
func Open(body []byte) (taskwire.Engine, error) {
	s, err := decodeScript(body)
	if err != nil {
		return nil, err
	}
	return withOutputDir(withBzip2(s.engine())), nil
}

func (s *script) engine() taskwire.Engine {
	job := s.job()
	var mapped int64
	cut := job.Map.Cut
	job.Map.Cut = func(line string) (key, value string, err error) {
		key, value, err = cut(line)
		mapped += s.Keys.serializedSize(key) + textSize(value)
		return key, value, err
	}
	e := job.Engine()
	return func(task taskwire.Task, host taskwire.Host) taskwire.Result {
		kind := task.Attempt.Task.Kind
		strict := kind == wire.MapTask && s.StrictMaps || kind == wire.ReduceTask && s.StrictReduces
		if mapped = 0; strict {
			task.Skipping = taskwire.Skipping{}
		}
		began, spent := time.Now(), cpuTime()
		result := e.RunAlone(task, host)
		count := func(name string, value int64) {
			result.Counters = append(result.Counters, wire.Counter{Group: wire.BuiltinCounters, Name: name, Value: value})
		}
		result.Bisect = result.Bisect && !strict
		switch kind {
		case wire.MapTask:
			if count(mapMillis, time.Since(began).Milliseconds()); !task.MapOnly {
				count(serializedBytes, mapped)
			}
		case wire.ReduceTask:
			count(reduceMillis, time.Since(began).Milliseconds())
			count(shuffledMaps, int64(task.Maps))
		default:
			return result
		}
		count(cpuMillis, (cpuTime() - spent).Milliseconds())
		return result
	}
}

// cpuTime is that of this process, and of the commands that it has waited for.
func cpuTime() (total time.Duration) {
	for _, who := range []int{unix.RUSAGE_SELF, unix.RUSAGE_CHILDREN} {
		var usage unix.Rusage
		_ = unix.Getrusage(who, &usage) // it fails only on bad arguments
		total += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	return total
}

// outputDir, within the task's directory, is what mapreduce_task_output_dir names.
const outputDir = "_temporary"

// withOutputDir fails a task that leaves files in its [outputDir], which Hadoop would publish.
func withOutputDir(run taskwire.Engine) taskwire.Engine {
	return func(task taskwire.Task, host taskwire.Host) taskwire.Result {
		if kind := task.Attempt.Task.Kind; kind != wire.MapTask && kind != wire.ReduceTask {
			return run(task, host)
		}
		if err := os.MkdirAll(outputDir, 0o777); err != nil {
			return engine.Failed(err)
		}
		result := run(task, host)
		if left, _ := os.ReadDir(outputDir); len(left) > 0 && result.Ending == wire.Succeeded {
			return engine.Failed(wire.Errorf(wire.Invalid, "a command left %q in mapreduce_task_output_dir, and such side files are not supported", left[0].Name()).
				Fix("Write all results to standard output, and scratch files to the task's own directory."))
		}
		return result
	}
}

func (s *script) job() *shell.Job {
	in, mapOutput := s.Input, s.MapOutput
	if !s.Map.isCommand() {
		in, mapOutput = in.forIdentity()
	}
	job := &shell.Job{
		Input:   in.division(s.Splits),
		Open:    in.open,
		PerFile: true,
		Map:     s.shellStep(s.Map, mapOutput, false),
		Combine: s.shellStep(s.Combine, s.ReduceOutput, false),
		Reduce:  s.shellStep(s.Reduce, s.ReduceOutput, true),
		Shuffle: engine.Shuffle{Width: run.Variable, Partition: s.Keys.partition, DescribeKey: s.Keys.describe},
		Line: func(dst []byte, key, value string) []byte {
			return appendPair(dst, s.Keys.decode(key), s.ReduceSeparator, value)
		},
		Output: func(dst []byte, key, value string) []byte {
			if key = s.Keys.decode(key); s.Reduce.Aggregate {
				key = aggregateName(key)
			}
			return appendPair(dst, key, s.PartSeparator, value)
		},
		Env: func(task taskwire.Task, split *taskwire.Piece) []string {
			dir, _ := filepath.Abs(outputDir) // no command would start in a directory that is gone
			return s.Env.variables(task.Attempt.Task.Kind, s.taskProperties(task, split, dir))
		},
		Reporter: s.Reporter, LoneCR: true, LazyOutput: s.LazyOutput, MuteEmptyReduce: true,
	}
	if len(s.Keys.Order) > 0 && !s.Reduce.Aggregate {
		job.Shuffle.GroupPrefix = func(key string) string { return key[:comparedLength(key)] }
	}
	return job
}

func (s *script) shellStep(step step, output cutting, final bool) shell.Step {
	if step.Aggregate {
		return shell.Step{Fold: func(key string, values iter.Seq[string], emit func(string)) error {
			aggregate, err := aggregatorOf(s.Keys.decode(key))
			if err != nil {
				return err
			}
			return aggregate(values, final, emit)
		}}
	}
	encode := s.Keys.encoder()
	return shell.Step{
		Command: command.Command{Argv: step.Argv, IgnoreStatus: s.IgnoreStatus},
		Cut: func(line string) (key, value string, err error) {
			key, value = output.cut(line)
			return encode(key), value, nil
		},
		Rewrite: func(dst []byte, line string) []byte {
			key, value := output.cut(line)
			return appendPair(dst, key, s.PartSeparator, value)
		},
	}
}
