// Package orders is the stream between the leader and each node.
//
// The leader dials and sends a [Call]. The node answers with a [Report] that has a [Hello], and from
// then on [Orders] flow one way and reports the other. A stream loses nothing and keeps order until
// it breaks; the next one starts afresh from its Hello.
package orders

import (
	"iter"
	"time"

	"mrnode/mr/wire"
	"mrnode/raftfsm"
)

// Timing derives the stream's timers from the one setting for slow networks.
type Timing struct{ Patience time.Duration }

// Tick is how often a node with running attempts reports their progress.
func (t Timing) Tick() time.Duration { return t.Patience / 2 }

// Beat is the longest that either side stays quiet.
func (t Timing) Beat() time.Duration { return 2 * t.Patience }

// Silence is how long either side listens in vain before it hangs up.
func (t Timing) Silence() time.Duration { return 7 * t.Patience }

// Call opens a stream. A node refuses one from an older term than it has seen.
type Call struct {
	Term   wire.Term   `msgpack:"term"`
	Leader wire.NodeID `msgpack:"leader"`
}

// Orders is a message from the leader. Its parts are obeyed in the order of the fields; an empty one is a heartbeat.
type Orders struct {
	Dismiss *wire.Error       `msgpack:"dismiss,omitempty"` // the node can't be a member, and must stop
	View    *View             `msgpack:"view,omitempty"`
	Work    *Work             `msgpack:"work,omitempty"` // in place of a view, if the rest of it is as before
	Ack     []wire.AttemptID  `msgpack:"ack,omitempty"`  // these outcomes are in the log, or of no use
	Kill    []wire.AttemptID  `msgpack:"kill,omitempty"`
	Jobs    []JobNews         `msgpack:"jobs,omitempty"`
	Start   []wire.Assignment `msgpack:"start,omitempty"`
	Copy    []wire.MapSource  `msgpack:"copy,omitempty"`    // become a holder of these
	Drained bool              `msgpack:"drained,omitempty"` // a node that is leaving may go
}

// What one message carries of jobs, which keeps it far below [wire.MaxMessage].
const (
	maxSources = 50_000
	jobWeight  = maxSources / 16 // how many sources a job's description counts as
)

func (n JobNews) weight() int {
	if n.Job == nil {
		return len(n.Sources)
	}
	return jobWeight + len(n.Sources)
}

// Parts yields the orders as messages that have the same effect in turn. There is one, unless they tell of very many jobs or sources.
func (o Orders) Parts() iter.Seq[Orders] {
	return func(yield func(Orders) bool) {
		weight := 0
		for _, news := range o.Jobs {
			weight += news.weight()
		}
		if weight <= maxSources {
			yield(o)
			return
		}
		part, room := Orders{Dismiss: o.Dismiss, View: o.View, Work: o.Work, Ack: o.Ack, Kill: o.Kill}, maxSources
		for _, news := range o.Jobs {
			for news.weight() > room {
				fit := min(room, len(news.Sources))
				rest := JobNews{ID: news.ID, Sources: news.Sources[fit:]}
				news.Sources = news.Sources[:fit]
				if part.Jobs = append(part.Jobs, news); !yield(part) {
					return
				}
				part, room, news = Orders{}, maxSources, rest
			}
			part.Jobs, room = append(part.Jobs, news), room-news.weight()
		}
		part.Start, part.Copy, part.Drained = o.Start, o.Copy, o.Drained
		yield(part)
	}
}

// View is what every node knows of the cluster.
type View struct {
	Layout   uint64        `msgpack:"layout"` // rises whenever one of the next five lists changes
	Voters   []wire.NodeID `msgpack:"voters"`
	Standbys []wire.NodeID `msgpack:"standbys"` // live ones
	Keepers  []wire.NodeID `msgpack:"keepers"`  // live nodes that take chunks
	Others   []wire.NodeID `msgpack:"others"`   // live nodes that don't
	Draining []wire.NodeID `msgpack:"draining"` // members that are to hand over all their chunks
	Roster   []wire.NodeID `msgpack:"roster"`
	Work     `msgpack:",inline"`
}

// Work is the part of a view that changes with jobs.
type Work struct {
	Active    []wire.JobID   `msgpack:"active"` // jobs that may be given tasks now
	Retention wire.Retention `msgpack:"retention"`
}

// JobNews is what a node has not yet been told of a job on this stream.
type JobNews struct {
	ID       wire.JobID       `msgpack:"id"`
	Job      *wire.Job        `msgpack:"job,omitempty"`
	Sources  []wire.MapSource `msgpack:"sources,omitempty"`
	Prefetch *Prefetch        `msgpack:"prefetch,omitempty"`
}

// Prefetch is the partitions that a node is likely to reduce, and so pulls while the maps run.
type Prefetch struct {
	Partitions []int `msgpack:"partitions"`
}

// Report is a message from a node.
type Report struct {
	Hello    *Hello              `msgpack:"hello,omitempty"`
	Profile  *raftfsm.Profile    `msgpack:"profile,omitempty"` // if it has been revised
	Health   Health              `msgpack:"health"`
	Space    wire.Space          `msgpack:"space"` // for show, so a change does not make a report due
	Clock    int64               `msgpack:"clock"` // Unix milliseconds, only to warn of a wrong one
	Progress []Progress          `msgpack:"progress,omitempty"`
	Settling []wire.AttemptID    `msgpack:"settling,omitempty"` // their processes are done, and only syncs or uploads remain
	Missed   []wire.FetchFailure `msgpack:"missed,omitempty"`
	Copied   []Copied            `msgpack:"copied,omitempty"`
	Ended    []wire.Outcome      `msgpack:"ended,omitempty"` // each is sent on every stream until acknowledged
}

// Hello is what a node has when a stream opens.
type Hello struct {
	Profile raftfsm.Profile  `msgpack:"profile"`
	Running []Running        `msgpack:"running"`
	Held    []wire.MapOutput `msgpack:"held"`
}

// Running is an attempt for the leader to adopt.
type Running struct {
	Attempt wire.Attempt  `msgpack:"attempt"`
	Elapsed time.Duration `msgpack:"elapsed"`
}

// Health is how a node is doing.
type Health struct {
	Disk     string `msgpack:"disk,omitempty"`     // why its disk can take no work
	CutOff   bool   `msgpack:"cut_off,omitempty"`  // the leader reaches it, but it can't reach the leader
	Leaving  bool   `msgpack:"leaving,omitempty"`  // it has been told to stop
	Followed uint64 `msgpack:"followed,omitempty"` // the end of its Raft log, while it follows
	Settled  uint64 `msgpack:"settled,omitempty"`  // the last layout for which its chunks have all their copies
}

// Progress is how far one attempt has come.
type Progress struct {
	Attempt  wire.AttemptID `msgpack:"attempt"`
	Progress wire.Progress  `msgpack:"progress"`
}

// Copied is the end of one of [Orders.Copy].
type Copied struct {
	Output wire.MapOutput `msgpack:"output"`
	OK     bool           `msgpack:"ok"`
}
