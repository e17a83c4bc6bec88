package taskproc

import (
	"slices"
	"testing"
	"time"

	"mrnode/mr/wire/taskwire"
)

func TestWhoGoesWhenMemoryRunsShort(t *testing.T) {
	const idle, nobody = 0, -1
	task := func(share, used int64) load { return load{allowed: &allowance{share: share}, used: used} }
	for name, c := range map[string]struct {
		loads  []load
		budget int64
		want   int
	}{
		"over its share while there is room": {[]load{task(10, 80), task(10, 10)}, 100, nobody},
		"with no budget":                     {[]load{task(10, 800)}, 0, nobody},
		"the furthest over its share":        {[]load{task(50, 60), task(10, 30), task(10, 15)}, 100, 1},
		"none over its share":                {[]load{task(60, 60), task(60, 60)}, 100, nobody},
		"an idle process first":              {[]load{{used: 30}, task(10, 80)}, 100, idle},
		"over its limit while there is room": {[]load{task(10, 50), {allowed: &allowance{share: 10, limit: 10}, used: 11}}, 100, 1},
	} {
		got := nobody
		if found := worst(c.loads, c.budget); found != nil {
			got = slices.Index(c.loads, *found)
		}
		if got != c.want {
			t.Errorf("%s: picked %d", name, got)
		}
	}
}

func TestNoShareIsLargerThanTheNode(t *testing.T) {
	p := &Pool{config: Config{Memory: 100}, busy: map[*process]*allowance{}}
	p.watch = time.NewTimer(time.Hour) // so that nothing weighs a process that is none
	defer p.watch.Stop()
	proc := &process{}
	p.watchMemory(proc, Attempt{Task: taskwire.Task{Memory: 1000}})
	if worst([]load{{proc: proc, allowed: p.busy[proc], used: 200}}, p.config.Memory) == nil {
		t.Error("a task may take twice the node's memory")
	}
}
