package shell

import (
	"bytes"
	"iter"
	"strconv"
	"strings"

	"mrnode/mr/internal/run"
	"mrnode/mr/wire"
)

// builtinMark begins the name of a built-in reducer, and that of no command.
const builtinMark = "@"

const (
	builtinSum   = "@sum"
	builtinCount = "@count"
	builtinMin   = "@min"
	builtinMax   = "@max"
	builtinUniq  = "@uniq"
)

var builtins = []string{builtinSum, builtinCount, builtinMin, builtinMax, builtinUniq}

// useUniq has a job write each distinct line once.
func useUniq(j *Job, l layout) {
	j.Shuffle.GroupPrefix = nil // each distinct line is a group
	j.Reduce.Tally = func(int64) string { return "" }
	j.Output = func(dst []byte, key, _ string) []byte { return l.appendLine(dst, key) }
}

// useAggregate has a job write each key with one value, which is made of those of a field.
func useAggregate(j *Job, name string, l layout, d delimiter, value field) {
	j.Shuffle.GroupPrefix = nil // the key is all that is left of a line
	j.Output = func(dst []byte, key, value string) []byte {
		return append(append(append(dst, l.groupText(key)...), d.joiner()...), value...)
	}
	if name == builtinCount {
		j.Map.Cut = func(line string) (string, string, error) { return l.group(l.key(line)), "", nil }
		j.Reduce.Tally = func(count int64) string { return strconv.FormatInt(count, 10) }
		return
	}
	j.Shuffle.Width = run.Variable
	j.Map.Cut = func(line string) (string, string, error) {
		text := d.text(line, value)
		if _, ok := parseNumber(text); !ok {
			if trimBlanks(strings.ReplaceAll(line, d.joiner(), "")) == "" {
				return "", "", errNoPair
			}
			return "", "", wire.Errorf(wire.Invalid, "%s needs a number in field %d, and the line %.200q has %.40q there", name, value.from, line, text).
				Fix("Leave such lines out in the mapper, choose the field with --value and --delimiter, or allow some with --set skip-records=N.")
		}
		return l.group(l.key(line)), text, nil
	}
	switch name {
	case builtinSum:
		j.Reduce.Fold = foldSum
	case builtinMin:
		j.Reduce.Fold = foldExtreme(-1)
	case builtinMax:
		j.Reduce.Fold = foldExtreme(+1)
	}
	j.Combine.Fold = j.Reduce.Fold
}

func foldSum(_ string, values iter.Seq[string], emit func(string)) error {
	var total sum
	for value := range values {
		n, _, _ := scanNumber(value)
		total.add(n)
	}
	emit(total.String())
	return nil
}

// foldExtreme keeps the first value that compares so with all others, as it was written.
func foldExtreme(sign int) func(string, iter.Seq[string], func(string)) error {
	var best, next []byte
	return func(_ string, values iter.Seq[string], emit func(string)) error {
		var chosen string
		for value := range values {
			n, _, _ := scanNumber(value)
			if next = n.appendOrdered(next[:0]); chosen == "" || bytes.Compare(next, best) == sign {
				chosen, best, next = value, next, best
			}
		}
		emit(strings.Trim(chosen, " \t\r"))
		return nil
	}
}
