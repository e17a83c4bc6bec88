package runner

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"

	"mrnode/mr/files"
	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
	"mrnode/node/location"
	"mrnode/node/taskproc"
)

// inlineBudget bounds the bytes of tiny parts that ride in the log, for a stage's maps and again for its reduces.
// Such a part is durable with its outcome, and so costs its task no file, chunk or sync of its own.
const inlineBudget = 2 << 20

// parts are the files of the output that one run of a task writes: its part, which it knows by no name, and its extras.
type parts struct {
	ctx     context.Context
	attempt *attempt
	output  location.Output
	suffix  string
	writers map[string]location.PartWriter // by the task's name for them
}

func (t *attempt) newParts(ctx context.Context, output location.Output, d *detail) *parts {
	return &parts{ctx: ctx, attempt: t, output: output, suffix: d.Suffix}
}

// part begins the description of what the task knows by name.
func (p *parts) part(name string) (wire.Part, error) {
	t := p.attempt
	part := wire.Part{Name: name, Attempt: t.Attempt.ID}
	if name == "" && (t.Attempt.Task.Kind == wire.ReduceTask || t.job.MapOnly()) {
		part.Name = wire.PartName(t.Attempt.Task.Index) + p.suffix
	} else if !part.IsExtra() {
		return part, blame(wire.Failed, fmt.Errorf("the program wrote %.200q, which is neither its part nor an extra", name))
	}
	if err := files.CheckPartName(part.Name); err != nil {
		return part, blame(wire.Hopeless, err)
	}
	return part, nil
}

// create is as [taskproc.Attempt.Create].
func (p *parts) create(name string) (*os.File, taskwire.Created, error) {
	t := p.attempt
	part, err := p.part(name)
	if err == nil && (p.writers[name] != nil || len(p.writers) > taskwire.MaxExtras) {
		err = tooManyExtras()
	}
	if err != nil {
		return nil, taskwire.Created{}, err
	}
	var writer location.PartWriter
	if part.IsExtra() && !t.job.Last() {
		writer, err = location.ChunkedPart(t)
	} else {
		// A map runs where its input is, whether or not that node may write the output.
		writer, err = p.output.Create(p.ctx, location.PartOrder{Name: part.Name, Attempt: part.Attempt, OrChunks: t.Attempt.Task.Kind == wire.MapTask})
	}
	if err != nil {
		return nil, taskwire.Created{}, ofLocation(err)
	}
	if p.writers == nil {
		p.writers = map[string]location.PartWriter{}
	}
	p.writers[name] = writer
	file, created := writer.File()
	created.Evict = t.evicts
	return file, created, nil
}

func tooManyExtras() error {
	return blame(wire.Hopeless, fmt.Errorf("the program wrote more than the %d extra files that a task may", taskwire.MaxExtras))
}

// commit makes what a task wrote durable, and puts that and its counters into the outcome.
func (p *parts) commit(report taskproc.Report) error {
	t := p.attempt
	if len(report.Parts) > taskwire.MaxExtras+1 {
		return tooManyExtras()
	}
	if len(p.writers) > 0 || t.Attempt.Task.Kind == wire.ReduceTask {
		t.settle()
	}
	defer t.meter.Hold()()
	var kept []wire.Part
	room := p.inlineRoom()
	for _, written := range report.Parts {
		if written.Name == "" && report.Result.NoPart {
			continue
		}
		part, err := p.part(written.Name)
		if err != nil {
			return err
		}
		part.Size, part.XXH3 = written.Size, files.Checksum(written.XXH3)
		// The last reduces stage even tiny parts. They are few, and so a fault of the output shows before the job is sealed.
		final := t.Attempt.Task.Kind == wire.ReduceTask && t.job.Last() && !part.IsExtra()
		if !final && p.writers[written.Name] == nil && part.Size <= room {
			part.Chunked, part.Blob = true, wire.Blob{Size: part.Size, Inline: written.Held}
			room -= part.Size
		} else if err := p.store(&part, written); err != nil {
			return err
		}
		kept = append(kept, part)
	}
	slices.SortStableFunc(kept, func(a, b wire.Part) int { return cmp.Compare(extraName(a), extraName(b)) })
	t.outcome.Parts, t.outcome.Counters = kept, report.Result.Counters
	return nil
}

// extraName orders a task's part first, and its extras by name.
func extraName(part wire.Part) string {
	if part.IsExtra() {
		return part.Name
	}
	return ""
}

func (p *parts) inlineRoom() int64 {
	plan := p.attempt.job.Plan
	if p.attempt.Attempt.Task.Kind == wire.MapTask {
		return inlineBudget / int64(plan.Maps)
	}
	return inlineBudget / int64(plan.Reducers)
}

func (p *parts) store(part *wire.Part, written taskwire.Written) error {
	if p.writers[written.Name] == nil {
		file, _, err := p.create(written.Name)
		if err != nil {
			return err
		}
		if _, err := file.Write(written.Held); err != nil {
			return ofWrite(err, p.attempt.job.Spec.Output)
		}
	}
	return ofLocation(p.writers[written.Name].Commit(p.ctx, part))
}

// abort gives up whatever was not committed.
func (p *parts) abort() {
	for _, writer := range p.writers {
		writer.Abort()
	}
}
