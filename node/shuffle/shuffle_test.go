package shuffle

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"mrnode/mr/wire"
	"mrnode/mr/wire/testkit"
)

const plenty = 1 << 30

var (
	small = []int{200, 300}
	mixed = []int{100 << 10, 1, pageSize, 20 << 10}
)

// pair gives a holder of three small maps, and a reducer's node that knows of them.
func pair(t *testing.T) (c *cluster, holder, reducer *node) {
	c = newCluster(t)
	holder, reducer = c.add("holder", 0), c.add("reducer", plenty)
	for range 3 {
		c.runMap(small, holder)
	}
	reducer.Update(testJob, c.sources)
	return c, holder, reducer
}

func TestReducesReadWhatMapsWroteWhateverTheMemory(t *testing.T) {
	for _, memory := range []int64{0, 700 << 10, plenty} {
		t.Run(fmt.Sprint(memory), func(t *testing.T) {
			c := newCluster(t)
			nodes := []*node{c.add("a", memory), c.add("b", memory), c.add("c", memory)}
			a := nodes[0]
			a.Prefetch(testJob, []int{0, 1})
			for m := range 9 {
				c.runMap([][]int{mixed, small, nil}[m/3], nodes[m%3])
				a.Update(testJob, c.sources[m:])
				if used, _ := a.memoryInUse(); used > memory {
					t.Errorf("%d bytes in use, over the budget", used)
				}
			}
			c.sources[4].Output.Digest = 0
			var reduces sync.WaitGroup
			for p := range partitions {
				reduces.Go(func() {
					if err := c.reduce(a, p); err != nil {
						t.Error(err)
					}
				})
			}
			reduces.Wait()
			if used, _ := a.memoryInUse(); used != 0 || a.cached() != 0 || a.requests.Load() != 0 || len(a.blames()) != 0 {
				t.Errorf("%d bytes and %d segments left, %d requests to itself, reports %v", used, a.cached(), a.requests.Load(), a.blames())
			}
			a.Forget(testJob)
			if _, arenas := a.memoryInUse(); arenas != 0 {
				t.Errorf("%d arenas outlast the job", arenas)
			}
		})
	}
}

func TestPrefetchNeedsOneRequestAndOutlivesTheHolder(t *testing.T) {
	c := newCluster(t)
	holder, reducer := c.add("holder", 0), c.add("reducer", plenty)
	for range 3 {
		c.runMap([]int{segmentSize}, holder)
	}
	reducer.Update(testJob, c.sources)
	reducer.Prefetch(testJob, []int{0, 1, 2})
	testkit.Eventually(t, "prefetching", func() bool { return reducer.cached() == 9 })
	holder.server.Close()
	reducer.Prefetch(testJob, []int{0, 1})
	if reducer.cached() != 6 || holder.requests.Load() != 1 {
		t.Errorf("%d segments after %d requests, want 6 after 1", reducer.cached(), holder.requests.Load())
	}
	for m := range c.sources {
		c.sources[m].Holders = nil
	}
	reducer.Update(testJob, c.sources)
	c.expect(reducer, 0, nil)
	reducer.Prefetch(testJob, []int{0, 1}) // a consumed partition is not wanted again
	c.expect(reducer, 1, nil)
	c.expect(reducer, 2, ErrStarved, blame{0, ""}, blame{1, ""}, blame{2, ""})
}

func TestPassingDamageInTransitIsRetried(t *testing.T) {
	c := newCluster(t)
	c.patience = 100 * time.Millisecond
	holder := c.add("holder", 0)
	c.runMap([]int{3, 2}, holder)
	c.runMap([]int{4}, holder)
	random := rand.New(rand.NewPCG(3, 4))
	for round := range 40 {
		reducer := c.add(wire.NodeID(fmt.Sprint("r", round)), plenty)
		position := random.Float64()
		holder.meddle(func(w http.ResponseWriter, _ *http.Request, reply []byte) {
			holder.meddler.Store(nil)
			if at := int(position * float64(len(reply))); round%2 == 0 {
				reply[at] ^= 0x40
			} else {
				reply = reply[:at]
			}
			_, _ = w.Write(reply)
		})
		reducer.Update(testJob, c.sources)
		c.expect(reducer, 0, nil)
	}
}

