package client

import (
	"testing"

	"mrnode/mr/wire/taskwire"
)

func TestJobsJoinsThePages(t *testing.T) {
	jobs, err := newFakeCluster(t, 1).client(0).Jobs(bounded(t))
	if err != nil || len(jobs) != int(theJob) || jobs[0].ID != 1 || jobs[len(jobs)-1].ID != theJob {
		t.Errorf("got %v and %+v", err, jobs)
	}
}

func TestAProgramKnowsWhetherANodeStartedIt(t *testing.T) {
	byHand := InTask()
	t.Setenv(taskwire.EnvTask, "1")
	if byHand || !InTask() {
		t.Errorf("InTask gives %v by hand and %v under a node", byHand, InTask())
	}
}
