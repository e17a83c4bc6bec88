package sim

import (
	"container/heap"
	"time"
)

// clock is virtual time. Events that are due at the same moment happen in the order that they were set.
type clock struct {
	now    time.Duration
	events events
	set    int
	steps  int
}

type event struct {
	due    time.Duration
	serial int
	happen func()
}

func (c *clock) after(delay time.Duration, happen func()) {
	c.set++
	heap.Push(&c.events, &event{c.now + delay, c.set, happen})
}

func (c *clock) every(period time.Duration, happen func()) {
	c.after(period, func() {
		happen()
		c.every(period, happen)
	})
}

// pass lets that much time go by.
func (c *clock) pass(span time.Duration) {
	end := c.now + span
	for len(c.events) > 0 && c.events[0].due <= end {
		e := heap.Pop(&c.events).(*event)
		c.now = e.due
		c.steps++
		e.happen()
	}
	c.now = end
}

// events is a [heap.Interface].
type events []*event

func (h events) Len() int      { return len(h) }
func (h events) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h *events) Push(e any)   { *h = append(*h, e.(*event)) }

func (h events) Less(i, j int) bool {
	return h[i].due < h[j].due || h[i].due == h[j].due && h[i].serial < h[j].serial
}

func (h *events) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
