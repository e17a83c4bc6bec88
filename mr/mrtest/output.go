package mrtest

import (
	"maps"
	"path"
	"slices"
	"strings"

	"mrnode/mr/format"
	"mrnode/mr/internal/memhost"
	"mrnode/mr/wire"
)

// Output is what a job wrote. Its methods give lines as "mrnode cat" shows them, whatever the format and compression.
type Output struct {
	// Parts are the files of the results as they are stored, so they can be the [Setup.Files] of another job.
	Parts []File

	parts    [][]string
	extras   map[string][]string
	counters map[string]int64
}

func outputOf(o memhost.Outcome) (*Output, error) {
	out := &Output{extras: map[string][]string{}, counters: o.Counters}
	for i, content := range o.Parts {
		part := File{Name: wire.PartName(i) + o.Suffix, Content: content}
		lines, err := linesOf(part.Name, content)
		if err != nil {
			return nil, err
		}
		out.Parts, out.parts = append(out.Parts, part), append(out.parts, lines)
	}
	for _, name := range slices.Sorted(maps.Keys(o.Extras)) {
		lines, err := linesOf(name, o.Extras[name])
		if err != nil {
			return nil, err
		}
		dir := path.Dir(name)
		out.extras[dir] = append(out.extras[dir], lines...)
	}
	return out, nil
}

func linesOf(name, content string) (lines []string, err error) {
	var text strings.Builder
	err = format.CopyAsText(&text, name, strings.NewReader(content))
	for line := range strings.Lines(text.String()) {
		lines = append(lines, strings.TrimSuffix(line, "\n"))
	}
	return lines, err
}

// Lines gives those of all parts, one part after another.
func (o *Output) Lines() []string { return slices.Concat(o.parts...) }

// Sorted gives the lines of all parts in byte order, which does not depend on the partitioner.
func (o *Output) Sorted() []string { return slices.Sorted(slices.Values(o.Lines())) }

// Part gives the lines of one part.
func (o *Output) Part(index int) []string { return o.parts[index] }

// Side gives the lines of a side output, one task's after another.
func (o *Output) Side(name string) []string { return o.extras["_"+name] }

// Skipped gives a line of JSON for each record or key that the setting skip-records left out.
func (o *Output) Skipped() []string { return o.extras[path.Clean(wire.SkipDir)] }

// Counter gives the sum of a counter over all stages. The built-in ones are in the group "mrnode".
func (o *Output) Counter(group, name string) int64 { return o.counters[group+"/"+name] }
