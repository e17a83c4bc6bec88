package shell

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"mrnode/mr/internal/command"
	"mrnode/mr/internal/engine"
	"mrnode/mr/internal/run"
	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
)

// Kind is the [wire.Script.Kind] of a [Spec].
const Kind = "shell"

const specVersion = 1

// Spec is a job as the flags of "mrnode run" describe it. An empty field is a flag that was not given.
type Spec struct {
	Version int `msgpack:"version"`

	Map     string `msgpack:"map"`
	Combine string `msgpack:"combine"`
	Reduce  string `msgpack:"reduce"`

	Delimiter  string `msgpack:"delimiter"`
	GroupBy    string `msgpack:"group_by"`
	SortBy     string `msgpack:"sort_by"`
	Value      string `msgpack:"value"`
	Stable     bool   `msgpack:"stable"`
	TotalOrder bool   `msgpack:"total_order"`

	PerFile      bool     `msgpack:"per_file"`
	Raw          bool     `msgpack:"raw"`
	LinesPerTask int      `msgpack:"lines_per_task"`
	KeepCR       bool     `msgpack:"keep_cr"`
	Env          []string `msgpack:"env"`
}

// Script encodes the job, or says what is wrong with it.
func (s Spec) Script() (*wire.Script, error) {
	if _, err := s.job(); err != nil {
		return nil, err
	}
	s.Version = specVersion
	return &wire.Script{Kind: Kind, Body: wire.Marshal(s)}, nil
}

// Open gives the engine for the body of a script. It is for a process that runs nothing else.
func Open(body []byte) (taskwire.Engine, error) {
	s, err := wire.Unmarshal[Spec](body)
	if err != nil {
		return nil, err
	}
	if s.Version != specVersion {
		return nil, wire.Errorf(wire.Invalid, "the shell job is of version %d, and this node knows version %d", s.Version, specVersion).
			Fix("Use the same release of mrnode to submit a job as to run the nodes.")
	}
	job, err := s.job()
	if err != nil {
		return nil, err
	}
	job.PerFile = job.PerFile || asksForFile(s.Map)
	return job.Engine().RunAlone, nil
}

func (s Spec) job() (*Job, error) {
	if err := cmp.Or(s.checkCommands(), s.checkOptions()); err != nil {
		return nil, err
	}
	j := &Job{
		Input:   engine.Input{Division: taskwire.Division{WholeFiles: s.PerFile || s.Raw, Lines: s.LinesPerTask}},
		PerFile: s.PerFile, Raw: s.Raw, MapOnly: s.Reduce == "", Env: s.environment,
		Map:     Step{Command: command.Command{Line: s.Map}},
		Combine: Step{Command: command.Command{Line: s.Combine}},
	}
	if s.KeepCR {
		j.Open = openKeepingCR(s.LinesPerTask > 0)
	}
	return j, s.shuffle(j)
}

// shuffle fills in how lines are grouped, ordered and reduced.
func (s Spec) shuffle(j *Job) error {
	d, delimiterErr := parseDelimiter(cmp.Or(s.Delimiter, "tab"))
	groupBy, groupErr := parseFields("--group-by", cmp.Or(s.GroupBy, "1"))
	if err := cmp.Or(delimiterErr, groupErr); err != nil {
		return err
	}
	var sortBy []field
	if s.SortBy != "" {
		var err error
		if sortBy, err = parseFields("--sort-by", s.SortBy); err != nil {
			return err
		}
	}
	var l layout = newFieldLayout(d, groupBy, sortBy)
	if d == "\t" && slices.Equal(groupBy, []field{{from: 1, to: 1}}) && sortBy == nil {
		l = &tabLayout{}
	}
	j.Shuffle = engine.Shuffle{
		TotalOrder: s.TotalOrder, GroupPrefix: l.group,
		DescribeKey: func(key string) string { return fmt.Sprintf("%.200q", l.groupText(key)) },
	}
	j.Map.Cut = func(line string) (string, string, error) { return l.key(line), "", nil }
	j.Line = func(dst []byte, key, _ string) []byte { return l.appendLine(dst, key) }
	if s.Stable {
		j.Shuffle.Width = run.Variable
		j.Map.Cut = func(line string) (string, string, error) { return l.terms(l.key(line)), line, nil }
		j.Line = func(dst []byte, _, line string) []byte { return append(dst, line...) }
	}
	j.Combine.Cut = j.Map.Cut
	switch {
	case s.Reduce == builtinUniq:
		useUniq(j, l)
	case isBuiltin(s.Reduce):
		value, err := s.valueField(groupBy)
		useAggregate(j, s.Reduce, l, d, value)
		return err
	default:
		j.Reduce.Command.Line = s.Reduce
	}
	return nil
}

