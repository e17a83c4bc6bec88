package store

import (
	"testing"
	"testing/synctest"
	"time"

	"mrnode/mr/wire"
	"mrnode/mr/wire/testkit"
)

func TestProgramCanBeReusedForAWhileAfterItsJob(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir := t.TempDir()
		s := testkit.Must(Open(dir, Options{Linger: time.Minute}))
		defer s.Close()
		data := noise(1, 1000)
		of := func(job wire.JobID) Chunk { return chunkOf(job, wire.ForControl, data) }
		check(t, s.PutChunk(of(1), data))
		check(t, s.Sweep(wire.Retention{Next: 2}))
		time.Sleep(59 * time.Second)
		check(t, s.ReuseChunk(of(2)))
		time.Sleep(time.Hour)
		check(t, s.ReuseChunk(of(3)))

		flip(s.chunkPath(of(3)), 0)
		wantCode(t, s.ReuseChunk(of(4)), wire.NotFound)

		check(t, s.PutChunk(of(4), data))
		check(t, s.Sweep(wire.Retention{Next: 5}))
		time.Sleep(61 * time.Second)
		if left := glob(dir, "chunks/*"); len(left) > 0 {
			t.Errorf("left behind: %v", left)
		}
	})
}
