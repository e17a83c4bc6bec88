package mrtest

import (
	"fmt"
	"slices"

	"mrnode/mr"
	"mrnode/mr/internal/engine"
)

// CheckCombiners shows whether a job's answer depends on how often its combiners and folds are applied, as it does
// if one takes a mean of means. It runs the job without them, and then with them in three ways, and returns an error
// with a line that differs. The last digits of a sum of floats can differ too, as they would on a cluster.
func CheckCombiners[K, V any](job mr.Results[K, V], s Setup) error {
	plain, err := run(job, s, engine.CombineNever)
	if err != nil {
		return err
	}
	want := plain.everything()
	for _, way := range []struct {
		combining engine.Combining
		words     string
	}{
		{engine.CombineInMaps, "in the maps"},
		{engine.CombineAgain, "to its own output too"},
		{engine.CombineAsUsual, "in the maps and in merges"},
	} {
		combined, err := run(job, s, way.combining)
		if err != nil {
			return fmt.Errorf("the job fails only if a combiner is applied %s: %w", way.words, err)
		}
		if got := combined.everything(); !slices.Equal(got, want) {
			return fmt.Errorf("a combiner changes the answer: without it the output has %s, and with it applied %s, %s",
				firstBeyond(want, got), way.words, firstBeyond(got, want))
		}
	}
	return nil
}

// everything gives the lines of the results and of the side outputs, sorted.
func (o *Output) everything() []string {
	lines := o.Lines()
	for dir, own := range o.extras {
		for _, line := range own {
			lines = append(lines, dir+": "+line)
		}
	}
	slices.Sort(lines)
	return lines
}

// firstBeyond quotes the first of some sorted lines that the others lack.
func firstBeyond(lines, others []string) string {
	for _, line := range lines {
		i, found := slices.BinarySearch(others, line)
		if !found {
			return fmt.Sprintf("%.200q", line)
		}
		others = others[i+1:]
	}
	return "no such line"
}
