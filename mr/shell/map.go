package shell

import (
	"errors"
	"strings"

	"mrnode/mr/internal/command"
	"mrnode/mr/internal/engine"
	"mrnode/mr/internal/lines"
	"mrnode/mr/internal/sorter"
	"mrnode/mr/wire"
)

func (j *Job) mapToPairs(a *engine.Attempt, in *engine.Feed, out *sorter.Sorter) error {
	mapTo := func(out *sorter.Sorter) error {
		if j.Map.Command.IsZero() {
			return j.passOn(a, in, func(line string) error { return j.emit(&j.Map, out, line) })
		}
		return j.runMappers(a, in, j.toPairs(&j.Map, out))
	}
	if j.Combine.Command.IsZero() || a.Rehearsal() {
		return mapTo(out)
	}
	// The combiner's lines are sorted again, so it may write them in any order.
	return a.Presort(mapTo, func(groups *engine.Group) error {
		if !groups.Next() {
			return nil
		}
		f := filter{role: combiner, command: j.Combine.Command, output: j.toPairs(&j.Combine, out)}
		return j.runFilter(a, f, func(p *command.Process) error { return j.feedGroups(groups, p) })
	})
}

func (j *Job) mapToPart(a *engine.Attempt, in *engine.Feed, out *engine.Output) error {
	if out.Lazy = j.LazyOutput; !j.Map.Command.IsZero() {
		return j.runMappers(a, in, toPart(a, &j.Map, out))
	}
	return j.passOn(a, in, func(line string) error {
		writeLine(&j.Map, out, line)
		return nil
	})
}

func (j *Job) open(source engine.Source) Records {
	if j.Open != nil {
		return j.Open(source)
	}
	options := source.Options()
	options.Aligned = j.Input.Division.Lines > 0
	return lines.Open(source.File, source.Piece, options)
}

// passOn is the mapper of a job that has no command for that.
func (j *Job) passOn(a *engine.Attempt, in *engine.Feed, emit func(line string) error) error {
	take := emit
	if a.Skipping() {
		take = func(line string) error {
			return a.Try(func() error { return emit(line) }, func() string { return line })
		}
	}
	for source, ok := in.Next(); ok; source, ok = in.Next() {
		err := in.Read(source, func(source engine.Source) (engine.Reader, func() error) {
			r := j.open(source)
			return r, func() error { return eachRecord(a, in, r, take) }
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// eachRecord gives take the records that are to be mapped.
func eachRecord(a *engine.Attempt, in *engine.Feed, r Records, take func(line string) error) error {
	var line string
	text := func() string { return line }
	for ok, skipping := false, a.Skipping(); a.EmitErr() == nil && !a.TrialOver(); {
		line, ok = r.Next()
		switch {
		case !ok && skipping && in.Resume(r):
			continue
		case !ok:
			return nil
		case !skipping:
			in.Take(r.Start(), 1)
		case !in.Admit(r.Start(), text):
			continue
		}
		if err := take(line); err != nil {
			return err
		}
	}
	return a.EmitErr()
}

// runMappers runs the map command once, or once for each file.
func (j *Job) runMappers(a *engine.Attempt, in *engine.Feed, output func(lines string) error) error {
	mapping := filter{role: mapper, command: j.Map.Command, output: output, unread: j.holdProgress(a)}
	defer a.Backlog(0)
	if j.Raw {
		return j.runRawMappers(a, in, mapping)
	}
	source, more := in.Next()
	for sampling := source.Sampling; ; {
		f := mapping
		if piece := source.Piece; more && (j.PerFile || len(a.Task.Pieces) == 1) {
			f.piece = &piece
		}
		// The windows that sample one file share a command.
		shares := func() bool { return !j.PerFile || sampling && source.Piece.Name == f.piece.Name }
		unfed := false // whether source is the next command's
		err := j.runFilter(a, f, func(p *command.Process) error {
			for more && !unfed {
				if err := j.feedSource(a, in, source, p); err != nil {
					return err
				}
				source, more = in.Next()
				unfed = more && !shares()
			}
			return nil
		})
		// A sample leaves a line that the command fails on to its map, whose failure the job may tolerate.
		if blame, ok := errors.AsType[*engine.Blame](err); err != nil && (!ok || !blame.Bisect || !sampling) {
			return err
		}
		if more && !unfed && j.PerFile {
			source, more = in.Next()
		}
		if !more || !j.PerFile {
			return nil
		}
	}
}

// holdProgress keeps a map's progress to what its command has taken from the pipe, and short of 100% while that runs.
func (j *Job) holdProgress(a *engine.Attempt) (unread func(bytes int)) {
	var total int64
	expansion := int64(1)
	for _, piece := range a.Task.Pieces {
		if total += piece.Length; !j.Raw && wire.CompressionOf(piece.Name) != "" {
			expansion = wire.Expansion
		}
	}
	unread = func(bytes int) { a.Backlog(max(int64(bytes)/expansion, (total+99)/100)) }
	unread(0)
	return unread
}

// feedSource writes the lines of a source to a mapper.
func (j *Job) feedSource(a *engine.Attempt, in *engine.Feed, source engine.Source, p *command.Process) (err error) {
	r := j.open(source)
	defer r.Close()
	if plain, ok := r.(*lines.Reader); ok && !a.Skipping() {
		err = feedBlocks(in, plain, p)
	} else {
		err = eachRecord(a, in, r, p.WriteLine)
	}
	if r.Err() != nil {
		return in.Unreadable(r)
	}
	return err
}

// feedBlocks takes one line the usual way, which fills the reader, and then all the whole lines that it holds.
func feedBlocks(in *engine.Feed, r *lines.Reader, p *command.Process) error {
	r.Recycle()
	for line, ok := r.Next(); ok; line, ok = r.Next() {
		block := r.Block()
		in.Take(r.Start(), 1+int64(strings.Count(block, "\n")))
		if err := p.WriteLine(line); err != nil {
			return err
		}
		if err := p.Write(block); err != nil {
			return err
		}
	}
	return nil
}
