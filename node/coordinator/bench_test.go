package coordinator

import (
	"fmt"
	"maps"
	"math"
	"runtime"
	"slices"
	"syscall"
	"testing"
	"time"

	"mrnode/mr/wire"
	"mrnode/node/orders"
	"mrnode/raftfsm"
)

// weightMixes are a spread of weights, and one heavy pool among light ones, which is the hardest to round.
var weightMixes = map[string][]float64{"spread": {1, 2, 3, 5, 8}, "skewed": {20, 1, 1, 1, 1, 1}}

// sharesOff puts a steady load on a pool of each weight. Of the pools' mean use it gives the greatest distance
// from a share: in slots, and as a part of what that pool is allowed, which is 5% of its share or one slot.
func sharesOff(t testing.TB, nodes int, weights []float64, seconds int) (slots, ofAllowed float64) {
	r, used, total := newRig(t, nodes, 4), make([]float64, len(weights)), 0.0
	for i, weight := range weights {
		r.pools(fmt.Sprintf("%d weight=%g", i, weight))
		job := long(fmt.Sprint(i), "", time.Duration(i*i+1)*300*time.Millisecond)
		job.plan.Maps, total = 300*seconds, total+weight
		r.submit(job)
	}
	r.pass(10 * time.Second)
	for range seconds {
		r.pass(time.Second)
		for i, p := range r.core.Sharing().Pools {
			used[i] += float64(p.Running) / float64(seconds)
		}
	}
	for i, weight := range weights {
		share := float64(4*nodes) * weight / total
		off := math.Abs(used[i] - share)
		slots, ofAllowed = max(slots, off), max(ofAllowed, off/max(1, share/20))
	}
	return slots, ofAllowed
}

// BenchmarkShares runs ten minutes of steady load, and fails if a pool is off its share by over 5% and over one slot.
func BenchmarkShares(b *testing.B) {
	for _, mix := range slices.Sorted(maps.Keys(weightMixes)) {
		for _, nodes := range []int{7, 10, 25} {
			b.Run(fmt.Sprint(mix, "/", 4*nodes, "slots"), func(b *testing.B) {
				for b.Loop() {
					slots, ofAllowed := sharesOff(b, nodes, weightMixes[mix], 600)
					b.ReportMetric(slots, "slots-off")
					b.ReportMetric(ofAllowed, "of-5%-or-a-slot")
					if ofAllowed > 1 {
						b.Errorf("a pool is off its share by %.2f times what is allowed", ofAllowed)
					}
				}
			})
		}
	}
}

// BenchmarkSmallJob reports the virtual time until a small job's first map starts, and until it ends, behind tasks of an hour.
func BenchmarkSmallJob(b *testing.B) {
	for b.Loop() {
		r := newRig(b, 3, 4)
		r.submit(long("ann", "", time.Hour))
		r.pass(time.Minute + time.Millisecond)
		p := r.submit(small("bob"))
		b.ReportMetric(r.finish(p, time.Hour).Seconds(), "s-to-end")
		b.ReportMetric(p.firstStart.Sub(p.submitted).Seconds(), "s-to-start")
	}
}

// BenchmarkScale runs 100 jobs to their end on 1,000 nodes. A decision is an attempt's start, with its end, its entry
// in the state, and its part of the heartbeats and of the rig's own work. The state is the most that was live at once.
func BenchmarkScale(b *testing.B) {
	for _, tasks := range []int{100_000, 1_000_000} {
		b.Run(fmt.Sprint(tasks, "tasks"), func(b *testing.B) {
			for b.Loop() {
				r, began, cpu, most := newRig(b, 1000, 8), time.Now(), cpuTime(b), uint64(0)
				var jobs []*program
				for i := range 100 {
					jobs = append(jobs, r.submit(program{user: fmt.Sprint(i % 20), plan: wire.Plan{Maps: tasks/100 - 100, Reducers: 100}, takes: time.Second}))
				}
				var spent time.Duration
				for _, part := range []float64{0.01, 0.5, 0.98} {
					r.until(time.Hour, func() bool { return float64(r.started) >= part*float64(tasks) })
					spent += time.Since(began)
					most, began = max(most, liveHeap()), time.Now()
				}
				for _, p := range jobs {
					r.finish(p, time.Hour)
				}
				b.ReportMetric(float64(r.started)/(spent+time.Since(began)).Seconds(), "decisions/s")
				b.ReportMetric(float64(r.started)/(cpuTime(b)-cpu).Seconds(), "decisions/cpu-s")
				b.ReportMetric(float64(most)/(1<<20), "MiB-state")
			}
		})
	}
}

