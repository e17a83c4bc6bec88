package coordinator

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"mrnode/mr/wire"
	"mrnode/node/orders"
	"mrnode/raftfsm"
)

func TestPolicies(t *testing.T) {
	const brief, endless = time.Second, time.Hour
	for _, test := range []struct {
		name, pools string
		jobs        string // each a user and settings, in order of arrival
		takes       time.Duration
		want        string // the slots of each, out of 12, a minute after the last
		says        string // of the last
	}{
		{"users share equally, and so do a user's jobs", "", "ann; ann; bob", brief, "3 3 6", "maps wait for a free slot: pool bob has 6 of the cluster's 12"},
		{"and by preemption if tasks don't end", "", "ann; ann; bob", endless, "3 3 6", ""},
		{"unless that is off", "* preempt-after=never", "ann; bob", endless, "12 0", "does not preempt"},
		{"or is not yet due", "bob preempt-after=5m", "ann; bob", endless, "12 0", "may preempt others in 4m0s"},
		{"or would take another's minimum", "ann min=100%", "ann; bob", endless, "12 0", "no task in its way may be preempted"},
		{"weights", "ann weight=2", "ann; bob", brief, "8 4", ""},
		{"a step of priority doubles a job's weight", "", "ann; ann priority=high", endless, "4 8", ""},
		{"but takes nothing from other pools", "", "ann; bob priority=very-high", endless, "6 6", ""},
		{"a minimum comes before weights", "ann weight=100; prod min=9", "ann; bob pool=prod", endless, "3 9", ""},
		{"and is not added to them", "prod min=2", "ann; bob pool=prod", brief, "6 6", ""},
		{"one queue for everybody", "all default=true order=fifo", "ann; bob; cy", brief, "12 0 0", "its turn in pool all, after job 1"},
		{"priority jumps the queue", "all default=true order=fifo", "ann; bob priority=high", brief, "0 12", ""},
		{"but preempts nothing in it", "all default=true order=fifo", "ann; bob priority=high", endless, "12 0", "a free slot"},
		{"a queue's later jobs get what the first can't use", "ann order=fifo", "ann max-slots=5; ann", brief, "5 7", ""},
		{"idle capacity is lent", "a min=75%; b min=25%", "ann pool=b", brief, "12", ""},
		{"and taken back", "a min=75%; b min=25%", "ann pool=b; ann pool=a", endless, "3 9", ""},
		{"but never lent past the maximum", "b min=25% max=50%", "ann pool=b", brief, "6", "pool b, which is at its maximum of 6"},
		{"jobs share a pool that is at its maximum", "ann max=4", "ann; ann", endless, "2 2", ""},
		{"a limit on jobs", "ann max-jobs=2", "ann; ann; ann priority=very-high", brief, "6 6 0", "it runs 2 jobs at once"},
		{"a limit on slots", "", "ann; bob max-slots=2", endless, "10 2", "it runs 2 at once"},
		{"a paused job takes no slot and no place", "ann max-jobs=1", "ann paused=true; ann; bob paused=true", brief, "0 12 0", "paused=false"},
	} {
		t.Run(test.name, func(t *testing.T) {
			r := newRig(t, 3, 4)
			r.pools(test.pools)
			var jobs []*program
			for job := range strings.SplitSeq(test.jobs, "; ") {
				user, set, _ := strings.Cut(job, " ")
				jobs = append(jobs, r.submit(long(user, set, test.takes)))
				r.pass(time.Second)
			}
			r.pass(time.Minute - time.Second)
			var got []string
			var last wire.JobStatus
			for _, job := range jobs {
				last = r.status(job)
				if got = append(got, fmt.Sprint(len(last.Running))); len(last.Failures) > 0 {
					t.Errorf("job %s has failures: %v", job.id, last.Failures)
				}
			}
			if says := last.Waiting + last.Backlog; strings.Join(got, " ") != test.want || !strings.Contains(says, test.says) {
				t.Errorf("the jobs run %v, and the last says %q; want %s and %q", got, says, test.want, test.says)
			}
		})
	}
}

func TestLightPoolsAreNotRoundedUpAtAHeavyOnesCost(t *testing.T) {
	for _, nodes := range []int{7, 8, 10} {
		if slots, _ := sharesOff(t, nodes, weightMixes["skewed"], 20); slots > 1.001 {
			t.Errorf("on %d nodes a pool is %.2f slots off its share", nodes, slots)
		}
	}
}

func TestChangesApplyWhileJobsRun(t *testing.T) {
	r := newRig(t, 3, 4)
	first, second := r.submit(long("ann", "", time.Second)), r.submit(long("bob", "", time.Second))
	expect := func(want int) {
		t.Helper()
		if r.pass(3 * time.Second); len(r.status(second).Running) != want || len(r.status(first).Running) != 12-want {
			t.Fatalf("the second job runs %d tasks, want %d", len(r.status(second).Running), want)
		}
	}
	set := func(words string) {
		r.order(raftfsm.Command{Set: &raftfsm.Set{Job: second.id, Changes: params(words)}})
	}
	r.pools("bob weight=3; low weight=0.2")
	expect(9)
	if p := r.core.Sharing().Pools[1]; p.Name != "bob" || p.Running != 9 || p.Share < 8.99 || p.Share > 9.01 || p.Demand < 1900 || p.Jobs != 1 {
		t.Errorf("the pool shows as %+v", p)
	}
	set("pool=low")
	expect(2)
	r.order(raftfsm.Command{RemovePool: new("low")})
	expect(6)
	set("paused=true")
	expect(0)
	set("paused=false max-slots=1")
	expect(1)
}

