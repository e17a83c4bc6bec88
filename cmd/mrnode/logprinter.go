package main

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"slices"

	"mrnode/mr/client"
	"mrnode/mr/wire"
	"mrnode/mr/wire/rpc"
	"mrnode/node/words"
)

// longestHeldLine bounds the unfinished line that is held back, so that no other attempt's output lands in the middle of it.
const longestHeldLine = 1 << 20

// logPrinter prints attempts' logs, each time from where it left off.
type logPrinter struct {
	client     *client.Client
	streams    []rpc.Stream
	outputs    map[rpc.Stream]*taskOutput
	attributed bool // each line says whose it is

	cursors map[logKey]*logCursor
	away    []string // the nodes that the user has been told of
	printed bool
}

// logKey names a stream. The remnant of one has offsets of its own.
type logKey struct {
	attempt wire.AttemptID
	stream  rpc.Stream
	remnant bool
}

type logCursor struct {
	offset int64
	held   []byte
}

func newLogPrinter(ctx context.Context, c *client.Client, f *logsFlags) *logPrinter {
	p := &logPrinter{client: c, streams: f.streams(), attributed: f.isMany(), cursors: map[logKey]*logCursor{}}
	p.outputs = map[rpc.Stream]*taskOutput{rpc.Stdout: newTaskOutput(ctx, os.Stdout), rpc.Stderr: newTaskOutput(ctx, os.Stderr)}
	if f.stderr {
		p.outputs[rpc.Stderr] = p.outputs[rpc.Stdout]
	}
	return p
}

func (p *logPrinter) tellAway(nodes []string) {
	sayAway(slices.DeleteFunc(slices.Clone(nodes), func(name string) bool { return slices.Contains(p.away, name) }))
	p.away = nodes
}

// print prints what is new of a log. last means that it will not be asked to again.
func (p *logPrinter) print(ctx context.Context, log client.Log, last bool) error {
	for _, stream := range p.streams {
		key := logKey{log.Attempt.ID, stream, log.Remnant}
		if p.cursors[key] == nil {
			p.cursors[key] = new(logCursor)
			if log.Remnant && log.Size(stream) > 0 {
				p.say("only the last lines are left of the %s of %s", stream, logLabel(log))
			}
		}
		cursor := p.cursors[key]
		if err := p.catchUp(ctx, log, stream, cursor, last); err != nil {
			return err
		}
		if last || log.State != client.LogRunning {
			if err := p.release(log, stream, cursor); err != nil {
				return err
			}
		}
	}
	return nil
}

// catchUp stops at the size that was listed, or it might never be done with an attempt that prints without pause.
func (p *logPrinter) catchUp(ctx context.Context, log client.Log, stream rpc.Stream, cursor *logCursor, last bool) error {
	for cursor.offset < log.Size(stream) {
		excerpt, err := p.client.ReadLog(ctx, log, stream, cursor.offset)
		switch {
		case err != nil && last:
			return err
		case err != nil || len(excerpt.Data) == 0: // the next listing tells whether its node has gone
			return nil
		case excerpt.Omitted > 0:
			if err := p.release(log, stream, cursor); err != nil {
				return err
			}
			p.outputs[stream].finish()
			p.say("%s of the %s of %s are not kept", words.Plural(int(excerpt.Omitted), "byte"), stream, logLabel(log))
		}
		cursor.offset += excerpt.Omitted + int64(len(excerpt.Data))
		if err := p.write(log, stream, cursor, excerpt.Data); err != nil {
			return err
		}
	}
	return nil
}

func (p *logPrinter) write(log client.Log, stream rpc.Stream, cursor *logCursor, data []byte) error {
	p.printed = true
	if p.attributed {
		text, prefix := slices.Concat(cursor.held, data), words.Printable(logLabel(log))+": "
		if len(text)-bytes.LastIndexByte(text, '\n') > longestHeldLine {
			text = append(text, '\n')
		}
		whole := bytes.LastIndexByte(text, '\n') + 1
		data, cursor.held = nil, bytes.Clone(text[whole:])
		for line := range bytes.Lines(text[:whole]) {
			data = append(append(data, prefix...), line...)
		}
	}
	_, err := p.outputs[stream].Write(data)
	return err
}

// release prints a line that was held back, whose end will not come.
func (p *logPrinter) release(log client.Log, stream rpc.Stream, cursor *logCursor) error {
	if len(cursor.held) == 0 {
		return nil
	}
	return p.write(log, stream, cursor, []byte("\n"))
}

// say begins a line of its own, even if a task's standard error has stopped in the middle of one.
func (p *logPrinter) say(format string, args ...any) {
	if stderr := p.outputs[rpc.Stderr]; stderr != p.outputs[rpc.Stdout] {
		stderr.finishLine()
	}
	say(format, args...)
}

func (p *logPrinter) finish() {
	for _, stream := range p.streams {
		p.outputs[stream].finish()
	}
}

func logLabel(log client.Log) string {
	return fmt.Sprintf("%s %s %s", log.Task, log.Attempt.ID, log.Node)
}
