package sim

import (
	"math/rand/v2"
	"time"
)

// dice is a run's only source of chance.
type dice struct{ *rand.Rand }

func (d dice) chance(percent int) bool { return d.IntN(100) < percent }

func (d dice) upTo(most time.Duration) time.Duration { return time.Duration(d.Int64N(int64(most))) }

func oneOf[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }
