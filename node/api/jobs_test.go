package api

import (
	"slices"
	"strings"
	"testing"

	"mrnode/mr/wire"
)

func TestLongJobsAreListedInPagesThatMissNone(t *testing.T) {
	var jobs []wire.JobStatus
	inputs := []wire.Location{{Path: strings.Repeat("x", wire.MaxSpecSize)}}
	for id := range wire.JobID(40) {
		jobs = append(jobs, wire.JobStatus{ID: id + 1, Inputs: inputs})
	}
	var last wire.JobID
	for more := true; more; {
		page := pageAfter(slices.Clone(jobs), last)
		if size := len(wire.Marshal(page)); len(page.Jobs) == 0 || size > pageSize+2*wire.MaxSpecSize {
			t.Fatalf("the page after job %d has %d jobs in %d bytes", last, len(page.Jobs), size)
		}
		for _, job := range page.Jobs {
			if last++; job.ID != last {
				t.Fatalf("job %d came in place of %d", job.ID, last)
			}
		}
		more = page.More
	}
	if page := pageAfter(jobs, last); last != 40 || page.More || len(page.Jobs) > 0 {
		t.Errorf("the list ended at job %d, and then had %d more", last, len(page.Jobs))
	}
}
