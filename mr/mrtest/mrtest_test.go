package mrtest_test

import (
	"errors"
	"iter"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"mrnode/mr"
	"mrnode/mr/mrtest"
)

// numbers reads lines of "key number".
func numbers() mr.Pairs[string, int] {
	return mr.Map(mr.KeyValues(" "), func(_ *mr.Task, p mr.Pair[string, string], emit mr.Emit[string, int]) error {
		n, err := strconv.Atoi(p.Value)
		emit(p.Key, n)
		return err
	})
}

func add(a, b int) int { return a + b }

func expect(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

func TestRunsAllThatAJobCanHave(t *testing.T) {
	small := mr.NewSide[string, int]("small").AsBinary()
	job := mr.WithParams(func(p *mr.Params) mr.Results[string, int] {
		least, prefix := p.Int("least", 0, "the least sum to keep"), ""
		wanted := mr.Map(mr.Lines().Named("wanted"), func(_ *mr.Task, key string, emit mr.Emit[string, bool]) error {
			emit(key, true)
			return nil
		})
		return mr.Join(wanted, mr.Fold(numbers(), add).Pairs(), func(t *mr.Task, key string, wanted iter.Seq[bool], sums iter.Seq[int], emit mr.Emit[string, int]) error {
			for range wanted {
				for sum := range sums {
					if t.Count("keys", "wanted", 1); sum < least {
						small.Emit(t, key, sum)
					} else {
						emit(prefix+key, sum)
					}
				}
			}
			return nil
		}).Sides(small).Setup(func(*mr.Task) error {
			text, err := os.ReadFile("words/prefix")
			prefix = string(text)
			return err
		}).AsBinary()
	})
	out := mrtest.RunWith(t, job, mrtest.Setup{
		Input: "a 1\nb 2\nb oops\na 3\nc 9\n", Inputs: map[string]string{"wanted": "a\nb\n"}, Files: []mrtest.File{{Name: "more", Content: "a 5"}},
		Set: []string{"least=3", "skip-records=1", "compress=gzip"}, Cache: map[string]string{"words/prefix": "#"},
	})
	expect(t, out.Sorted(), "#a\t9")
	expect(t, out.Side("small"), "b\t2")
	if skipped := out.Skipped(); len(skipped) != 1 || !strings.Contains(skipped[0], `"offset":8`) || out.Counter("keys", "wanted") != 2 {
		t.Errorf("skipped %q and counted %d", skipped, out.Counter("keys", "wanted"))
	}

	next := mr.Sort(mr.Map(mr.Binary[string, int](), func(_ *mr.Task, p mr.Pair[string, int], emit mr.Emit[int, string]) error {
		emit(p.Value, p.Key)
		return nil
	}))
	expect(t, mrtest.RunWith(t, next, mrtest.Setup{Files: out.Parts, Reducers: 1}).Part(0), "9\t#a")
}

func TestFailuresSayWhatACommandWould(t *testing.T) {
	for want, setup := range map[string]mrtest.Setup{
		"stage-1/map-0 failed: input, offset 4: strconv": {Input: "a 1\nb x", SplitSize: 100},
		"does not read -i sites=":                        {Inputs: map[string]string{"sites": ""}},
		"sort-buffer":                                    {Set: []string{"sort-bufer=1MiB"}},
		"NAME=VALUE":                                     {Set: []string{"k"}},
		"not be within":                                  {Cache: map[string]string{"../x": ""}},
	} {
		_, err := mrtest.Try(mr.Fold(numbers(), add), setup)
		expectError(t, err, want)
	}
	expect(t, mrtest.Run(t, mr.Fold(numbers(), add), ""))
}

func TestShowsACombinerThatChangesTheAnswer(t *testing.T) {
	setup := mrtest.Setup{Input: "a 1\na 2\na 4\na 8\na 16\na 32\na 64\na 99\n"}
	if err := mrtest.CheckCombiners(mr.Fold(numbers(), add), setup); err != nil {
		t.Error(err)
	}
	expectError(t, mrtest.CheckCombiners(mr.Fold(numbers(), func(a, b int) int { return a - b }), setup), `changes the answer: without it the output has "a\t-224"`)

	// This one is right for as long as it never meets its own output.
	once := numbers().Combine(func(_ *mr.Task, _ string, values iter.Seq[int], emit func(int)) error {
		for n := range values {
			if n < 0 {
				return errors.New("combined twice")
			}
			emit(-n)
		}
		return nil
	})
	expectError(t, mrtest.CheckCombiners(mr.Fold(once, func(a, b int) int { return max(a, -a) + max(b, -b) }), setup), "applied to its own output too")
}

func TestShowsAPartitionerThatSplitsAGroup(t *testing.T) {
	byInitial := numbers().GroupFunc(func(a, b string) bool { return a[0] == b[0] })
	setup := mrtest.Setup{Input: "ant 1\napple 2\nbee 4\n"}
	_, err := mrtest.Try(mr.Fold(byInitial.PartitionFunc(func(key string, n int) int { return len(key) % n }), add), setup)
	expectError(t, err, `splits a group: key "ant" went to reducer 0, and key "apple" to reducer 2`)
	expect(t, mrtest.RunWith(t, mr.Fold(byInitial.PartitionFunc(func(key string, n int) int { return int(key[0]) % n }), add), setup).Sorted(), "ant\t3", "bee\t4")
}
