package shell

import (
	"errors"
	"io"

	"mrnode/mr/internal/command"
	"mrnode/mr/internal/engine"
	"mrnode/mr/internal/lines"
	"mrnode/mr/internal/run"
)

// runRawMappers runs the map command on the bytes of each file.
func (j *Job) runRawMappers(a *engine.Attempt, in *engine.Feed, f filter) error {
	block := make([]byte, feedSize)
	for source, ok := in.Next(); ok; source, ok = in.Next() {
		piece := source.Piece
		if !a.Skipping() {
			in.Take(0, 1)
		} else if !in.Admit(0, func() string { return piece.Name }) {
			continue
		}
		f.piece = &piece
		if err := j.runFilter(a, f, func(p *command.Process) error { return feedBytes(in, source, block, p) }); err != nil {
			return err
		}
	}
	return nil
}

func feedBytes(in *engine.Feed, source engine.Source, block []byte, p *command.Process) error {
	file := lines.Stored(source.File, source.Piece, 0)
	for offset := int64(0); ; {
		n, err := file.Read(block)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return &engine.Blame{Err: err, At: source.Piece.Name}
		}
		if err := p.Write(run.View(block[:n])); err != nil {
			return err
		}
		offset += int64(n)
		in.Take(offset, 0)
	}
}
