package sim

import (
	"slices"
	"time"

	"mrnode/mr/wire"
	"mrnode/node/coordinator"
	"mrnode/raftfsm"
)

// ask takes a request to a node that believes that it leads, if there is one.
func (w *world) ask(request func(*reign)) {
	if reigns := w.reigns(); len(reigns) > 0 {
		r := oneOf(w.dice, reigns...)
		r.after(w.latency(), func() { r.step(func(*coordinator.Core) { request(r) }) })
	}
}

// order commits a user's commands. They may be held up on the way, and may be sent twice.
func (w *world) order(commands ...raftfsm.Command) {
	send := func() {
		w.ask(func(r *reign) { r.commit(func([]raftfsm.Result) { r.step(func(*coordinator.Core) {}) }, commands...) })
	}
	send()
	if w.stormy && w.chance(20) {
		w.after(w.upTo(3*time.Second), send)
	}
}

// submit reserves, uploads and submits a job, and starts over with the same key until it has an answer.
func (w *world) submit(p *program) {
	answered := false
	var try func()
	try = func() {
		if answered || !w.stormy {
			return
		}
		w.after(2*time.Second, try)
		w.ask(func(r *reign) {
			r.commit(func(results []raftfsm.Result) {
				if results[0].Refusal != nil || w.chance(2) { // or the user has given up, and leaves a lease behind
					answered = true
					return
				}
				w.after(w.upTo(300*time.Millisecond), func() { w.finishUpload(results[0].Job, p, func() { answered = w.chance(85) }) })
			}, raftfsm.Command{Reserve: &p.spec})
		})
	}
	try()
}

func (w *world) finishUpload(id wire.JobID, p *program, acknowledged func()) {
	w.ask(func(r *reign) {
		r.commit(func(results []raftfsm.Result) {
			r.step(func(*coordinator.Core) {})
			if results[0].Refusal != nil {
				return
			}
			if slices.Contains(w.ledger.acknowledged, id) {
				w.reach(repeatedKey)
			} else {
				w.ledger.acknowledged = append(w.ledger.acknowledged, id)
			}
			acknowledged()
		}, raftfsm.Command{Submit: &raftfsm.Submit{Job: id, Blueprint: wire.Blueprint{Stages: p.stages}}})
	})
}

// meddle does one of the things that users do to jobs.
func (w *world) meddle() {
	if len(w.ledger.acknowledged) == 0 {
		return
	}
	job := w.raft.state.Job(oneOf(w.dice, w.ledger.acknowledged...))
	run := job.Run()
	switch {
	case job.Uncollected:
		w.order(raftfsm.Command{Release: &run})
	case job.State.Ended() && w.chance(80):
		w.order(raftfsm.Command{Retry: &run})
	case w.chance(5):
		w.order(raftfsm.Command{Stop: &raftfsm.Stop{Run: run}}, raftfsm.Command{Release: &run})
	case w.chance(20):
		w.order(raftfsm.Command{Stop: &raftfsm.Stop{Run: run}})
	default:
		w.ask(func(r *reign) { r.killTask(run.Job) })
	}
}

func (r *reign) killTask(id wire.JobID) {
	status, _ := r.core.Status(id)
	if len(status.Running) == 0 {
		return
	}
	if a := oneOf(r.w.dice, status.Running...); r.core.KillTask(a.Job, a.Task) == nil {
		r.w.reach(killedTask)
	}
}

// administer drains, undrains or removes a node, after the checks that the API makes.
func (w *world) administer(b *box) {
	w.ask(func(r *reign) {
		switch member, up, err := r.core.FindMember(b.profile.Name); {
		case err != nil:
		case !up:
			w.ledger.seatsRetired = true
			w.reach(removedNode)
			w.order(raftfsm.Command{Remove: &member.ID})
		case member.Draining || r.core.HasHeir(member.ID):
			w.ledger.seatsRetired = true
			w.order(raftfsm.Command{Drain: &raftfsm.Drain{Node: member.ID, Draining: !member.Draining}})
		}
	})
}
