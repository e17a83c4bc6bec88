//go:build linux

package taskproc

import (
	"errors"
	"io"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"mrnode/mr/wire"
)

func TestInstalledFilesAreSharedAndOutlastTheirJobsBriefly(t *testing.T) {
	config := configIn(t.TempDir())
	defer config.Store.Close()
	config.Linger = time.Minute
	synctest.Test(t, func(t *testing.T) {
		pool, err := New(config)
		must(t, err)
		defer pool.Close()
		if _, err := pool.Install(t.Context(), 1, wire.Hash{}, false, func(io.Writer) error { return io.ErrNoProgress }); !errors.Is(err, io.ErrNoProgress) {
			t.Fatalf("a failed fetch gave %v", err)
		}
		var path string
		fetches := 0
		install := func(job wire.JobID) {
			path, err = pool.Install(t.Context(), job, wire.Hash{}, false, func(io.Writer) error { fetches++; return nil })
			must(t, err)
		}
		keptAfter := func(r wire.Retention, pause time.Duration) bool {
			must(t, pool.Sweep(r))
			time.Sleep(pause)
			_, err := os.Stat(path)
			return err == nil
		}
		install(1)
		install(2)
		if !keptAfter(wire.Retention{Next: 2}, time.Hour) || !keptAfter(wire.Retention{Next: 3}, 59*time.Second) {
			t.Error("the file went while a job used it, or right after")
		}
		install(3)
		if !keptAfter(wire.Retention{Next: 3}, time.Hour) || fetches != 1 {
			t.Errorf("the next job lost the file, or it was fetched %d times", fetches)
		}
		if keptAfter(wire.Retention{Next: 4}, 61*time.Second) {
			t.Error("the file was never evicted")
		}
	})
}
