package main

import (
	"bytes"
	"context"
	"io"
	"os"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"

	"mrnode/node/words"
)

// taskOutput passes on what a task printed: to a terminal as text, and to anything else exactly.
type taskOutput struct {
	w       io.Writer
	escape  bool
	partial []byte // the start of a character whose end is yet to come
	midLine bool
}

// newTaskOutput gives one whose writes return when ctx ends, even if a reader such as a pager has stopped reading.
func newTaskOutput(ctx context.Context, file *os.File) *taskOutput {
	return &taskOutput{w: interruptible{ctx, file}, escape: term.IsTerminal(int(file.Fd()))}
}

func (o *taskOutput) Write(p []byte) (n int, err error) {
	if n = len(p); n == 0 {
		return 0, nil
	}
	o.midLine = p[n-1] != '\n'
	if o.escape {
		text := append(o.partial, p...) //nolint:gocritic // partial is set anew below
		whole := len(text)
		for i := max(whole-utf8.UTFMax+1, 0); i < whole; i++ {
			if !utf8.FullRune(text[i:]) {
				whole = i
			}
		}
		p, o.partial = printableLines(text[:whole]), bytes.Clone(text[whole:])
	}
	_, err = o.w.Write(p)
	return n, err
}

// finish ends an unfinished line on a terminal, so that what follows starts its own.
func (o *taskOutput) finish() {
	if o.escape {
		o.finishLine()
	}
}

// finishLine is finish for a stream that mrnode's own words go to as well.
func (o *taskOutput) finishLine() {
	if o.midLine {
		_, _ = o.Write([]byte("\n")) // whoever has stopped reading misses nothing
	}
}

// printableLines is [words.Printable], but for newlines and tabs.
func printableLines(text []byte) []byte {
	var out strings.Builder
	for {
		i := bytes.IndexAny(text, "\n\t")
		if i < 0 {
			return []byte(out.String() + words.Printable(string(text)))
		}
		out.WriteString(words.Printable(string(text[:i])))
		out.WriteByte(text[i])
		text = text[i+1:]
	}
}

type interruptible struct {
	ctx context.Context
	w   io.Writer
}

func (i interruptible) Write(p []byte) (int, error) {
	if err := context.Cause(i.ctx); err != nil {
		return 0, err
	}
	p = bytes.Clone(p) // the write may outlast this call
	err := untilDone(i.ctx, func() error {
		_, err := i.w.Write(p)
		return err
	})
	if err != nil {
		return 0, err
	}
	return len(p), nil
}

// toStdout runs write on standard output, and returns when ctx ends even if a reader such as a pager has stopped reading.
func toStdout(ctx context.Context, write func(io.Writer) error) error {
	return untilDone(ctx, func() error { return write(os.Stdout) })
}

// untilDone runs work that cannot be cut short, and leaves it behind if ctx ends first.
func untilDone(ctx context.Context, work func() error) error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
