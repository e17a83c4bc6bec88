package engine

import (
	"fmt"
	"slices"
	"strings"

	"mrnode/mr/internal/run"
	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
)

// Audit has one engine that runs all of a job's tasks show whether the job keeps the model's rules.
type Audit struct {
	Combining Combining

	groups map[*Stage][]sighting
}

// Combining is how often a combiner or fold is applied before the reducer. No job's result may depend on it.
type Combining uint8

// The choices.
const (
	CombineAsUsual Combining = iota
	CombineNever
	CombineInMaps // once for each map, if the sort buffer holds its output
	CombineAgain  // also to its own output from each map, and then to that of all maps
)

// sighting is a group as one reduce met it.
type sighting struct {
	key       string
	partition int
}

func (u *Audit) combines(task taskwire.Task) bool {
	return u == nil || u.Combining != CombineNever && (u.Combining != CombineInMaps || task.Attempt.Task.Kind != wire.ReduceTask)
}

// recombine gives the runs that a reduce is to read.
func (u *Audit) recombine(merging run.Merging, runs []run.Run) []run.Run {
	if u == nil || u.Combining != CombineAgain || merging.Combine == nil {
		return runs
	}
	// Each merge is finished before the next begins, since they share the combiner.
	merge := func(runs ...run.Run) run.Run {
		merged, err := merging.Disk.Spill(func(sink run.Sink) error { return merging.Merge(runs, sink) })
		if err != nil {
			merged.Next = func() (run.Block, error) { return run.Block{}, err }
		}
		return merged
	}
	for i, r := range runs {
		runs[i] = merge(r)
	}
	return []run.Run{merge(runs...)}
}

func (u *Audit) see(a *Attempt, key string) {
	if u.groups == nil {
		u.groups = map[*Stage][]sighting{}
	}
	u.groups[a.stage] = append(u.groups[a.stage], sighting{key, a.Task.Attempt.Task.Index})
}

// SplitGroup names a group that was reduced in more than one piece, if there was one.
func (u *Audit) SplitGroup() error {
	for stage, seen := range u.groups {
		compare, same := strings.Compare, stage.sameGroup()
		if stage.Order != nil {
			compare = stage.Order.Compare
		}
		slices.SortStableFunc(seen, func(a, b sighting) int { return compare(a.key, b.key) })
		for i := 1; i < len(seen); i++ {
			a, b := seen[i-1], seen[i]
			if a.partition != b.partition && (a.key == b.key || same != nil && same(a.key, b.key)) {
				return fmt.Errorf("the partitioner splits a group: key %s went to reducer %d, and key %s to reducer %d",
					stage.describe(a.key), a.partition, stage.describe(b.key), b.partition)
			}
		}
	}
	return nil
}
