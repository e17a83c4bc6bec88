package dashboard

import (
	"slices"

	"mrnode/mr/wire"
	"mrnode/node/diagnosis"
	"mrnode/node/words"
)

// leastColumns keeps a few bars from growing absurdly wide.
const leastColumns = 8

// partitionChart has a bar for each reduce of a stage or, if they are many, for the largest of each run of them.
type partitionChart struct {
	Stage           string
	Total, PerBar   int
	Largest, Median int64
	Bars            []column
}

type column struct {
	X, Y, Width, Height share
	Title               string
	Skewed              bool
}

// drawPartitions reports false if there is nothing to compare.
func drawPartitions(job wire.JobStatus, partitions wire.Partitions, skew []diagnosis.Skew) (partitionChart, bool) {
	var sizes []int64
	for _, partition := range partitions.Largest {
		if partition.Bytes > 0 {
			sizes = append(sizes, partition.Bytes)
		}
	}
	if len(sizes) == 0 || partitions.Total < 2 {
		return partitionChart{}, false
	}
	slices.Sort(sizes)
	bars := len(partitions.Largest)
	chart := partitionChart{Total: partitions.Total, PerBar: (partitions.Total + bars - 1) / bars, Largest: sizes[len(sizes)-1], Median: sizes[(len(sizes)-1)/2]}
	if i := slices.IndexFunc(job.Stages, func(s wire.StageStatus) bool { return s.Job == partitions.Stage }); i >= 0 {
		chart.Stage = job.Stages[i].Name
	}
	pitch := 1 / share(max(bars, leastColumns))
	for i, partition := range partitions.Largest {
		if partition.Bytes == 0 {
			continue
		}
		name := job.TaskName(partitions.Stage, wire.TaskID{Kind: wire.ReduceTask, Index: partition.Partition})
		height := max(0.01, share(partition.Bytes)/share(chart.Largest))
		chart.Bars = append(chart.Bars, column{
			X: (share(i) + 0.1) * pitch, Y: 1 - height, Width: 0.8 * pitch, Height: height, Title: name + ": " + words.Size(partition.Bytes),
			Skewed: slices.ContainsFunc(skew, func(s diagnosis.Skew) bool { return s.Task == name }),
		})
	}
	return chart, true
}
