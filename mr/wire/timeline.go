package wire

import (
	"slices"
	"time"
)

// JobDetail is a job's status with how it came about, all as of one moment.
type JobDetail struct {
	Status   JobStatus  `msgpack:"status"`
	Params   []Param    `msgpack:"params"`
	Timeline Timeline   `msgpack:"timeline"`
	Running  []LiveSpan `msgpack:"running"`
	Steps    []StepPace `msgpack:"steps"` // the maps and the reduces of each stage that has a plan
}

// StepPace is how far a stage's maps or reduces have come, and what those that succeeded took.
type StepPace struct {
	Stage    JobID         `msgpack:"stage"`
	Kind     TaskKind      `msgpack:"kind"`
	Phase    PhaseStatus   `msgpack:"phase"`
	Attempts int64         `msgpack:"attempts"`
	Bytes    int64         `msgpack:"bytes"`
	Time     time.Duration `msgpack:"time"`
}

// Timeline is what is remembered of the attempts of a job, over all its stages. Its size does not grow with theirs.
// Its times count from the job's submission by the leaders' clocks, and are for show only.
type Timeline struct {
	Bands      []Span        `msgpack:"bands,omitempty"`   // plain successes
	Grain      time.Duration `msgpack:"grain,omitempty"`   // a node's bands that start within one such step are merged; zero while none are
	Marks      []Span        `msgpack:"marks,omitempty"`   // backups, and attempts that did not succeed
	Unmarked   int           `msgpack:"dropped,omitempty"` // marks that have made room for later ones
	Slowest    []Span        `msgpack:"slowest,omitempty"` // of the maps and reduces in Bands, longest first
	Elections  []Election    `msgpack:"elections,omitempty"`
	Partitions []Partitions  `msgpack:"partitions,omitempty"`
	Forgotten  bool          `msgpack:"forgotten,omitempty"` // it has made room for those of later jobs
}

// Clone makes a copy that shares nothing.
func (t Timeline) Clone() Timeline {
	t.Bands, t.Marks, t.Slowest = slices.Clone(t.Bands), slices.Clone(t.Marks), slices.Clone(t.Slowest)
	t.Elections, t.Partitions = slices.Clone(t.Elections), slices.Clone(t.Partitions)
	for i := range t.Partitions {
		t.Partitions[i].Largest = slices.Clone(t.Partitions[i].Largest)
	}
	return t
}

// Span is one attempt, or a band of several that succeeded on one node at about the same time.
type Span struct {
	Stage   JobID         `msgpack:"j"` // zero in a band that mixes stages or kinds of task
	Task    TaskID        `msgpack:"t"` // in a band, this and Attempt are those of the first
	Attempt AttemptID     `msgpack:"a"`
	Node    string        `msgpack:"n"` // its name
	Start   time.Duration `msgpack:"s"`
	End     time.Duration `msgpack:"e"`
	Count   int           `msgpack:"c"`
	Busy    time.Duration `msgpack:"u"`           // the sum of the attempts' times
	Bytes   int64         `msgpack:"b,omitempty"` // of their input
	Ending  Ending        `msgpack:"x,omitempty"`
	Backup  bool          `msgpack:"k,omitempty"`
}

// LiveSpan is an attempt that is running. Its span ends now.
type LiveSpan struct {
	Span     `msgpack:",inline"`
	Fraction float64 `msgpack:"f"`
}

// Election is a change of leader during a job.
type Election struct {
	At     time.Duration `msgpack:"at"`
	Term   Term          `msgpack:"term"`
	Leader string        `msgpack:"leader"` // its name
}

// Partitions is the sizes of the input of a stage's reduces.
type Partitions struct {
	Stage JobID `msgpack:"stage"`
	Total int   `msgpack:"total"`
	// Largest has the largest partition of each of up to [MaxBars] even runs of them. One with no bytes may be unknown.
	Largest []Heavy `msgpack:"largest"`
}

// MaxBars bounds [Partitions.Largest].
const MaxBars = 200

// NotePartition remembers the size of one of a stage's partitions.
func (t *Timeline) NotePartition(stage JobID, total int, partition Heavy) {
	i := slices.IndexFunc(t.Partitions, func(p Partitions) bool { return p.Stage == stage })
	if i < 0 {
		i, t.Partitions = len(t.Partitions), append(t.Partitions, Partitions{Stage: stage, Total: total, Largest: make([]Heavy, min(total, MaxBars))})
	}
	bars := t.Partitions[i].Largest
	if bar := &bars[partition.Partition*len(bars)/total]; partition.Bytes > bar.Bytes {
		*bar = partition
	}
}

// MergeBands merges the bands of each node, stage and kind of task that start within one step of the grain.
// Once a step covers them all, it leaves one band for each node.
func (t *Timeline) MergeBands() {
	if t.Grain == 0 {
		return
	}
	type cell struct {
		node  string
		stage JobID
		kind  TaskKind
		step  time.Duration
	}
	coarsest := !slices.ContainsFunc(t.Bands, func(band Span) bool { return band.Start >= t.Grain/2 })
	places, merged := make(map[cell]int, len(t.Bands)), t.Bands[:0]
	for _, band := range t.Bands {
		key := cell{band.Node, band.Stage, band.Task.Kind, band.Start / t.Grain}
		if coarsest {
			key = cell{node: band.Node}
		}
		i, found := places[key]
		if !found {
			places[key], merged = len(merged), append(merged, band)
			continue
		}
		into := &merged[i]
		if into.Stage != band.Stage || into.Task.Kind != band.Task.Kind {
			into.Stage = 0
		}
		into.Start, into.End = min(into.Start, band.Start), max(into.End, band.End)
		into.Count, into.Busy, into.Bytes = into.Count+band.Count, into.Busy+band.Busy, into.Bytes+band.Bytes
	}
	t.Bands = merged
}

// Space is the room on a node's disk, in bytes. It is zero while unknown.
type Space struct {
	Free  int64 `msgpack:"free"`
	Total int64 `msgpack:"total"`
}