func TestASmallJobWaitsOutTheTimeoutOnce(t *testing.T) {
	for _, slots := range []int{1, 2, 8} {
		for _, user := range []string{"ann", "bob"} {
			r := newRig(t, 1, slots)
			big := r.submit(long("ann", "", time.Hour))
			r.pass(100 * time.Millisecond)
			pipeline := small(user)
			pipeline.stages = 3
			p := r.submit(pipeline)
			r.finish(p, 36*time.Second)
			if waited := p.firstStart.Sub(p.submitted); waited < 30*time.Second || waited > 31*time.Second {
				t.Errorf("on %d slots, %s's job started after %s", slots, user, waited)
			}
			r.pass(time.Second)
			if logged := r.state.Job(big.id); logged.FailedAttempts > 0 || logged.KilledAttempts == 0 || len(r.status(big).Running) != slots {
				t.Errorf("on %d slots, the long job had %d attempts fail and %d killed", slots, logged.FailedAttempts, logged.KilledAttempts)
			}
		}
	}
}

func TestTheNewestAttemptIsPreempted(t *testing.T) {
	r := newRig(t, 1, 3)
	big := r.submit(long("ann", "max-slots=2", time.Hour))
	r.pass(time.Minute)
	r.order(raftfsm.Command{Set: &raftfsm.Set{Job: big.id, Changes: params("max-slots=3")}})
	r.elect()
	r.submit(long("bob", "max-slots=1", time.Hour))
	r.pass(time.Minute)
	running := r.status(big).Running
	if len(running) != 2 || slices.ContainsFunc(running, func(a wire.AttemptStatus) bool { return a.Task.Index == 2 }) {
		t.Errorf("it still runs %+v", running)
	}
}

func TestATaskPreemptedTwiceIsLeftAloneByEveryLeader(t *testing.T) {
	r := newRig(t, 1, 1)
	r.pools("* preempt-after=1s")
	big := r.submit(program{user: "ann", plan: wire.Plan{Maps: 1}, takes: time.Minute})
	for range 2 {
		r.pass(2 * time.Second)
		r.finish(r.submit(small("bob")), 3*time.Second)
		r.pass(time.Second)
		r.elect()
	}
	r.pass(time.Second)
	last := r.submit(small("bob"))
	if r.finish(big, 70*time.Second); r.state.Job(big.id).KilledAttempts != 2 {
		t.Errorf("it was killed %d times", r.state.Job(big.id).KilledAttempts)
	}
	r.finish(last, time.Second)
}

func TestMoreJobsThanSlotsDoNotUndoEachOther(t *testing.T) {
	r := newRig(t, 1, 2)
	var jobs []*program
	for _, user := range []string{"ann", "bob", "cy", "di"} {
		jobs = append(jobs, r.submit(long(user, "", 5*time.Minute)))
	}
	r.pass(40 * time.Minute)
	for _, p := range jobs {
		if logged := r.state.Job(p.id); logged.KilledAttempts > 2 || logged.Steps[wire.MapTask].Done < 3 {
			t.Errorf("%s's job did %d maps, and had %d killed", p.user, logged.Steps[wire.MapTask].Done, logged.KilledAttempts)
		}
	}
}

func TestAJobOfLargeTasksIsNotCrowdedOut(t *testing.T) {
	for _, pools := range []string{"", "* preempt-after=never"} {
		r := newRig(t, 1, 4)
		r.pools(pools)
		r.submit(long("ann", "", 3*time.Second))
		r.submit(long("cy", "", 2*time.Second))
		r.pass(time.Minute)
		large := r.submit(program{user: "bob", plan: wire.Plan{Maps: 1, TaskMemory: 300}, takes: time.Second})
		r.finish(large, 45*time.Second)
	}
}

func pinned(missing wire.Missing) program {
	plan := wire.Plan{Maps: 2, Reducers: 1, Places: []wire.Place{{Node: "n0"}, {First: 1, Node: "n1"}}}
	return program{user: "bob", each: true, missing: missing, plan: plan, takes: time.Second}
}

func TestPinnedTasksTakeTheirOwnNodesSlots(t *testing.T) {
	r := newRig(t, 2, 2)
	r.submit(long("ann", "", time.Hour))
	r.pass(time.Second)
	r.finish(r.submit(pinned(wire.WaitForMissing)), 35*time.Second)
}

func TestAFullNodeIsNotTakenForAway(t *testing.T) {
	for _, missing := range []wire.Missing{wire.SkipMissing, wire.FailOnMissing} {
		for _, lasts := range []time.Duration{20 * time.Second, time.Minute} {
			r := newRig(t, 2, 1)
			r.boxes["n1"].health.Disk = "no space left"
			r.pass(time.Second)
			p := r.submit(pinned(missing))
			if r.pass(10 * time.Second); !strings.Contains(r.status(p).Waiting, "n1: no space left") {
				t.Errorf("it waits for %q", r.status(p).Waiting)
			}
			r.pass(lasts - 10*time.Second)
			r.boxes["n1"].health.Disk = ""
			r.pass(5 * time.Second)
			status := r.status(p)
			failed := status.Error != nil && strings.Contains(status.Error.Message, "n1: no space left")
			if status.Coverage[1].Skipped || failed != (lasts == time.Minute) || !status.State.Ended() {
				t.Errorf("after %s it is %s (%v), and covers %+v", lasts, status.State, status.Error, status.Coverage)
			}
		}
	}
}

func TestAJobThatFilledTheDisksDoesNotFailTheNext(t *testing.T) {
	r := newRig(t, 1, 1)
	big := r.submit(long("ann", "", time.Second))
	r.pass(5 * time.Second)
	r.boxes["n0"].health.Disk = "no space left"
	r.until(time.Minute, func() bool { return r.state.Job(big.id).State == wire.JobFailed })
	next := r.submit(small("bob"))
	r.until(time.Minute, func() bool { return r.state.Job(big.id).Released })
	r.pass(2 * time.Second) // to delete its files
	r.boxes["n0"].health.Disk = ""
	r.finish(next, 5*time.Second)
}

func TestAnEndedJobShowsThePoolThatItRanIn(t *testing.T) {
	r := newRig(t, 1, 1)
	r.pools("all default=true")
	p := r.submit(small("bob"))
	r.finish(p, time.Minute)
	r.order(raftfsm.Command{RemovePool: new("all")})
	if pool := r.status(p).Pool; pool != "all" {
		t.Errorf("its pool is %q", pool)
	}
}

func TestAMapOverOwnFilesWaitsBrieflyForASecondNode(t *testing.T) {
	for _, returns := range []bool{true, false} {
		r := newRig(t, 2, 1)
		var mirrors [][]wire.NodeID
		r.onStart = func(_ wire.NodeID, a wire.Assignment) {
			switch a.Attempt.Task.Kind {
			case wire.PlanTask:
				r.after(0, func() { r.stop("n1") })
			case wire.MapTask:
				mirrors = append(mirrors, a.Mirrors)
			}
		}
		job := pinned(wire.WaitForMissing)
		job.plan.Maps, job.plan.Places = 1, job.plan.Places[:1]
		p := r.submit(job)
		r.after(2*time.Second, func() { r.boxes["n1"].down = !returns })
		if r.finish(p, 10*time.Second); len(mirrors) != 1 || slices.Contains(mirrors[0], "n1") != returns {
			t.Errorf("with the node back %t, the mirrors were %v", returns, mirrors)
		}
	}
}

func TestMapsRunWhereTheirInputIs(t *testing.T) {
	for _, rivals := range []int{0, 3} {
		r := newRig(t, 10, 2)
		for i := range rivals {
			r.submit(long(fmt.Sprint(i), "", 200*time.Millisecond))
		}
		job := program{user: "bob", plan: wire.Plan{Maps: 400}, takes: 200 * time.Millisecond}
		for i := range job.plan.Maps {
			job.plan.Places = append(job.plan.Places, wire.Place{First: i, Owner: &wire.Owner{Stripe: uint64(i)}})
		}
		p, local := r.submit(job), 0
		r.onStart = func(node wire.NodeID, a wire.Assignment) {
			if id := a.Attempt.Task; a.Attempt.Job == p.id && id.Kind == wire.MapTask &&
				slices.Contains(job.plan.Places[id.Index].Owner.Rank(r.ids)[:wire.Copies], node) {
				local++
			}
		}
		if r.finish(p, time.Minute); local < 380 {
			t.Errorf("beside %d other jobs, %d of 400 maps were local", rivals, local)
		}
	}
}

func TestAReduceGivesItsSlotToTheMapThatItLacks(t *testing.T) {
	r := newRig(t, 1, 1)
	var order []string
	r.onStart = func(node wire.NodeID, a wire.Assignment) {
		if order = append(order, a.Attempt.Task.String()); len(order) == 3 {
			r.after(0, func() {
				lost := wire.FetchFailure{Output: wire.MapOutput{Job: a.Attempt.Job, Digest: 1}, Holder: node}
				r.report(r.boxes[node], orders.Report{Missed: []wire.FetchFailure{lost}})
				r.end(r.boxes[node], a.Attempt.ID, wire.Starved)
			})
		}
	}
	r.finish(r.submit(program{plan: wire.Plan{Maps: 1, Reducers: 2}, takes: 10 * time.Millisecond}), 100*time.Millisecond)
	if got := strings.Join(order, " "); got != "plan map-0 reduce-0 map-0 reduce-0 reduce-1" {
		t.Errorf("the slot ran %s", got)
	}
}
