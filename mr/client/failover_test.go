package client

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"mrnode/mr/wire"
	"mrnode/mr/wire/rpc"
)

var faults = map[string]func(*fakeNode) *atomic.Bool{
	"dead":     func(n *fakeNode) *atomic.Bool { return &n.dead },
	"frozen":   func(n *fakeNode) *atomic.Bool { return &n.frozen },
	"headless": func(n *fakeNode) *atomic.Bool { return &n.headless },
}

func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	t.Cleanup(cancel)
	return ctx
}

func TestWaitCarriesOnThroughANodeThatItLearnedOf(t *testing.T) {
	for name, fault := range faults {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFakeCluster(t, 3)
			f.setState(wire.JobRunning)
			f.before = func(n *fakeNode, path string) {
				if n != f.nodes[0] && path == string(rpc.Wait) {
					f.setState(wire.JobSucceeded)
				}
			}
			status, err := f.client(0).Wait(bounded(t), theJob, func(wire.JobStatus) { fault(f.nodes[0]).Store(true) })
			if err != nil || status.State != wire.JobSucceeded {
				t.Fatalf("got %q, %v", status.State, err)
			}
			if told := f.told(); len(told) > 0 {
				t.Errorf("told %q, though another node answered at once", told)
			}
		})
	}
}

func TestFreshClientGetsPastABrokenFirstNode(t *testing.T) {
	for name, fault := range faults {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFakeCluster(t, 2)
			fault(f.nodes[0]).Store(true)
			if _, err := f.client(0, 1).Status(bounded(t), theJob); err != nil {
				t.Fatal(err)
			}
		})
	}
}

func TestFreshClientGivesUpAndSaysWhy(t *testing.T) {
	for name, want := range map[string]string{"dead": "none of 2 nodes answers", "frozen": "did not answer", "headless": "no majority"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFakeCluster(t, 2)
			for _, n := range f.nodes {
				faults[name](n).Store(true)
			}
			_, err := f.client(0, 1).Status(bounded(t), theJob)
			if !wire.HasCode(err, wire.Unavailable) || !strings.Contains(err.Error(), want) || len(f.told()) > 0 {
				t.Fatalf("got %v, after notices %q", err, f.told())
			}
		})
	}
}

func TestWrongTokenOutranksADeadNode(t *testing.T) {
	f := newFakeCluster(t, 2)
	f.nodes[0].dead.Store(true)
	f.nodes[1].denies.Store(true)
	if _, err := f.client(0, 1).Status(bounded(t), theJob); !wire.HasCode(err, wire.Denied) {
		t.Fatalf("got %v", err)
	}
}

func TestWaitRidesOutTheLossOfEveryNodeAndSaysSoOnce(t *testing.T) {
	f := newFakeCluster(t, 3)
	f.setState(wire.JobRunning)
	var triesSinceNotice atomic.Int32
	f.before = func(*fakeNode, string) {
		if len(f.told()) > 0 && triesSinceNotice.Add(1) == 20 {
			f.setState(wire.JobSucceeded)
			f.nodes[2].dead.Store(false)
		}
	}
	status, err := f.client(0).Wait(bounded(t), theJob, func(wire.JobStatus) {
		f.nodes[0].dead.Store(true)
		f.nodes[1].denies.Store(true) // its address went to another cluster's node
		f.nodes[2].dead.Store(true)
	})
	if err != nil || status.State != wire.JobSucceeded {
		t.Fatalf("got %q, %v", status.State, err)
	}
	if told := f.told(); len(told) != 1 || !strings.Contains(told[0], "none of 3 nodes answers") {
		t.Errorf("told %q", told)
	}
}

func TestSlowCallOnALivingNodeIsNotCutShort(t *testing.T) {
	f := newFakeCluster(t, 2)
	var calls atomic.Int32
	f.before = func(_ *fakeNode, path string) {
		if path == string(rpc.Status) {
			calls.Add(1)
			time.Sleep(700 * time.Millisecond) // longer than a node may be silent
		}
	}
	if _, err := f.client(0).Status(bounded(t), theJob); err != nil || calls.Load() != 1 {
		t.Fatalf("got %v after %d calls", err, calls.Load())
	}
}

func TestCancellingEndsAWaitForTheCluster(t *testing.T) {
	f := newFakeCluster(t, 1)
	f.setState(wire.JobRunning)
	ctx, cancel := context.WithCancel(bounded(t))
	f.before = func(*fakeNode, string) {
		if len(f.told()) > 0 {
			cancel()
		}
	}
	_, err := f.client(0).Wait(ctx, theJob, func(wire.JobStatus) { f.nodes[0].dead.Store(true) })
	if !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
}
