package taskproc

import (
	"cmp"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire/proctree"
)

// memoryWatch is how often running tasks are weighed. One that grows faster than this
// can catch is still the kernel's first choice when the machine runs out.
const memoryWatch = 50 * time.Millisecond

// allowance is the memory that a running attempt may take.
type allowance struct {
	share  int64  // is always its own
	limit  int64  // as in [Attempt.Limit]
	excess *Crash // set once it has been killed for taking more
}

// load is what a process and its descendants were found to take.
type load struct {
	proc    *process
	allowed *allowance // nil if it is idle
	used    int64
}

// watchMemory kills the process if it takes more than the attempt may. unwatch says whether it did.
func (p *Pool) watchMemory(proc *process, a Attempt) (unwatch func() *Crash) {
	// A plan may promise more than this node has, as with a large sort buffer.
	allowed := &allowance{share: min(a.Task.Memory, cmp.Or(p.config.Memory, a.Task.Memory)), limit: a.Limit}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.busy[proc] = allowed
	if p.watch == nil {
		p.watch = time.AfterFunc(memoryWatch, p.checkMemory)
	}
	return func() *Crash {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.busy, proc)
		return allowed.excess
	}
}

func (p *Pool) checkMemory() {
	// The quick measure counts a page once for each process that shares it, so it can only acquit.
	if loads := p.loads(); worst(weigh(loads, proctree.Resident), p.config.Memory) != nil {
		if found := worst(weigh(loads, proctree.Proportional), p.config.Memory); found != nil {
			p.relieve(*found)
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.busy) == 0 {
		p.watch = nil
	} else {
		p.watch.Reset(memoryWatch)
	}
}

func (p *Pool) loads() []load {
	p.mu.Lock()
	defer p.mu.Unlock()
	var loads []load
	for _, proc := range p.idle {
		loads = append(loads, load{proc: proc})
	}
	for proc, allowed := range p.busy {
		if allowed.excess == nil {
			loads = append(loads, load{proc: proc, allowed: allowed})
		}
	}
	return loads
}

func weigh(loads []load, measure proctree.Measure) []load {
	for i := range loads {
		loads[i].used = proctree.Memory(loads[i].proc.cmd.Process.Pid, measure)
	}
	return loads
}

// worst picks the process that has to go, if any: one that is over its limit, or if all together
// are over the budget, an idle one, or else the one that is furthest over its share.
func worst(loads []load, budget int64) *load {
	var idle, greediest *load
	var total, most int64
	for i, l := range loads {
		switch total += l.used; {
		case l.allowed == nil:
			idle = &loads[i]
		case l.allowed.limit > 0 && l.used > l.allowed.limit:
			return &loads[i]
		case l.used-l.allowed.share > most:
			greediest, most = &loads[i], l.used-l.allowed.share
		}
	}
	switch {
	case budget == 0 || total <= budget:
		return nil
	case idle != nil:
		return idle
	}
	return greediest
}

func (p *Pool) relieve(l load) {
	if l.allowed == nil {
		p.endIdle(func(proc *process) bool { return proc == l.proc })
		return
	}
	p.mu.Lock()
	running := p.busy[l.proc] == l.allowed
	if running {
		l.allowed.excess = l.explain(p.config.Memory)
	}
	p.mu.Unlock()
	if running {
		l.proc.kill()
	}
}

func (l load) explain(budget int64) *Crash {
	size := func(n int64) string { return humanize.IBytes(uint64(n)) }
	took := "the task was killed for taking " + size(l.used) + " of memory"
	if l.allowed.limit > 0 {
		return &Crash{Ending: wire.Failed, InTask: true, Failure: wire.Failure{
			Message: fmt.Sprintf("%s, over its limit of %s", took, size(l.allowed.limit)),
			Remedy:  "Raise the limit with --set task-memory=SIZE, or have the task hold less.",
		}}
	}
	// This depends on what else was running, so it is no ground for blaming a record.
	return &Crash{Ending: wire.Failed, Failure: wire.Failure{
		Message: fmt.Sprintf("%s, over its share of %s, when the node's %s were used up", took, size(l.allowed.share), size(budget)),
		Remedy:  "Reserve what it needs with --set task-memory=SIZE, so that fewer tasks run at once, or give the node more --memory.",
	}}
}
