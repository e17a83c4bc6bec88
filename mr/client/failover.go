package client

import (
	"context"
	"fmt"
	"time"

	"mrnode/mr/wire"
	"mrnode/mr/wire/rpc"
)

// limits are how long a client waits for what. None of them delays a call that is answered.
type limits struct {
	stagger time.Duration // head start that a node has over the next, when looking for one
	pulse   time.Duration // how often a node that is slow to answer a call is asked whether it lives
	silence time.Duration // how long it may take over that; doubles with each failure, for congested links
	call    time.Duration // most that a call may take on a node that lives
	chunk   time.Duration // the same for moving a chunk
	grace   time.Duration // how long failures are retried without a word
	pause   time.Duration // longest pause between tries
	parting time.Duration // for a call that only tidies up
	renewal time.Duration // between renewals of an upload's lease
}

func defaultLimits() limits {
	return limits{
		stagger: 200 * time.Millisecond,
		pulse:   time.Second,
		silence: 4 * time.Second,
		call:    time.Minute,
		chunk:   15 * time.Minute,
		grace:   2 * time.Second,
		pause:   500 * time.Millisecond,
		parting: 5 * time.Second,
		renewal: rpc.Lease / 4,
	}
}

// call makes a call through whichever node will answer it.
func call[Request, Reply any](ctx context.Context, c *Client, method rpc.Method[Request, Reply], request Request) (reply Reply, err error) {
	err = c.persist(ctx, c.limits.call, func(ctx context.Context, addr string) (err error) {
		reply, err = method.Call(ctx, c.rpc, addr, request)
		return err
	})
	return reply, err
}

// persist runs try, which must be safe to repeat, on one node after another until it is answered.
func (c *Client) persist(ctx context.Context, limit time.Duration, try func(ctx context.Context, addr string) error) error {
	began := time.Now()
	var failure error
	var failedAt string
	for failures := 0; ; failures++ {
		silence := c.limits.silence << min(failures, 3)
		addr, err := c.find(ctx, silence)
		// A fresh client tries a second node even if the first was slow to fail, for that one may be cut off.
		if err == nil && addr == failedAt && !c.served.Load() && time.Since(began) > c.limits.grace {
			return failure
		}
		if err == nil {
			err = c.watch(ctx, addr, limit, silence, try)
		}
		switch {
		case err == nil:
			c.served.Store(true)
			c.waiting.Store(false)
			return nil
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case !wire.HasCode(err, wire.Unavailable):
			return err
		}
		failure, failedAt = err, addr
		if addr != "" {
			c.route.avoid(addr)
		}

		_, known := c.route.view()
		overdue := time.Since(began) > c.limits.grace
		if !c.served.Load() && (addr == "" || overdue && (failures > 0 || len(known) == 1)) {
			return err
		}
		// One node's failure is no outage, however long it took to notice.
		if c.served.Load() && overdue && failures > 0 && !c.waiting.Swap(true) {
			c.notice(fmt.Sprintf("waiting for the cluster: %v", err))
		}
		if !sleep(ctx, min(time.Duration(failures)*c.limits.pause/8, c.limits.pause)) {
			return context.Cause(ctx)
		}
	}
}

// watch runs try, and cuts it short if the node stops showing signs of life. A deadline alone
// could not tell a frozen node from a large chunk on a slow link.
func (c *Client) watch(ctx context.Context, addr string, limit, silence time.Duration, try func(context.Context, string) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	ctx, stop := context.WithTimeoutCause(ctx, limit, noAnswer(addr, limit))
	defer stop()
	go func() {
		for sleep(ctx, c.limits.pulse) {
			if err := c.greet(ctx, addr, silence); err != nil {
				cancel(err)
			}
		}
	}()
	err := try(ctx, addr)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// find gives the node in use, or else the first of the known nodes to answer.
func (c *Client) find(ctx context.Context, silence time.Duration) (string, error) {
	c.route.search.Lock()
	defer c.route.search.Unlock()
	current, addrs := c.route.view()
	if current != "" {
		return current, nil
	}

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type answer struct {
		addr string
		err  error
	}
	answers := make(chan answer, len(addrs))
	// However many nodes are silent, the last is asked before the first is given up.
	stagger := min(c.limits.stagger, silence/time.Duration(2*len(addrs)))
	errs := make(map[string]error)
	for asked := 0; len(errs) < len(addrs); {
		var next <-chan time.Time
		if asked < len(addrs) {
			addr := addrs[asked]
			go func() { answers <- answer{addr, c.greet(ctx, addr, silence)} }()
			asked++
			next = time.After(stagger)
		}
		select {
		case <-next:
		case a := <-answers:
			if a.err == nil {
				c.route.use(a.addr)
				return a.addr, nil
			}
			errs[a.addr] = a.err
		}
	}
	return "", c.explain(addrs, errs)
}

// explain words the failure to reach any of addrs.
func (c *Client) explain(addrs []string, errs map[string]error) error {
	telling := errs[addrs[0]]
	for _, addr := range addrs {
		// A refusal says most to a fresh client. To one that was served, it means only that the address changed hands.
		if wire.HasCode(errs[addr], wire.Unavailable) == c.served.Load() {
			telling = errs[addr]
			break
		}
	}
	if len(addrs) > 1 && wire.HasCode(telling, wire.Unavailable) {
		return fmt.Errorf("none of %d nodes answers: %w", len(addrs), telling)
	}
	return telling
}

// greet checks that a node answers, and learns of its peers.
func (c *Client) greet(ctx context.Context, addr string, silence time.Duration) error {
	ctx, cancel := context.WithTimeoutCause(ctx, silence, noAnswer(addr, silence))
	defer cancel()
	peers, err := rpc.Addresses.Call(ctx, c.rpc, addr, rpc.None{})
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	c.route.learn(peers)
	return err
}

func noAnswer(addr string, within time.Duration) error {
	return wire.Errorf(wire.Unavailable, "the node at %s did not answer within %v", addr, within).
		Fix("Check that it runs and that its port is open, or point --addr at another node.")
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}
