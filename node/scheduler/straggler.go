package scheduler

import (
	"time"

	"mrnode/mr/wire"
	"mrnode/raftfsm"
)

const (
	// taskOverhead is the fixed cost of a task, as the input that takes as long.
	taskOverhead = 64 << 10
	// tooYoung is the age under which an attempt's pace says little, and a backup would gain less.
	tooYoung = 500 * time.Millisecond
)

// Straggles reports whether a backup that started now would be likely to beat a running attempt,
// going by how long the finished tasks of its step took for their input.
func Straggles(pace raftfsm.Pace, elapsed time.Duration, progress wire.Progress) bool {
	if pace.Attempts == 0 || elapsed < tooYoung {
		return false
	}
	size := progress.Total
	if size == 0 {
		size = pace.Bytes / pace.Attempts
	}
	expected := float64(pace.Time) * float64(size+taskOverhead) / float64(pace.Bytes+pace.Attempts*taskOverhead)
	spent := float64(elapsed)
	if spent > 3*expected {
		return true // whatever it says: work after the last byte is read does not show in its progress
	}
	if progress.Done == 0 {
		return spent > 1.5*expected
	}
	projected := spent * float64(size) / float64(progress.Done)
	return projected > 2*expected && projected-spent > expected
}
