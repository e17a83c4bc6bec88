package orders

import (
	"slices"
	"testing"

	"mrnode/mr/wire"
)

func TestManySourcesTakeSeveralMessagesAndComeBeforeTheStart(t *testing.T) {
	sources := make([]wire.MapSource, 2*maxSources+1)
	for i := range sources {
		sources[i].Output.Map = i
	}
	whole := Orders{View: &View{}, Jobs: []JobNews{{ID: 1, Job: &wire.Job{}, Sources: sources[:7]}, {ID: 1, Sources: sources[7:]}}, Start: make([]wire.Assignment, 1)}
	parts, next := slices.Collect(whole.Parts()), 0
	for i, part := range parts {
		if (part.View != nil) != (i == 0) || (part.Jobs[0].Job != nil) != (i == 0) || (part.Start != nil) != (i == 2) {
			t.Errorf("message %d has the wrong one of the view, the job and the start", i)
		}
		for _, news := range part.Jobs {
			for _, source := range news.Sources {
				if source.Output.Map != next {
					t.Fatalf("source %d came in place of %d", source.Output.Map, next)
				}
				next++
			}
		}
	}
	if len(parts) != 3 || next != len(sources) {
		t.Errorf("%d messages had %d sources", len(parts), next)
	}
}

func TestManyLongJobsFitTheMessagesThatTellOfThem(t *testing.T) {
	job := &wire.Job{Spec: wire.JobSpec{Script: &wire.Script{Body: make([]byte, wire.MaxSpecSize)}}}
	whole := Orders{Jobs: slices.Repeat([]JobNews{{Job: job}}, 2*wire.MaxMessage/wire.MaxSpecSize)}
	told := 0
	for part := range whole.Parts() {
		jobs := len(slices.DeleteFunc(part.Jobs, func(news JobNews) bool { return news.Job == nil }))
		if told += jobs; jobs*wire.MaxSpecSize > wire.MaxMessage/4 {
			t.Fatalf("one message tells of %d jobs", jobs)
		}
	}
	if told != len(whole.Jobs) {
		t.Errorf("it told of %d jobs of %d", told, len(whole.Jobs))
	}
}
