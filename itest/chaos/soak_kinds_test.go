//go:build linux

package chaos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"mrnode/itest/fleet"
	"mrnode/mr/wire"
)

// kinds are what the users of a soak do, in turn.
var kinds = []struct {
	name string
	do   func(*chore) error
}{
	{"a Go job with a combiner", (*chore).fold},
	{"a shell job with a combiner", (*chore).shell},
	{"a Go job whose first attempts fail", (*chore).stumble},
	{"a job that is killed", (*chore).kill},
	{"a Go job in total order", (*chore).sort},
	{"a map-only job", (*chore).filter},
	{"a pipeline", (*chore).pipeline},
	{"a job that fails", (*chore).fail},
	{"a Go job with a random mapper", (*chore).spread},
	{"a Hadoop Streaming job", (*chore).stream},
	{"a job that hogs the slots", (*chore).hog},
}

func (c *chore) reducers() string { return fmt.Sprint("--reducers=", 1+c.random.IntN(5)) }

// check runs a job over orders, and checks its output.
func (c *chore) check(orders, want []string, args ...string) error {
	s, err := c.run(orders, args...)
	if err == nil {
		_, err = c.expect(s, want)
	}
	return err
}

func wordsOf(orders []string) []string { return countWords(strings.Join(orders, "")) }

func totalsOf(orders []string) map[string]int {
	totals := map[string]int{}
	for _, order := range orders {
		var customer string
		var amount int
		_, _ = fmt.Sscan(order, &customer, &amount) // newOrders wrote it
		totals[customer] += amount
	}
	return totals
}

func (c *chore) fold() error {
	orders := c.newOrders()
	return c.check(orders, wordsOf(orders), c.Binaries.Path("wordcount"), c.reducers())
}

func (c *chore) spread() error {
	orders := c.newOrders()
	return c.check(orders, orders, c.Binaries.Path("trial"), c.reducers(), "--", "-ids", "sleep=100ms")
}

func (c *chore) shell() error {
	const sum = `awk '{ sum[$1] += $2 } END { for (key in sum) printf "%s\t%.0f\n", key, sum[key] }'`
	orders := c.newOrders()
	return c.check(orders, tabulate(totalsOf(orders)), "--map", `echo mapping >&2; tr ' ' '\t'`, "--combine", sum, "--reduce", sum, c.reducers())
}

func (c *chore) sort() error {
	orders := c.newOrders()
	s, err := c.run(orders, c.Binaries.Path("sort"), c.reducers())
	if err != nil {
		return err
	}
	return c.expectInOrder(s, slices.Sorted(slices.Values(orders)))
}

func (c *chore) filter() error {
	orders := c.newOrders()
	want := slices.DeleteFunc(slices.Clone(orders), func(order string) bool { return !strings.HasSuffix(order, "7\n") })
	return c.check(orders, want, "--map", "grep '7$'")
}

func (c *chore) stream() error {
	orders := c.newOrders()
	input, err := c.place(orders)
	if err != nil {
		return err
	}
	output := c.newOutput(false)
	s, err := c.submit(output, []string{
		"stream", "-D", "mapreduce.job.queuename=" + c.pool, "-D", "stream.map.output.field.separator= ", "-background",
		"-input", input, "-output", output, "-mapper", "sed s/^/LongValueSum:/", "-reducer", "aggregate", "-numReduceTasks", "3",
	})
	if err == nil {
		_, err = c.expect(s, tabulate(totalsOf(orders)))
	}
	return err
}

func (c *chore) pipeline() error {
	orders := c.newOrders()
	totals, sales, customers := totalsOf(orders), map[string]int{}, "name,city\n"
	for _, customer := range slices.Sorted(maps.Keys(totals)) {
		city := fmt.Sprint("city", c.random.IntN(30))
		customers += customer + "," + city + "\n"
		sales[city] += totals[customer]
	}
	var want []string
	for city, sum := range sales {
		want = append(want, fmt.Sprintf("%d\t%s\n", sum, city))
	}
	table := c.newPath(c.Dir)
	input, err := c.place(orders)
	if err := cmp.Or(err, os.WriteFile(table, []byte(customers), 0o644)); err != nil {
		return err
	}
	s, err := c.runTo(c.newOutput(false), c.Binaries.Path("pipeline"), "-i", "orders="+input, "-i", "customers="+table)
	if err == nil {
		_, err = c.expect(s, want)
	}
	return err
}

// trial is a word count that follows rules.
type trial struct {
	submission
	orders []string
	board  fleet.Board
}

