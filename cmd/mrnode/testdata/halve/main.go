// Command halve is a driver that halves numbers until none is above a limit, and prints each round's counter.
// Files in the directory that is its argument steer round N:
//
//	hold-N    its tasks wait while this exists
//	fail-N    they fail
//	send-N    they get this file, and fail with its text
//	hurry-N   the loop gives it no time
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"mrnode/mr"
	"mrnode/mr/driver"
)

type number = mr.Pair[string, int64]

func path(what string, round int) string {
	return filepath.Join(os.Args[len(os.Args)-1], what+"-"+strconv.Itoa(round))
}

func exists(what string, round int) bool {
	_, err := os.Stat(path(what, round))
	return err == nil
}

var load = driver.Define("load", mr.Sort(mr.Map(mr.KeyValues(" "), func(_ *mr.Task, line mr.Pair[string, string], emit mr.Emit[string, int64]) error {
	n, err := strconv.ParseInt(line.Value, 10, 64)
	emit(line.Key, n)
	return err
})).AsBinary())

var step = driver.Define("step", mr.WithParams(func(p *mr.Params) mr.Results[string, int64] {
	round, limit := p.Int("round", 0, "the number of the round"), p.Int64("limit", 1, "the largest number that is left alone")
	return mr.MapOnly(mr.Map(mr.Binary[string, int64](), func(t *mr.Task, n number, emit mr.Emit[string, int64]) error {
		for exists("hold", round) {
			time.Sleep(5 * time.Millisecond)
		}
		if exists("fail", round) {
			return errors.New("out of luck")
		}
		if text, err := os.ReadFile("sent"); err == nil {
			return fmt.Errorf("got %q", text)
		}
		if n.Value > limit {
			n.Value /= 2
			t.Count("halve", "halved", 1)
		}
		emit(n.Key, n.Value)
		return nil
	})).AsBinary()
}))

var report = driver.Define("report", mr.Sort(mr.Map(mr.Binary[string, int64](), func(_ *mr.Task, n number, emit mr.Emit[string, int64]) error {
	emit(n.Key, n.Value)
	return nil
})).Reducers(1))

var subtract = driver.Define("subtract", mr.Fold(mr.Union(times("before", 1), times("after", -1)), func(a, b int64) int64 { return a + b }).Reducers(1))

func times(input string, factor int64) mr.Pairs[string, int64] {
	return mr.Map(mr.Binary[string, int64]().Named(input), func(_ *mr.Task, n number, emit mr.Emit[string, int64]) error {
		emit(n.Key, factor*n.Value)
		return nil
	})
}

func main() { driver.Main(halve, load, step, report, subtract) }

func halve(ctx context.Context, d *driver.Driver) error {
	show := d.Params.Bool("show", false, "whether to print the numbers at the end")
	loss := d.Params.Bool("loss", false, "whether to give, in place of the numbers, how much each has lost")
	numbers, err := d.Run(ctx, load, d.Input(""))
	for round := 1; err == nil; round++ {
		if numbers, err = advance(ctx, d, numbers, round); err != nil {
			break
		}
		halved := numbers.Counter("halve", "halved")
		if fmt.Fprintf(os.Stderr, "step %d halved %d\n", round, halved); halved == 0 {
			break
		}
	}
	if err != nil {
		return err
	}
	if show {
		text, err := d.Open(ctx, numbers)
		if err != nil {
			return err
		}
		defer text.Close()
		if _, err := io.Copy(os.Stderr, text); err != nil {
			return err
		}
	}
	if !loss {
		_, err = d.Finish(ctx, report, numbers)
		return err
	}
	before, err := d.Run(ctx, load, d.Input(""))
	if err == nil {
		_, err = d.Finish(ctx, subtract, numbers.As("after"), before.As("before"))
	}
	return err
}

func advance(ctx context.Context, d *driver.Driver, numbers driver.Result, round int) (driver.Result, error) {
	if exists("hurry", round) {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, 100*time.Millisecond)
		defer cancel()
	}
	options := []driver.Option{driver.Set("round", round)}
	if exists("send", round) {
		options = append(options, driver.File(path("send", round), "sent"))
	}
	return d.Advance(ctx, step, numbers, options...)
}
