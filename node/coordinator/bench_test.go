package coordinator

import (
	"fmt"
	"math"
	"runtime"
	"testing"
	"time"

	"mrnode/mr/wire"
	"mrnode/node/orders"
)

// BenchmarkShares reports how far the pool that is furthest from its weight's share is, over ten minutes of steady load.
func BenchmarkShares(b *testing.B) {
	weights := []float64{1, 2, 3, 5, 8}
	for _, nodes := range []int{3, 25} {
		b.Run(fmt.Sprint(4*nodes, "slots"), func(b *testing.B) {
			for b.Loop() {
				r, used := newRig(b, nodes, 4), make([]float64, len(weights))
				for i, weight := range weights {
					r.pools(fmt.Sprintf("%d weight=%g", i, weight))
					job := long(fmt.Sprint(i), "", time.Duration(i*i+1)*300*time.Millisecond)
					job.plan.Maps = 100_000
					r.submit(job)
				}
				const samples = 600
				for range samples {
					r.pass(time.Second)
					for i, p := range r.core.Sharing().Pools {
						used[i] += float64(p.Running) / samples
					}
				}
				worst, ofAllowed := 0.0, 0.0
				for i, weight := range weights {
					share := float64(4*nodes) * weight / 19
					off := math.Abs(used[i] - share)
					worst, ofAllowed = max(worst, off), max(ofAllowed, off/max(1, share/20))
				}
				b.ReportMetric(worst, "slots-off")
				b.ReportMetric(ofAllowed, "of-5%-or-a-slot")
			}
		})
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
				r, began, most := newRig(b, 1000, 8), time.Now(), uint64(0)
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
				b.ReportMetric(float64(most)/(1<<20), "MiB-state")
			}
		})
	}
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