func TestOneBadMapDoesNotCondemnTheRest(t *testing.T) {
	inTransit := func(damage func(reply []byte, at int) []byte) func(*node, []byte) {
		return func(holder *node, block []byte) {
			holder.meddle(func(w http.ResponseWriter, _ *http.Request, reply []byte) {
				if at := bytes.Index(reply, block); at >= 0 {
					reply = damage(reply, at)
				}
				_, _ = w.Write(reply)
			})
		}
	}
	for name, damage := range map[string]func(holder *node, block []byte){
		"on disk":           (*node).rot,
		"flipped":           inTransit(func(reply []byte, at int) []byte { reply[at]++; return reply }),
		"cut after a block": inTransit(func(reply []byte, at int) []byte { return reply[:at-1] }),
	} {
		for bad := range 2 {
			t.Run(fmt.Sprint(name, bad), func(t *testing.T) {
				t.Parallel()
				c, holder, reducer := pair(t)
				damage(holder, c.blocks[bad][0][1])
				c.expect(reducer, 0, ErrStarved, blame{bad, "holder"})
				if reducer.cached() != 2 {
					t.Errorf("%d good maps were fetched, want 2", reducer.cached())
				}
			})
		}
	}
}

func TestDeadHoldersAreReportedAndPassedOver(t *testing.T) {
	for name, fail := range map[string]func(*node){
		"refusing": func(n *node) { n.server.Close() },
		"stalling": func(n *node) { n.meddle(stall) },
		"emptied":  func(n *node) { _ = n.config.Store.Sweep(wire.Retention{Next: testJob + 1}) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t)
			c.patience = 100 * time.Millisecond
			bad, good, reducer := c.add("bad", 0), c.add("good", 0), c.add("reducer", plenty)
			c.runMap(small, bad, good)
			c.runMap(small, bad)
			c.runMap(small, bad)
			fail(bad)
			reducer.Update(testJob, c.sources)
			if err := c.reduce(reducer, 0); !errors.Is(err, ErrStarved) {
				t.Fatalf("got %v", err)
			}
			if got := reducer.blames(); !slices.Contains(got, blame{1, "bad"}) || !slices.Contains(got, blame{2, "bad"}) {
				t.Fatalf("reported %v, want both lost maps at once", got)
			}
			c.sources = c.sources[:1]
			if err := c.reduce(reducer, 0); err != nil {
				t.Fatal(err)
			}
		})
	}
}

func TestFailureIsReportedAgainOnlyAfterUpdateOrOpen(t *testing.T) {
	c, _, reducer := pair(t)
	c.sources[1].Holders = nil
	lost := blame{1, ""}
	reducer.Update(testJob, c.sources)
	reducer.Prefetch(testJob, []int{0})
	reducer.Prefetch(testJob, []int{0, 1})
	c.expect(reducer, 0, ErrStarved, lost, lost)
	reducer.Update(testJob, c.sources[1:2])
	c.expect(reducer, 0, ErrStarved, lost, lost, lost, lost)
}

func TestUpdateRedirectsOrEndsAWait(t *testing.T) {
	for name, wantErr := range map[string]error{"another holder": nil, "another version": ErrStarved} {
		t.Run(name, func(t *testing.T) {
			c := newCluster(t)
			c.patience = time.Hour
			frozen, good, reducer := c.add("frozen", 0), c.add("good", 0), c.add("reducer", plenty)
			c.runMap(small, frozen, good)
			frozen.meddle(func(w http.ResponseWriter, r *http.Request, reply []byte) {
				moved := wire.MapSource{Output: c.sources[0].Output, Holders: []wire.NodeID{"good"}}
				if wantErr != nil {
					moved.Output.Digest++
				}
				reducer.Update(testJob, []wire.MapSource{moved})
				stall(w, r, reply)
			})
			reducer.Update(testJob, c.sources)
			c.expect(reducer, 0, wantErr)
		})
	}
}

func TestWaitingReduceOutranksPrefetch(t *testing.T) {
	c := newCluster(t)
	c.patience = time.Hour
	holder, reducer := c.add("holder", 0), c.add("reducer", plenty)
	for range 5 {
		c.runMap([]int{1500 << 10}, holder)
	}
	reducer.Update(testJob, c.sources)
	holder.meddle(func(w http.ResponseWriter, r *http.Request, reply []byte) {
		holder.meddler.Store(nil)
		for waiting := false; !waiting; time.Sleep(time.Millisecond) {
			reducer.mu.Lock()
			waiting = len(reducer.job(testJob).waiters) > 0
			reducer.mu.Unlock()
		}
		_, _ = w.Write(reply[:len(reply)-1]) // a prefetch that ran to its end would never finish
		<-r.Context().Done()
	})
	reducer.Prefetch(testJob, []int{1, 2})
	testkit.Eventually(t, "the prefetch", func() bool { return holder.meddler.Load() == nil })
	c.expect(reducer, 0, nil)
}