// valueField is by default the first that is not part of the key.
func (s Spec) valueField(groupBy []field) (field, error) {
	if s.Value != "" {
		fields, err := parseFields("--value", s.Value)
		if err != nil || len(fields) > 1 || fields[0] != (field{from: fields[0].from, to: fields[0].from}) {
			return field{}, wire.Errorf(wire.Invalid, "--value cannot be %.100q", s.Value).Fix("Give the number of one field.")
		}
		return fields[0], nil
	}
	for n := 1; ; n++ {
		i := slices.IndexFunc(groupBy, func(f field) bool { return f.from <= n && (n <= f.to || f.to == 0) })
		switch {
		case i < 0 || s.Reduce == builtinCount:
			return field{from: n, to: n}, nil
		case groupBy[i].to == 0:
			return field{}, wire.Errorf(wire.Invalid, "--group-by %s leaves no field for %s", s.GroupBy, s.Reduce).Fix("Name it with --value.")
		}
	}
}

func isBuiltin(line string) bool { return strings.HasPrefix(line, builtinMark) }

func (s Spec) checkCommands() error {
	switch {
	case s.Map == "" && s.Reduce == "":
		return wire.Errorf(wire.Invalid, "the job has no command").Fix("Give --map, --reduce or both.")
	case isBuiltin(s.Map) || isBuiltin(s.Combine):
		return wire.Errorf(wire.Invalid, "only --reduce takes a built-in reducer").Fix("Those combine by themselves.")
	case isBuiltin(s.Reduce) && !slices.Contains(builtins, s.Reduce):
		return wire.Errorf(wire.Invalid, "there is no built-in reducer %.100q", s.Reduce).Fix("Give one of %s, and nothing after it.", strings.Join(builtins, ", "))
	case s.Reduce != "uniq" && slices.Contains(builtins, builtinMark+s.Reduce):
		return wire.Errorf(wire.Invalid, "--reduce %s would run a program of that name", s.Reduce).
			Fix(`Write %s%s for the built-in reducer, or "command %[2]s" for the program.`, builtinMark, s.Reduce)
	}
	for _, c := range []struct{ flag, line string }{{"--map", s.Map}, {"--combine", s.Combine}, {"--reduce", s.Reduce}} {
		if c.line == "" || isBuiltin(c.line) {
			continue
		}
		if err := command.Check(c.line); errors.Is(err, command.ErrOnlyInBash) {
			return wire.Errorf(wire.Invalid, "%s cannot run: %v", c.flag, err).Fix("Run the line with bash -c, or send a script with --file.")
		} else if err != nil {
			return wire.Errorf(wire.Invalid, "%s is not a shell line: %v", c.flag, err).Fix("It has the syntax of Bash, and reached mrnode as: %.300s", c.line)
		}
	}
	return nil
}

// checkOptions refuses those that would have no effect.
func (s Spec) checkOptions() error {
	builtin := isBuiltin(s.Reduce)
	for _, option := range []struct {
		flag          string
		given, usable bool
	}{
		{"--combine", s.Combine != "", !builtin},
		{"--delimiter", s.Delimiter != "", true},
		{"--group-by", s.GroupBy != "", true},
		{"--total-order", s.TotalOrder, true},
		{"--sort-by", s.SortBy != "", !builtin || s.Reduce == builtinUniq},
		{"--stable", s.Stable, !builtin},
		{"--value", s.Value != "", builtin && s.Reduce != builtinCount && s.Reduce != builtinUniq},
	} {
		switch {
		case option.given && s.Reduce == "":
			return wire.Errorf(wire.Invalid, "%s needs --reduce", option.flag).Fix("Without one, lines are not sorted. --reduce cat sorts them and does no more.")
		case option.given && !option.usable:
			return wire.Errorf(wire.Invalid, "%s does not go with --reduce %.100s", option.flag, s.Reduce).
				Fix("--combine, --sort-by and --stable are for a reducer that is a command, and --value is for @sum, @min and @max.")
		}
	}
	switch {
	case s.LinesPerTask < 0:
		return wire.Errorf(wire.Invalid, "--lines-per-task cannot be %d", s.LinesPerTask).Fix("Give at least 1.")
	case s.LinesPerTask > 0 && s.PerFile:
		return wire.Errorf(wire.Invalid, "--lines-per-task and --per-file divide the input in different ways").Fix("Give one of them.")
	case s.Raw && s.Map == "":
		return wire.Errorf(wire.Invalid, "--raw needs --map").Fix("Give a command that makes lines of a file's bytes.")
	case s.Raw && (s.LinesPerTask > 0 || s.KeepCR || s.TotalOrder):
		return wire.Errorf(wire.Invalid, "--raw does not go with --lines-per-task, --keep-cr or --total-order").
			Fix("Those read the input as lines. For a sorted output, give --reducers 1.")
	}
	for _, variable := range s.Env {
		if name, _, ok := strings.Cut(variable, "="); !ok || !syntax.ValidName(name) {
			return wire.Errorf(wire.Invalid, "--env cannot be %.100q", variable).Fix("Give a name and a value, such as TZ=UTC.")
		}
	}
	return nil
}
