package engine

import (
	"cmp"
	"slices"
	"strings"

	"mrnode/mr/wire"
)

const builtinGroup = "mrnode"

// maxUserCounters leaves room within [wire.MaxCounters] for the built-in ones.
const maxUserCounters = wire.MaxCounters - 32

// counts are the built-in counters.
type counts struct {
	mapInputRecords, mapInputBytes, mapOutputRecords, mapOutputBytes int64
	reduceInputGroups, reduceOutputRecords, reduceOutputBytes        int64
}

type counterName struct{ group, name string }

// Count adds n to one of the user's counters. It panics if the counter breaks a limit.
func (a *Attempt) Count(group, name string, n int64) {
	counter := a.user[counterName{group, name}]
	if counter == nil {
		if err := a.checkCounter(group, name); err != nil {
			panic(err)
		}
		if a.user == nil {
			a.user = map[counterName]*int64{}
		}
		counter = new(int64)
		a.user[counterName{strings.Clone(group), strings.Clone(name)}] = counter
	}
	*counter += n
}

func (a *Attempt) checkCounter(group, name string) *wire.Error {
	switch {
	case group == builtinGroup:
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
		list = append(list, wire.Counter{Group: builtinGroup, Name: name, Value: value})
	}
	if a.Task.Attempt.Task.Kind == wire.MapTask {
		builtin("map-input-records", a.counts.mapInputRecords)
		builtin("map-input-bytes", a.counts.mapInputBytes)
		builtin("map-output-records", a.counts.mapOutputRecords)
		builtin("map-output-bytes", a.counts.mapOutputBytes)
	} else {
		builtin("reduce-input-groups", a.counts.reduceInputGroups)
		builtin("reduce-output-records", a.counts.reduceOutputRecords)
		builtin("reduce-output-bytes", a.counts.reduceOutputBytes)
	}
	builtin("spills", a.disk.Files)
	builtin("spilled-bytes", a.disk.Bytes)
	for key, value := range a.user {
		list = append(list, wire.Counter{Group: key.group, Name: key.name, Value: *value})
	}
	slices.SortFunc(list, func(a, b wire.Counter) int {
		return cmp.Or(strings.Compare(a.Group, b.Group), strings.Compare(a.Name, b.Name))
	})
	return list
}
