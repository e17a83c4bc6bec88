package engine

import (
	"cmp"
	"slices"
	"strings"

	"mrnode/mr/wire"
)

// maxUserCounters leaves room within [wire.MaxCounters] for the built-in ones.
const maxUserCounters = wire.MaxCounters - 32

// counts are the built-in counters.
type counts struct {
	mapInputRecords, mapOutputBytes, absorbed            int64
	presorted, combineInputRecords, combineOutputRecords int64
	reduceInputGroups, reduceInputRecords                int64
}

type counterName struct{ group, name string }

type counter struct {
	value  int64
	staged int64 // by the record that is being tried
	exists bool  // some record that counts has named it
	listed bool  // among those that the record has named
}

// Count adds n to one of the user's counters, unless that would break a limit.
func (a *Attempt) Count(group, name string, n int64) *wire.Error {
	c := a.user[counterName{group, name}]
	if c == nil {
		if err := a.checkCounter(group, name); err != nil {
			return err
		}
		if a.user == nil {
			a.user = map[counterName]*counter{}
		}
		c = &counter{}
		a.user[counterName{strings.Clone(group), strings.Clone(name)}] = c
	}
	if !a.skips.trying {
		c.value, c.exists = c.value+n, true
		return nil
	}
	if c.staged += n; !c.listed {
		c.listed, a.skips.counters = true, append(a.skips.counters, c)
	}
	return nil
}

// settle ends the staging of what a record has counted.
func (c *counter) settle(keep bool) {
	if keep {
		c.value, c.exists = c.value+c.staged, true
	}
	c.staged, c.listed = 0, false
}

func (a *Attempt) checkCounter(group, name string) *wire.Error {
	switch {
	case group == wire.BuiltinCounters:
		return wire.Errorf(wire.Invalid, "the counter group %q is reserved", group).Fix("Give the group another name.")
	case group == "" || name == "" || max(len(group), len(name)) > wire.MaxCounterName:
		return wire.Errorf(wire.Invalid, "a counter cannot have the group %.40q and the name %.40q", group, name).
			Fix("Give each from 1 to %d bytes.", wire.MaxCounterName)
	case len(a.user) == maxUserCounters:
		return wire.Errorf(wire.Invalid, "the counter %q is one more than the %d that a job may have", name, maxUserCounters).
			Fix("To count by a name that comes from the data, emit it as a key.")
	}
	return nil
}

// counters lists the counters in order.
func (a *Attempt) counters() []wire.Counter {
	var list []wire.Counter
	builtin := func(name string, value int64) {
		list = append(list, wire.Counter{Group: wire.BuiltinCounters, Name: name, Value: value})
	}
	c, skipped := a.counts, wire.SkippedRecords
	if a.feed != nil {
		records, bytes := a.mapOutput()
		builtin("map-input-records", c.mapInputRecords)
		builtin("map-input-bytes", a.feed.before)
		builtin("map-output-records", records)
		builtin("map-output-bytes", bytes)
	} else {
		skipped = wire.SkippedGroups
		var bytes int64
		for _, r := range a.Task.Runs {
			bytes += r.Bytes
		}
		builtin("reduce-input-groups", c.reduceInputGroups)
		builtin("reduce-input-records", c.reduceInputRecords)
		builtin("reduce-input-bytes", bytes)
		builtin("reduce-output-records", a.part.records)
		builtin("reduce-output-bytes", a.part.size)
	}
	if in, out := a.combined(); in > 0 {
		builtin("combine-input-records", in)
		builtin("combine-output-records", out)
	}
	if len(a.sides) > 0 {
		var records, bytes int64
		for _, side := range a.sides {
			records, bytes = records+side.records, bytes+side.size
		}
		builtin("side-output-records", records)
		builtin("side-output-bytes", bytes)
	}
	if a.Task.Skipping.Budget > 0 {
		builtin(skipped, a.skips.count)
	}
	builtin("spills", a.disk.Files)
	builtin("spilled-bytes", a.disk.Bytes)
	for key, c := range a.user {
		if c.exists {
			list = append(list, wire.Counter{Group: key.group, Name: key.name, Value: c.value})
		}
	}
	slices.SortFunc(list, func(a, b wire.Counter) int {
		return cmp.Or(strings.Compare(a.Group, b.Group), strings.Compare(a.Name, b.Name))
	})
	return list
}

// mapOutput gives the records that a map emitted, and the bytes that it stored.
func (a *Attempt) mapOutput() (records, bytes int64) {
	switch {
	case a.part != nil:
		return a.part.records, a.part.size
	case a.counts.presorted > 0:
		return a.counts.presorted, a.counts.mapOutputBytes
	}
	return a.sorter.Records() + a.counts.absorbed, a.counts.mapOutputBytes
}

// combined counts the records that went into each pass of combining, and those that came out.
func (a *Attempt) combined() (in, out int64) {
	in, out = a.counts.combineInputRecords, a.counts.combineOutputRecords
	switch {
	case a.counts.presorted > 0:
		out += a.sorter.Records()
	case a.sorter != nil && a.stage.Fold != nil && a.combines():
		in, out = in+a.sorter.Records(), out+a.sorter.Folded()
	}
	return in, out
}
