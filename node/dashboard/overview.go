package dashboard

import (
	"context"
	"net/http"
	"slices"

	"mrnode/mr/wire"
)

// How many jobs a page lists, of those that are under way and of those that have ended.
const (
	overviewJobs = 15
	listedJobs   = wire.History
)

type overview struct {
	wire.ClusterStatus
	Alive, Slots, Running int
	Pools                 []wire.PoolStatus
	Jobs                  jobList
}

type jobList struct {
	Rows           []wire.JobStatus // those under way, oldest first, then those that have ended, newest first
	Active, Unseen int
}

func listJobs(jobs []wire.JobStatus, most int) jobList {
	var active, ended []wire.JobStatus
	for _, job := range jobs {
		if job.State.Ended() {
			ended = append(ended, job)
		} else {
			active = append(active, job)
		}
	}
	slices.Reverse(ended)
	rows := slices.Concat(active[:min(len(active), most)], ended[:min(len(ended), most)])
	return jobList{Rows: rows, Active: len(active), Unseen: len(jobs) - len(rows)}
}

func (s *Server) overviewPage(ctx context.Context, _ *http.Request) (page, error) {
	cluster, err := s.cluster.Nodes(ctx)
	if err != nil {
		return page{}, err
	}
	view := &overview{ClusterStatus: cluster}
	if cluster.Headless != nil {
		return page{Title: "No leader", Refresh: busyRefresh, Outage: cluster.Headless.Message, Overview: view}, nil
	}
	for _, n := range cluster.Nodes {
		if view.Running += n.Running; n.State == wire.NodeAlive {
			view.Alive++
		}
	}
	sharing, err := s.cluster.Pools(ctx)
	if err != nil {
		return page{}, err
	}
	jobs, err := s.cluster.Jobs(ctx)
	view.Slots, view.Pools, view.Jobs = sharing.Slots, sharing.Pools, listJobs(jobs, overviewJobs)
	return page{Title: "Cluster", Refresh: refreshFor(view.Jobs.Active > 0), Overview: view}, err
}

func (s *Server) jobsPage(ctx context.Context, _ *http.Request) (page, error) {
	jobs, err := s.cluster.Jobs(ctx)
	list := listJobs(jobs, listedJobs)
	return page{Title: "Jobs", Refresh: refreshFor(list.Active > 0), Jobs: &list}, err
}