func TestOwnOutputThatIsBadIsReportedAsSuch(t *testing.T) {
	c := newCluster(t)
	self, other := c.add("self", plenty), c.add("other", 0)
	c.runMap(small, self, other)
	self.Update(testJob, c.sources)
	self.rot(c.blocks[0][0][1])
	c.expect(self, 0, ErrStarved, blame{0, "self"})
	c.expect(self, 0, nil, blame{0, "self"})
}

func TestBadSpillIsFetchedAgainWithoutBlame(t *testing.T) {
	c := newCluster(t)
	holder, reducer := c.add("holder", 0), c.add("reducer", 0)
	c.runMap(mixed, holder)
	reducer.Update(testJob, c.sources)
	reducer.Prefetch(testJob, []int{0, 1})
	testkit.Eventually(t, "prefetching", func() bool { return reducer.cached() == 2 })
	reducer.rot(c.blocks[0][0][0])
	c.expect(reducer, 0, ErrStarved)
	c.expect(reducer, 0, nil)
	c.expect(reducer, 1, nil)
	testkit.Eventually(t, "the spills' space returning", func() bool { return len(reducer.valueLogs()) == 0 })
}

func TestFullDiskIsNotTheHoldersFault(t *testing.T) {
	c := newCluster(t)
	holder, reducer := c.add("holder", 0), c.addWithFloor("reducer", 0, 1<<60)
	c.runMap(small, holder)
	reducer.Update(testJob, c.sources)
	if err := c.reduce(reducer, 0); !wire.HasCode(err, wire.DiskFault) || len(reducer.blames()) > 0 {
		t.Errorf("got %v and reports %v", err, reducer.blames())
	}
}

func TestOpenInputOutlastsForget(t *testing.T) {
	c := newCluster(t)
	holder, reducer := c.add("holder", 0), c.add("reducer", plenty)
	c.runMap(mixed, holder)
	reducer.Update(testJob, c.sources)
	in := testkit.Must(reducer.Open(t.Context(), testJob, 0, []wire.Digest{c.sources[0].Output.Digest}, nil))
	reducer.Forget(testJob)
	if !bytes.Equal(testkit.Must(in.Next(0)), c.blocks[0][0][0]) {
		t.Error(errWrongInput)
	}
	in.Close(false)
	if used, arenas := reducer.memoryInUse(); used != 0 || arenas != 0 {
		t.Errorf("%d bytes and %d arenas left", used, arenas)
	}
}

func TestOpenPulsesWhileBytesArrive(t *testing.T) {
	c, holder, reducer := pair(t)
	var pulsed atomic.Bool
	holder.meddle(stall)
	ctx, cancel := context.WithCancel(t.Context())
	_, err := reducer.Open(ctx, testJob, 0, []wire.Digest{c.sources[0].Output.Digest}, func() { pulsed.Store(true); cancel() })
	if !pulsed.Load() || !errors.Is(err, context.Canceled) {
		t.Errorf("pulsed: %v, error: %v", pulsed.Load(), err)
	}
}

func TestCopyMakesAHolder(t *testing.T) {
	c := newCluster(t)
	rotten, good, heir, reducer := c.add("rotten", 0), c.add("good", 0), c.add("heir", 0), c.add("reducer", plenty)
	c.runMap(mixed, rotten, good)
	rotten.rot(c.blocks[0][2][0])
	if err := heir.Copy(t.Context(), c.sources[0]); err != nil {
		t.Fatal(err)
	}
	c.sources[0].Holders = []wire.NodeID{"rotten"}
	if err := reducer.Copy(t.Context(), c.sources[0]); !wire.HasCode(err, wire.Unavailable) || len(reducer.config.Store.Held()) > 0 {
		t.Errorf("a copy of damaged output ended with %v", err)
	}
	c.sources[0].Holders = []wire.NodeID{"heir"}
	reducer.Update(testJob, c.sources)
	for p := range partitions {
		c.expect(reducer, p, nil)
	}
}

func BenchmarkFetch(b *testing.B) {
	c := newCluster(b)
	holder, reducer := c.add("holder", 0), c.add("reducer", plenty)
	for range 16 {
		c.runMap(slices.Repeat([]int{256 << 10}, 32), holder)
	}
	reducer.Update(testJob, c.sources)
	b.SetBytes(16 * 32 * 256 << 10)
	for b.Loop() {
		c.expect(reducer, 0, nil)
	}
}
