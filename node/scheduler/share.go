package scheduler

import "cmp"

func (j *Job) demand() int {
	if j.held {
		return j.running
	}
	demand := j.running + max(0, j.Waiting()-j.claims)
	return min(demand, cmp.Or(j.MaxSlots, demand))
}

// shareAt gives the pool's weight times level, held between its minimum and what it can use.
func (p *pool) shareAt(level float64) float64 {
	return min(max(p.Weight*level, p.floor), float64(min(p.limit, p.need)))
}

// findLevel counts each pool's demand, and returns the slots for each unit of weight at which the shares fill the cluster.
func (c *Cluster) findLevel() float64 {
	low, high := 0.0, 0.0
	for _, p := range c.pools {
		high, p.need = max(high, float64(c.slots)/p.Weight), 0
		for _, job := range p.jobs {
			p.need += job.demand()
		}
	}
	const bisections = 80
	for range bisections {
		level, sum := (low+high)/2, 0.0
		for _, p := range c.pools {
			sum += p.shareAt(level)
		}
		if sum > float64(c.slots) {
			high = level
		} else {
			low = level
		}
	}
	return low
}