// cpuTime is what the process has used on all cores, the collector's part included. Other load on the machine hardly changes it.
func cpuTime(t testing.TB) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		t.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func liveHeap() uint64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}

// BenchmarkHeartbeat is the cost of one node's report to a busy cluster's leader.
func BenchmarkHeartbeat(b *testing.B) {
	for _, nodes := range []int{10, 1000} {
		b.Run(fmt.Sprint(nodes, "nodes"), func(b *testing.B) {
			r := newRig(b, nodes, 1)
			r.submit(long("ann", "", time.Hour))
			r.pass(time.Second)
			for i := 0; b.Loop(); i++ {
				r.report(r.boxes[r.ids[i%nodes]], orders.Report{})
			}
		})
	}
}

// busyRig gives a cluster with eight slots on each node, all taken by a job for every ten nodes.
func busyRig(b *testing.B, nodes int) *rig {
	r := newRig(b, nodes, 8)
	for i := range nodes / 10 {
		r.submit(program{user: fmt.Sprint(i % 20), plan: wire.Plan{Maps: 2000, Reducers: 100}, takes: 1000 * time.Hour})
	}
	r.pass(time.Second)
	return r
}

// BenchmarkEvents is what a busy leader's core spends on a tick, on a change to a job, and on news of a node.
func BenchmarkEvents(b *testing.B) {
	for _, nodes := range []int{100, 1000} {
		r := busyRig(b, nodes)
		measure := func(name string, changes []raftfsm.Change, event func()) {
			b.Run(fmt.Sprint(name, "/", nodes, "nodes"), func(b *testing.B) {
				for b.Loop() {
					r.step(changes, event)
				}
			})
		}
		measure("tick", nil, r.core.Tick)
		measure("job", []raftfsm.Change{{Job: 1}}, func() {})
		measure("node", nil, func() { r.core.Observe(nil, r.ids[:1], nil) })
	}
}

// BenchmarkMessages gives the size of each message that grows with a cluster, and the time to encode and decode it.
func BenchmarkMessages(b *testing.B) {
	const id = "0123456789abcdef"
	attempt := wire.Attempt{ID: wire.AttemptID{Term: wire.Term{Epoch: 1, Raft: 9}, Seq: 1e6}, Job: 1000, Task: wire.TaskID{Kind: wire.MapTask, Index: 5000}, Issued: 1e18}
	progress := orders.Progress{Attempt: attempt.ID, Progress: wire.Progress{Done: 1e7, Total: 1e8, Pulse: 1e5}}
	source := wire.MapSource{Output: wire.MapOutput{Job: 1000, Map: 5000, Digest: math.MaxUint64}, Holders: []wire.NodeID{id}}
	nodes := slices.Repeat([]wire.NodeID{id}, 1000)
	measureMessage(b, "progress-of-8", orders.Report{Progress: slices.Repeat([]orders.Progress{progress}, 8)})
	measureMessage(b, "start", orders.Orders{Start: []wire.Assignment{{Attempt: attempt}}})
	measureMessage(b, "outcome", orders.Report{Ended: []wire.Outcome{{Attempt: attempt, Node: id, Digest: math.MaxUint64, Counters: counters}}})
	measureMessage(b, "sources-of-1000", orders.JobNews{Sources: slices.Repeat([]wire.MapSource{source}, 1000)})
	measureMessage(b, "view-of-1000", orders.View{Keepers: nodes, Roster: nodes})
}

func measureMessage[T any](b *testing.B, name string, message T) {
	data := wire.Marshal(message)
	b.Run(name+"/encode", func(b *testing.B) {
		for b.Loop() {
			wire.Marshal(message)
		}
		b.ReportMetric(float64(len(data)), "bytes")
	})
	b.Run(name+"/decode", func(b *testing.B) {
		for b.Loop() {
			if _, err := wire.Unmarshal[T](data); err != nil {
				b.Fatal(err)
			}
		}
	})
}
