package stream

import (
	"slices"

	"mrnode/mr/wire"
)

// The groups of Hadoop's own counters.
const (
	jobGroup       = "Job Counters"
	frameworkGroup = "Map-Reduce Framework"
	inputGroup     = "File Input Format Counters"
	outputGroup    = "File Output Format Counters"
)

// The counters that only these jobs keep.
const (
	serializedBytes = "map-serialized-bytes" // the pairs that maps emit, at the size that Hadoop would give them
	shuffledMaps    = "shuffled-maps"
	mapMillis       = "map-ms"
	reduceMillis    = "reduce-ms"
	cpuMillis       = "cpu-ms"
)

type counterName struct{ ours, group, name string }

// counterNames gives Hadoop's names for mrnode's counters, in Hadoop's order.
func counterNames(mapOnly bool) []counterName {
	shuffled := "map-output-bytes"
	if mapOnly {
		shuffled = ""
	}
	return []counterName{
		{"local-maps", jobGroup, "Data-local map tasks"},
		{"remote-maps", jobGroup, "Other local map tasks"},
		{mapMillis, jobGroup, "Total time spent by all map tasks (ms)"},
		{reduceMillis, jobGroup, "Total time spent by all reduce tasks (ms)"},
		{"map-input-records", frameworkGroup, "Map input records"},
		{"map-output-records", frameworkGroup, "Map output records"},
		{serializedBytes, frameworkGroup, "Map output bytes"},
		{shuffled, frameworkGroup, "Map output materialized bytes"},
		{"combine-input-records", frameworkGroup, "Combine input records"},
		{"combine-output-records", frameworkGroup, "Combine output records"},
		{"reduce-input-groups", frameworkGroup, "Reduce input groups"},
		{"reduce-input-bytes", frameworkGroup, "Reduce shuffle bytes"},
		{"reduce-input-records", frameworkGroup, "Reduce input records"},
		{"reduce-output-records", frameworkGroup, "Reduce output records"},
		{shuffledMaps, frameworkGroup, "Shuffled Maps"},
		{cpuMillis, frameworkGroup, "CPU time spent (ms)"},
		{wire.SkippedRecords, frameworkGroup, "Map skipped records"},
		{wire.SkippedGroups, frameworkGroup, "Reduce skipped groups"},
		{"map-input-bytes", inputGroup, "Bytes Read"},
		{partBytes(mapOnly), outputGroup, "Bytes Written"},
	}
}

// partBytes names the counter of the parts' size.
func partBytes(mapOnly bool) string {
	if mapOnly {
		return "map-output-bytes"
	}
	return "reduce-output-bytes"
}

// Counters gives a job's counters by Hadoop's names, with those of a group together.
// The user's follow, and those of mrnode's that Hadoop has no name for unless they are 0.
func Counters(job wire.JobStatus) []wire.Counter {
	counters := attemptCounters(job)
	rest := slices.Clone(job.Counters)
	find := func(name string) int {
		return slices.IndexFunc(rest, func(c wire.Counter) bool { return c.Group == wire.BuiltinCounters && c.Name == name })
	}
	for _, row := range counterNames(job.Reduces.Total == 0) {
		if i := find(row.ours); i >= 0 {
			counters = append(counters, wire.Counter{Group: row.group, Name: row.name, Value: rest[i].Value})
			rest = slices.Delete(rest, i, i+1)
		} else if job.Reduces.Done > 0 && row.group == frameworkGroup && row.ours != wire.SkippedRecords && row.ours != wire.SkippedGroups {
			counters = append(counters, wire.Counter{Group: row.group, Name: row.name})
		}
	}
	return append(counters, slices.DeleteFunc(rest, func(c wire.Counter) bool { return c.Group == wire.BuiltinCounters && c.Value == 0 })...)
}

// attemptCounters gives those that are not 0, as Hadoop does. Only a job that succeeded shows how many attempts it launched.
func attemptCounters(job wire.JobStatus) (counters []wire.Counter) {
	add := func(verb string, attempts func(wire.PhaseStatus) int64) {
		counters = append(counters,
			wire.Counter{Group: jobGroup, Name: verb + " map tasks", Value: attempts(job.Maps)},
			wire.Counter{Group: jobGroup, Name: verb + " reduce tasks", Value: attempts(job.Reduces)})
	}
	add("Failed", func(p wire.PhaseStatus) int64 { return p.Failed })
	add("Killed", func(p wire.PhaseStatus) int64 { return p.Killed })
	if job.State == wire.JobSucceeded && len(job.Omitted) == 0 {
		add("Launched", func(p wire.PhaseStatus) int64 { return int64(p.Total) + p.Failed + p.Killed })
	}
	return slices.DeleteFunc(counters, func(c wire.Counter) bool { return c.Value == 0 })
}
