package runner

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
	"mrnode/node/taskproc"
)

// pretend is a task of so many records, which fails if it takes some that make it.
type pretend struct {
	records int64
	fails   func(taken []int64) bool
	lag     func() int64 // how many more records it comes to before a failure shows; nil if it crashes at once

	runs    int
	skipped []int64 // by the run that succeeded
}

func (p *pretend) run(s taskwire.Skipping) (report taskproc.Report, err error) {
	p.runs++
	var taken, skipped []int64
	for ; report.Taken < p.records && (len(taken) == 0 || !p.fails(taken)); report.Taken++ {
		if slices.ContainsFunc(s.Known, func(c taskwire.Culprit) bool { return c.Ordinal == report.Taken }) {
			skipped = append(skipped, report.Taken)
		} else if s.Trial == nil || s.Trial.From <= report.Taken && report.Taken < s.Trial.To {
			taken = append(taken, report.Taken)
		}
	}
	switch {
	case !p.fails(taken):
		if s.Trial == nil {
			p.skipped = skipped
		}
		return report, nil
	case p.lag == nil:
		return report, &taskproc.Crash{Ending: wire.Failed, InTask: true}
	}
	report.Taken = min(report.Taken+p.lag(), p.records)
	return report, &verdict{ending: wire.Failed, bisect: true}
}

func TestJustTheRecordsThatFailAloneAreSkipped(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := &pretend{records: rapid.Int64Range(1, 200).Draw(t, "records")}
		bad := rapid.SliceOfNDistinct(rapid.Int64Range(0, p.records-1), 0, int(min(p.records, 8)), rapid.ID).Draw(t, "bad")
		p.fails = func(taken []int64) bool { return len(taken) > 0 && slices.Contains(bad, taken[len(taken)-1]) }
		if rapid.Bool().Draw(t, "command") {
			p.lag = func() int64 { return rapid.Int64Range(0, 300).Draw(t, "lag") }
		}
		budget := rapid.IntRange(0, 10).Draw(t, "budget")
		err := skipBadRecords(budget, p.run)
		if slices.Sort(bad); (err == nil) != (len(bad) <= budget) || err == nil && !slices.Equal(p.skipped, bad) || p.runs > 3+10*len(bad) {
			t.Fatalf("skipped %v in %d runs, with error %v", p.skipped, p.runs, err)
		}
	})
}

func TestFailuresThatNoRecordExplainsStand(t *testing.T) {
	for name, c := range map[string]struct {
		fails  func([]int64) bool
		remedy string
		runs   int
	}{
		"always":          {func([]int64) bool { return true }, "with no records too", 5},
		"on every record": {func(taken []int64) bool { return len(taken) > 0 }, "each of its first 33 records", 33 * 13},
		"on too many":     {func(taken []int64) bool { return len(taken) > 600 }, "no record fails by itself", 14},
	} {
		p := &pretend{records: 1000, fails: c.fails, lag: func() int64 { return 1000 }}
		err := skipBadRecords(1_000_000, p.run)
		if err == nil || !strings.Contains(settle(err).failure.Remedy, c.remedy) || p.runs > c.runs {
			t.Errorf("%s: after %d runs, got %+v", name, p.runs, err)
		}
	}
}

func TestACommandThatInsistsOnInputHasItsBadLinesSkipped(t *testing.T) {
	p := &pretend{records: 10, lag: func() int64 { return 10 }}
	p.fails = func(taken []int64) bool {
		return len(taken) == 0 || slices.Contains(taken, 0) || slices.Contains(taken, 9)
	}
	if err := skipBadRecords(2, p.run); err != nil || !slices.Equal(p.skipped, []int64{0, 9}) {
		t.Errorf("skipped %v, with error %v", p.skipped, err)
	}
}

func TestAFailedCombinerIsLeftOutOnlyIfRecordsMayBeSkipped(t *testing.T) {
	for budget, want := range [][]bool{{false}, {false, true}} {
		var runs []bool
		err := skipBadRecords(budget, func(s taskwire.Skipping) (report taskproc.Report, err error) {
			if runs = append(runs, s.Uncombined); !s.Uncombined {
				err = &verdict{ending: wire.Failed, inCombiner: true}
			}
			return report, err
		})
		if (err == nil) != (budget > 0) || !slices.Equal(runs, want) {
			t.Errorf("with a budget of %d the runs were %v, and ended with %v", budget, runs, err)
		}
	}
}

func TestAFaultOfTheNodeEndsTheHunt(t *testing.T) {
	full := errors.New("disk full")
	err := skipBadRecords(1, func(s taskwire.Skipping) (taskproc.Report, error) {
		if s.Trial != nil {
			return taskproc.Report{}, full
		}
		return taskproc.Report{Taken: 5}, &taskproc.Crash{InTask: true}
	})
	if !errors.Is(err, full) {
		t.Errorf("got %v", err)
	}
}

func TestMapsAndReducesSkipWhatEndsTheirProcess(t *testing.T) {
	f := setUp(t, large+"extra _side/m "+large+"exit\nb\npoison\nvague\nc\n")
	f.job.Spec.Settings.SkipRecords = 1
	f.plan()
	if failure := f.run(f.assign(wire.MapTask, 0), wire.Failed, "some line was bad").Failure; !strings.Contains(failure.Remedy, "skip-records") {
		t.Errorf("got %+v", failure)
	}
	f.job.Spec.Settings.SkipRecords = 2
	f.finish()
	f.wantOutput(tree{
		"part-00000": large + "b\nc\n", "_side/m": strings.TrimSpace(large),
		"_logs/skip/map-0":    "2: the task process exited with status 9\n5: some line was bad\n",
		"_logs/skip/reduce-0": "2: the task process exited with status 8\n",
	})
}
