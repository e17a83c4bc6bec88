package command

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/interp"
	"mvdan.cc/sh/v3/syntax"
)

// readCall is a call of read that splits a line. The shell's own would turn each byte that is not UTF-8 into U+FFFD.
type readCall struct {
	raw, array bool
	whole      bool // the line is not split, as for REPLY
	names      []string
}

// parseRead takes the options -r and -a, and leaves a call with any other to the shell.
func parseRead(args []string) (c readCall, ok bool) {
	for ; len(args) > 0 && strings.HasPrefix(args[0], "-") && strings.Trim(args[0][1:], "ra") == ""; args = args[1:] {
		c.raw, c.array = c.raw || strings.Contains(args[0], "r"), c.array || strings.Contains(args[0], "a")
	}
	if c.names = args; len(args) == 0 && !c.array {
		c.names, c.whole = []string{"REPLY"}, true
	}
	return c, len(c.names) > 0 && !slices.ContainsFunc(args, func(name string) bool { return !syntax.ValidName(name) })
}

// run reads a line, and gives the command that assigns its fields.
func (c readCall) run(ctx context.Context, p *peeker) ([]string, error) {
	hc := interp.HandlerCtx(ctx)
	line, err := c.line(ctx, hc.Stdin, p)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, fmt.Errorf("read: %w", err)
	}
	ended, count := err == nil, len(c.names)
	if c.array {
		count = -1
	}
	config := &expand.Config{Env: expand.ListEnviron()}
	if c.whole {
		config.Env = expand.ListEnviron("IFS=")
	} else if ifs := hc.Env.Get("IFS"); ifs.IsSet() {
		config.Env = expand.ListEnviron("IFS=" + widen(ifs.String()))
	}
	fields := expand.ReadFields(config, widen(line), count, c.raw)
	for i, field := range fields {
		if fields[i], err = syntax.Quote(narrow(field), syntax.LangBash); err != nil {
			return nil, fmt.Errorf("read: %w", err)
		}
	}
	if c.array {
		fields = []string{"(" + strings.Join(fields, " ") + ")"}
	}
	command := []string{"eval"}
	for i, field := range fields {
		command = append(command, c.names[i]+"="+field+";")
	}
	if !ended {
		command = append(command, "false")
	}
	return command, nil
}

// line reads no further than its end, which leaves the rest to the next command. As Bash does, it drops NULs.
func (c readCall) line(ctx context.Context, in io.Reader, p *peeker) (string, error) {
	if in == nil {
		return "", io.EOF
	}
	var line []byte
	for buffer, escaped := make([]byte, peekSize), false; ctx.Err() == nil; {
		seen := buffer[:p.peek(in, buffer)]
		size := bytes.IndexByte(seen, '\n') + 1
		n, err := io.ReadAtLeast(in, buffer[:cmp.Or(size, len(seen), 1)], 1)
		if err != nil {
			return string(line), err
		}
		line = slices.Grow(line, n)
		for _, b := range buffer[:n] {
			switch {
			case b == '\n' && escaped:
				line, escaped = line[:len(line)-1], false
			case b == '\n':
				return string(line), nil
			case b != 0:
				line, escaped = append(line, b), b == '\\' && !c.raw && !escaped
			}
		}
	}
	return "", ctx.Err()
}

// widen makes a character of each byte, and narrow undoes that.
func widen(text string) string {
	runes := make([]rune, len(text))
	for i := range runes {
		runes[i] = rune(text[i])
	}
	return string(runes)
}

func narrow(text string) string {
	bytes := make([]byte, 0, len(text))
	for _, r := range text {
		bytes = append(bytes, byte(r))
	}
	return string(bytes)
}
