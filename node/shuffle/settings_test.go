package shuffle

import (
	"bytes"
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"mrnode/mr/wire"
	"mrnode/mr/wire/testkit"
	"mrnode/node/pace"
)

func (n *node) set(name, value string) {
	settings := wire.DefaultSettings()
	testkit.Must(0, settings.Set(name, value))
	n.Configure(testJob, settings)
}

func TestParallelCopiesBoundTheNodesPulledFrom(t *testing.T) {
	for _, copies := range []int{1, 2, 20} {
		c := newCluster(t)
		c.patience = time.Hour
		reducer, release := c.add("reducer", plenty), make(chan struct{})
		for i := range copies + 1 {
			holder := c.add(wire.NodeID(fmt.Sprint("h", i)), 0)
			holder.meddle(func(w http.ResponseWriter, _ *http.Request, reply []byte) {
				<-release
				_, _ = w.Write(reply)
			})
			c.runMap(small, holder)
		}
		reducer.set("parallel-copies", fmt.Sprint(copies))
		reducer.Update(testJob, c.sources)
		reduced := make(chan error)
		go func() { reduced <- c.reduce(reducer, 0) }()
		pulling := 0
		testkit.Eventually(t, "pulling", func() bool {
			reducer.mu.Lock()
			defer reducer.mu.Unlock()
			pulling = len(reducer.job(testJob).busy)
			return pulling > 0
		})
		close(release)
		if err := <-reduced; err != nil || pulling != copies {
			t.Errorf("pulled from %d nodes at once, want %d; error: %v", pulling, copies, err)
		}
	}
}

func TestShuffleMemoryBoundsAJobsShare(t *testing.T) {
	c := newCluster(t)
	holder, reducer := c.add("holder", 0), c.add("reducer", 10*pageSize)
	c.runMap([]int{pageSize}, holder)
	reducer.set("shuffle-memory", "20%")
	reducer.Update(testJob, c.sources)
	reducer.Prefetch(testJob, []int{0, 1, 2})
	testkit.Eventually(t, "prefetching", func() bool { return reducer.cached() == 3 })
	if used, _ := reducer.memoryInUse(); used != 2*pageSize {
		t.Errorf("%d bytes are in memory, want %d", used, 2*pageSize)
	}
	c.expect(reducer, 2, nil)
}

func TestCompressedBlocksAreShorterAndStillChecked(t *testing.T) {
	c := newCluster(t)
	holder := c.add("holder", 0)
	text := bytes.Repeat([]byte("words and more words "), 5000)
	c.runMap(small, holder) // which does not compress
	w := testkit.Must(holder.config.Store.CreateMap(testJob, 1))
	_ = w.Put(0, text) // Commit reports it
	output := wire.MapOutput{Job: testJob, Map: 1, Digest: testkit.Must(w.Commit())}
	c.sources, c.blocks = append(c.sources, wire.MapSource{Output: output, Holders: []wire.NodeID{"holder"}}), append(c.blocks, [partitions][][]byte{{text}})
	c.patience = 100 * time.Millisecond
	for _, fromEnd := range []int{1, 3, 10, 20, 30, 36} {
		reducer := c.add(wire.NodeID(fmt.Sprint("r", fromEnd)), plenty)
		var sent atomic.Int64
		holder.meddle(func(w http.ResponseWriter, _ *http.Request, reply []byte) {
			holder.meddler.Store(nil)
			sent.Store(int64(len(reply)))
			reply[len(reply)-fromEnd] ^= 0x10
			_, _ = w.Write(reply)
		})
		reducer.set("shuffle-compress", "true")
		reducer.Update(testJob, c.sources)
		if c.expect(reducer, 0, nil); sent.Load() > 1000 {
			t.Errorf("%d bytes were sent", sent.Load())
		}
	}
}

func TestEitherNodesCapSlowsAFetch(t *testing.T) {
	const rate, size = 256 << 10, 96 << 10
	for _, capped := range []wire.NodeID{"holder", "reducer"} {
		c := newCluster(t)
		nodes := map[wire.NodeID]*node{}
		for _, id := range []wire.NodeID{"holder", "reducer"} {
			if c.cap = nil; id == capped {
				c.cap = pace.New(rate, c.patience)
			}
			nodes[id] = c.add(id, plenty)
		}
		c.runMap([]int{size}, nodes["holder"])
		nodes["reducer"].Update(testJob, c.sources)
		began := time.Now()
		if c.expect(nodes["reducer"], 0, nil); time.Since(began) < time.Second*size/2/rate {
			t.Errorf("with a cap on the %s it took only %v", capped, time.Since(began))
		}
	}
}
