package dashboard

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"

	"mrnode/mr/wire"
	"mrnode/node/diagnosis"
	"mrnode/node/words"
)

// maxRows bounds the tables of a job's page that could grow with the job.
const maxRows = 20

type jobView struct {
	wire.JobStatus // with at most maxRows of Running, longest first, and of Omitted

	Diagnosis                diagnosis.Diagnosis
	Timeline                 timeline
	Partitions               []partitionChart
	Changed, Unchanged       []setting
	MoreRunning, MoreOmitted int
}

type setting struct{ Name, Value, Help string }

func (s *Server) jobPage(ctx context.Context, r *http.Request) (page, error) {
	id, err := wire.ParseJobID(r.PathValue("job"))
	if err != nil {
		return page{}, err
	}
	detail, err := s.cluster.Detail(ctx, id)
	if err != nil {
		return page{}, err
	}
	job := detail.Status
	return page{Title: fmt.Sprintf("%s (job %s)", words.Printable(job.Name), job.ID), Refresh: refreshFor(!job.State.Ended()), Job: viewJob(detail)}, nil
}

func viewJob(detail wire.JobDetail) *jobView {
	job := detail.Status
	view := &jobView{JobStatus: job, Diagnosis: diagnosis.Of(detail), Timeline: drawTimeline(detail)}
	longest := slices.SortedStableFunc(slices.Values(job.Running), func(a, b wire.AttemptStatus) int { return cmp.Compare(b.Elapsed, a.Elapsed) })
	view.Running, view.MoreRunning = firstOf(longest, maxRows)
	view.Omitted, view.MoreOmitted = firstOf(job.Omitted, maxRows)
	for _, partitions := range detail.Timeline.Partitions {
		if chart, ok := drawPartitions(job, partitions, view.Diagnosis.Skew); ok {
			view.Partitions = append(view.Partitions, chart)
		}
	}

	for _, param := range detail.Params {
		view.Changed = append(view.Changed, setting{param.Name, param.Value, "a parameter of the program"})
	}
	values := job.Settings.Spellings()
	for _, known := range wire.AllSettings {
		if row := (setting{known.Name, values[known.Name], known.Help}); row.Value == known.Default {
			view.Unchanged = append(view.Unchanged, row)
		} else {
			view.Changed = append(view.Changed, row)
		}
	}
	return view
}

func firstOf[T any](items []T, most int) (first []T, more int) {
	return items[:min(len(items), most)], max(0, len(items)-most)
}
