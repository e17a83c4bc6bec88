package sim

import (
	"slices"
	"time"

	"mrnode/mr/wire"
	"mrnode/node/orders"
)

// storedOutput is a map's output on a disk. Damage shows only when it is read.
type storedOutput struct {
	wire.MapOutput
	corrupt bool
}

func (d *disk) held() []wire.MapOutput {
	held := make([]wire.MapOutput, len(d.outputs))
	for i, stored := range d.outputs {
		held[i] = stored.MapOutput
	}
	return held
}

// read reports whether the output is there and intact. One that is damaged is dropped.
func (d *disk) read(output wire.MapOutput) bool {
	d.outputs = slices.DeleteFunc(d.outputs, func(o storedOutput) bool { return o == storedOutput{output, true} })
	return slices.Contains(d.outputs, storedOutput{MapOutput: output})
}

// keep stores a map's output, unless the disk is full or the job has been swept.
func (p *process) keep(output wire.MapOutput) wire.Ending {
	if p.disk.full || !p.view.Retention.KeepsWork(output.Job) {
		return wire.Faulted
	}
	if !p.disk.read(output) {
		p.disk.outputs = append(p.disk.outputs, storedOutput{MapOutput: output})
	}
	return wire.Succeeded
}

// pull is what a process knows and has fetched of one job's map output.
type pull struct {
	sources  map[int]wire.MapSource
	prefetch []int
	fetched  map[segment]bool
}

type segment struct {
	output    wire.MapOutput
	partition int
}

func (p *process) learn(news orders.JobNews) {
	if p.pulls[news.ID] == nil {
		p.pulls[news.ID] = &pull{sources: map[int]wire.MapSource{}, fetched: map[segment]bool{}}
	}
	known := p.pulls[news.ID]
	if news.Prefetch != nil {
		known.prefetch = news.Prefetch.Partitions
	}
	for _, source := range news.Sources {
		known.sources[source.Output.Map] = source
		if source.Output.Digest != 0 && len(known.prefetch) > 0 {
			p.after(p.w.upTo(time.Second), func() { p.prefetch(source.Output) })
		}
	}
}

// source gives the source of an output, if that is still the version that the process knows of.
func (p *process) source(output wire.MapOutput) (wire.MapSource, bool) {
	known := p.pulls[output.Job]
	if known == nil {
		return wire.MapSource{}, false
	}
	return known.sources[output.Map], known.sources[output.Map].Output == output
}

func (p *process) prefetch(output wire.MapOutput) {
	source, current := p.source(output)
	if current && slices.ContainsFunc(p.pulls[output.Job].prefetch, func(partition int) bool { return !p.fetch(source, partition) }) {
		p.miss(source)
	}
}

func (p *process) fetch(source wire.MapSource, partition int) bool {
	fetched, s := p.pulls[source.Output.Job].fetched, segment{source.Output, partition}
	fetched[s] = fetched[s] || p.disk.read(source.Output) || p.canGet(source)
	return fetched[s]
}

func (p *process) canGet(source wire.MapSource) bool {
	return slices.ContainsFunc(source.Holders, func(id wire.NodeID) bool {
		holder := p.w.boxOf(id)
		return holder != nil && p.w.connects(p.box, holder) && holder.disk.read(source.Output)
	})
}

func (p *process) miss(source wire.MapSource) {
	holders := source.Holders
	if len(holders) == 0 {
		holders = []wire.NodeID{""}
	}
	for _, holder := range holders {
		p.w.note("%s misses %v from %q", p, source.Output, holder)
		p.w.ledger.misses[mapOf{source.Output.Job, source.Output.Map}]++
		p.core.Missed(wire.FetchFailure{Output: source.Output, Holder: holder, Cause: "no luck"})
	}
	p.doubts = true
	p.report()
}

// gather fetches a reduce's input and then calls ready. What it can't get it tries once more, and then reports.
func (p *process) gather(t *task, ready func()) {
	if lacking, stale := p.fetchAll(t); len(lacking) == 0 && !stale {
		ready()
		return
	}
	t.later(p.w.upTo(2*time.Second), func() {
		lacking, stale := p.fetchAll(t)
		if len(lacking) == 0 && !stale {
			ready()
			return
		}
		for _, source := range lacking {
			p.miss(source)
		}
		p.w.reach(starvedReduce)
		t.end(wire.Outcome{Ending: wire.Starved})
	})
}

func (p *process) fetchAll(t *task) (lacking []wire.MapSource, stale bool) {
	for index, digest := range t.digests {
		switch source, current := p.source(wire.MapOutput{Job: t.Job, Map: index, Digest: digest}); {
		case digest == 0:
		case !current:
			stale = true
		case !p.fetch(source, t.Task.Index):
			lacking = append(lacking, source)
		}
	}
	return lacking, stale
}

func (p *process) copyOutput(source wire.MapSource) {
	orderedOn := p.stream
	p.after(p.w.upTo(500*time.Millisecond), func() {
		ok := (p.disk.read(source.Output) || p.canGet(source)) && p.keep(source.Output) == wire.Succeeded
		if ok {
			p.w.reach(copiedOutput)
		}
		if p.stream == orderedOn {
			p.core.Copied(orders.Copied{Output: source.Output, OK: ok})
			p.report()
		}
	})
}
