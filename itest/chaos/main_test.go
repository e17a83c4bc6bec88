//go:build linux

// Package chaos runs jobs on real nodes while they crash, freeze, lose power and lose each other.
// "go test" runs a short set, "make chaos" all of it, and "make soak" one cluster for an hour.
package chaos

import (
	"context"
	"flag"
	"os"
	"strings"
	"testing"
	"time"

	"mrnode/itest/lab"
)

var (
	runs      = flag.Int("runs", 12, "how many seeded runs to make")
	firstSeed = flag.Uint64("seed", 1, "the seed of the first run; the others count up from it")
	long      = flag.Bool("long", false, "also run the tests that take minutes")
	soakTime  = flag.Duration("soak", 0, "for how long TestSoak runs jobs")
)

// patience is short, so that a fault is noticed soon. The false alarms that it brings are more chaos.
const patience = 150 * time.Millisecond

// timeLimit bounds anything that should end by itself.
const timeLimit = 2 * time.Minute

var theLab *lab.Lab

func TestMain(m *testing.M) {
	// The tests mostly wait, so more of them fit than there are cores.
	if err := flag.Set("test.parallel", "5"); err != nil {
		panic(err)
	}
	os.Exit(lab.Main(func(l *lab.Lab) int {
		theLab = l
		return m.Run()
	}))
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func limited(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), timeLimit)
	t.Cleanup(cancel)
	return ctx
}

// start gives a test a cluster of its own, or skips it.
func start(t *testing.T, shape lab.Shape) *lab.Cluster {
	t.Helper()
	if err := theLab.Lacks(shape); err != nil {
		t.Skip(err)
	}
	shape.Patience = patience
	c, err := theLab.Start(limited(t), shape)
	must(t, err)
	t.Cleanup(c.Close)
	keepLogsOnFailure(t, c)
	return c
}

func keepLogsOnFailure(t *testing.T, c *lab.Cluster) {
	t.Cleanup(func() {
		for _, report := range c.Fleet.Crashes() {
			t.Error(report)
		}
		if t.Failed() {
			t.Log(c.KeepLogs(strings.ReplaceAll(t.Name(), "/", "-")))
		}
	})
}
