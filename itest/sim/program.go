package sim

import (
	"fmt"
	"slices"
	"time"

	"mrnode/mr/wire"
)

// A vice is what is wrong with some tasks of a program.
type vice int

const (
	flakes       vice = iota // fails now and then
	alwaysFails              // as on a bad record
	hangs                    // now and then
	killsNode                // always
	isHopeless               // as when an input has changed
	countsByKey              // makes too many counters
	dawdlesOften             // takes many times as long now and then
	vices
)

// program is how the tasks of a job behave.
type program struct {
	spec     wire.JobSpec
	stages   []wire.Stage
	plan     wire.Plan // of each stage
	random   bool      // each run of a map gives other output
	taskTime time.Duration
	vice     vice
	vicious  []wire.TaskID
}

func (w *world) newProgram() *program {
	key := fmt.Sprintf("key-%d", len(w.ledger.programs))
	p := &program{
		spec:     wire.JobSpec{Name: key, Key: key, Platforms: []string{platform}, Inputs: []wire.Location{{Path: "in"}}, Settings: w.settings()},
		plan:     wire.Plan{Maps: w.IntN(8), Reducers: 1 + w.IntN(4), TaskMemory: oneOf[int64](w.dice, slotMemory, slotMemory, 2*slotMemory)},
		random:   w.chance(50),
		taskTime: oneOf(w.dice, 50*time.Millisecond, 500*time.Millisecond, 2*time.Second),
		vice:     vice(w.IntN(int(vices))),
	}
	if w.chance(50) {
		p.spec.Output = wire.Location{Scheme: wire.Shared, Path: fmt.Sprintf("%s/out-%d", sharedDir, w.IntN(8))}
	}
	if w.chance(15) {
		p.plan.Reducers = 0
	}
	p.spec.User, p.stages = w.poolName(), w.stages(p.plan.Reducers == 0)
	if w.chance(10) {
		p.spec.On = []wire.Label{rare}
	}
	for range w.IntN(3) {
		task := wire.TaskID{Kind: oneOf(w.dice, wire.PlanTask, wire.PublishTask)}
		if w.chance(75) {
			task = wire.TaskID{Kind: oneOf(w.dice, wire.MapTask, wire.ReduceTask), Index: w.IntN(3)}
		}
		p.vicious = append(p.vicious, task)
	}
	w.ledger.programs[key] = p
	return p
}

// stages makes one stage, a chain of two, or two that a third joins.
func (w *world) stages(mapOnly bool) []wire.Stage {
	stages := make([]wire.Stage, oneOf(w.dice, 1, 1, 1, 1, 1, 1, 2, 3))
	last := &stages[len(stages)-1]
	for i := range stages {
		stages[i].Index, stages[i].MapOnly = i, mapOnly
		if i == 0 || i < len(stages)-1 {
			stages[i].Sources = []wire.Source{{}}
		}
		if i < len(stages)-1 {
			last.Sources = append(last.Sources, wire.Source{Earlier: true, Stage: i})
		}
	}
	return stages
}

func (w *world) settings() wire.Settings {
	return wire.Settings{
		Attempts: 1 + w.IntN(4), Timeout: 4 * time.Second, Speculate: w.chance(80),
		TolerateMaps: oneOf(w.dice, 0, 0, 30, 100), TolerateReduces: oneOf(w.dice, 0, 0, 50),
		Keep: oneOf(w.dice, 0, 5*time.Second, time.Hour),
	}
}

// shows reports whether that is the vice of that task.
func (p *program) shows(v vice, task wire.TaskID) bool {
	runsUserCode := task.Kind <= wire.ReduceTask
	return p.vice == v && slices.Contains(p.vicious, task) && (runsUserCode || v != killsNode)
}

// The counters of a job add up marks that tell which attempts were counted, and how often.
const (
	mapMarks    = "maps"
	reduceMarks = "reduces"
)

func mapMark(digest wire.Digest) int64 { return int64(digest) }

func reduceMark(id wire.AttemptID) int64 { return int64(id.Term.Raft<<20 + id.Seq) }

func (p *program) counters(task wire.TaskID, name string, mark int64) []wire.Counter {
	counters := []wire.Counter{{Name: name, Value: mark}}
	if p.shows(countsByKey, task) {
		for i := range wire.MaxCounters {
			counters = append(counters, wire.Counter{Name: fmt.Sprint(i), Value: 1})
		}
	}
	return counters
}