func (c *chore) trial(flags []string, rules ...string) (t trial, err error) {
	if t.board, err = fleet.NewBoard(c.Dir); err != nil {
		return t, err
	}
	c.removeLater(string(t.board))
	t.orders = c.newOrders()
	t.submission, err = c.run(t.orders, slices.Concat([]string{c.Binaries.Path("trial"), c.reducers()}, flags, []string{"--", "-board", string(t.board)}, rules)...)
	return t, err
}

// finish checks a trial's output, and that each record was counted once.
func (c *chore) finish(t trial) (wire.JobStatus, error) {
	status, err := c.expect(t.submission, wordsOf(t.orders))
	if counted := status.Counter("trial", "records"); err == nil && counted != int64(len(t.orders)) {
		err = fmt.Errorf("job %s is wrong: it counted %d of %d records", t.id, counted, len(t.orders))
	}
	return status, err
}

func (c *chore) awaitStarts(t trial, count int) error {
	return fleet.Until(c.ctx, func() error {
		if starts := len(t.board.Starts()); starts < count {
			return fmt.Errorf("%d attempts of job %s have started, not %d", starts, t.id, count)
		}
		return nil
	})
}

func (c *chore) stumble() error {
	mishap := []string{"panic", "error", "exit"}[c.random.IntN(3)]
	t, err := c.trial(nil, "spawn task=*-0 first", mishap+" task=*-0 first")
	if err == nil {
		_, err = c.finish(t)
	}
	return err
}

func (c *chore) fail() error {
	t, err := c.trial([]string{"--set=attempts=2"}, "error task=reduce-0 until=go")
	if err != nil {
		return err
	}
	return c.followUp(t, wire.JobFailed)
}

func (c *chore) kill() error {
	t, err := c.trial(nil, "spawn task=map-0", "wait=go task="+[]string{"map-0", "reduce-0"}[c.random.IntN(2)])
	if err != nil {
		return err
	}
	if err := c.awaitStarts(t, 1); err != nil {
		return err
	}
	time.Sleep(time.Duration(c.random.IntN(500)) * time.Millisecond)
	if _, err := c.Client.Kill(c.ctx, t.id); err != nil {
		return err
	}
	return c.followUp(t, wire.JobKilled)
}

// followUp checks that a trial ends in that state with no output. Then it is retried, discarded, or left to expire.
func (c *chore) followUp(t trial, state wire.JobState) error {
	status, err := c.Client.Wait(c.ctx, t.id, nil)
	if err != nil {
		return fmt.Errorf("wait for job %s: %w", t.id, err)
	}
	if status.State != state || state == wire.JobFailed && !strings.Contains(status.Error.Message, "as told") {
		return fmt.Errorf("job %s should be %s, and is %s: %s", t.id, state, status.State, fmt.Sprint(status.Error))
	}
	if c.exists(t.output) {
		return fmt.Errorf("job %s is wrong: it is %s, and has an output", t.id, state)
	}
	switch c.random.IntN(3) {
	case 0:
		_, err = c.Client.Discard(c.ctx, t.id)
	case 1:
		if _, err = c.Client.Set(c.ctx, t.id, "keep=1s"); err != nil { // the call may have been repeated after it took effect
			if status, unknown := c.Client.Status(c.ctx, t.id); unknown == nil && !status.Retryable {
				return nil
			}
		}
	default:
		if err = t.board.Open("go"); err == nil {
			_, err = c.Client.Retry(c.ctx, t.id)
		}
		if err == nil {
			_, err = c.finish(t)
		}
	}
	return err
}

// hog takes every slot that it can get, and holds them while a job of the pool prod runs.
func (c *chore) hog() error {
	c.pool = "batch"
	t, err := c.trial([]string{"--reducers=10", "--set=speculate=false"}, "wait=go task=reduce-*")
	if err != nil {
		return err
	}
	// The gate opens in any case, since a task that has been preempted twice keeps its slot.
	ctx, cancel := context.WithTimeout(c.ctx, 10*time.Second)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = t.board.Open("go") }) // the chore may be over
	_ = fleet.Until(ctx, func() error {
		if !slices.ContainsFunc(t.board.Starts(), func(s fleet.Entry) bool { return s.Task == "reduce-7" }) {
			return errors.New("it has few slots")
		}
		return nil
	})
	c.pool = "prod"
	urgent := c.fold()
	cancel()
	_, err = c.finish(t)
	// Faults stop attempts too, and only the timeline tells those from preemptions.
	detail, unknown := c.Client.Detail(c.ctx, t.id)
	if slices.ContainsFunc(detail.Timeline.Marks, func(mark wire.Span) bool { return mark.Ending == wire.Preempted }) {
		c.tally.add(preemptions, 1)
	}
	return errors.Join(urgent, err, unknown)
}
