package client

import (
	"testing"
)

func TestJobsJoinsThePages(t *testing.T) {
	jobs, err := newFakeCluster(t, 1).client(0).Jobs(bounded(t))
	if err != nil || len(jobs) != int(theJob) || jobs[0].ID != 1 || jobs[len(jobs)-1].ID != theJob {
		t.Errorf("got %v and %+v", err, jobs)
	}
}
