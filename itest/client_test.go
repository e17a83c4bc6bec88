package itest

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"mrnode/mr/client"
	"mrnode/mr/wire"
)

// A Go program does what the commands do, and finds the node as they would, by its directory alone.
func TestGoClient(t *testing.T) {
	r := newCluster(t, 1)
	c, err := client.Connect(client.Target{Dir: r.Nodes[0].Dir})
	r.must(err)
	defer c.Close()
	input := filepath.Join(r.dir, "words.txt")
	r.must(os.WriteFile(input, []byte("to be or not to be\n"), 0o644))
	const want = "be\t2\nnot\t1\nor\t1\nto\t2\n"
	request := client.Request{Program: binaries.Path("wordcount"), Inputs: []string{input}, Reducers: 1}

	t.Run("submit and wait", func(t *testing.T) {
		var out strings.Builder
		request := request
		request.Stdout = &out
		job, err := c.Run(r.ctx, request)
		if err != nil || out.String() != want || job.Counter("mrnode", "map-output-records") != 6 || job.Reduces.Done != 1 || job.User == "" {
			t.Errorf("got %v, %q and %+v", err, &out, job)
		}
		request.Set = []string{"prioriti=high"}
		if _, err := c.Run(r.ctx, request); !wire.HasCode(err, wire.Misused) || !strings.Contains(wire.AsError(err).Remedy, "priority") {
			t.Errorf("a misspelt setting gave %v", err)
		}
	})

	t.Run("submit and go on", func(t *testing.T) {
		request := request
		request.Output, request.Set = filepath.Join(r.dir, "counts"), []string{"paused=true"}
		id, err := c.Start(r.ctx, request)
		if err != nil {
			t.Fatal(err)
		}
		waiting, giveUp := context.WithCancel(r.ctx)
		defer giveUp()
		if _, err := c.Finish(waiting, id, func(client.Status) { giveUp() }, nil); !errors.Is(err, context.Canceled) {
			t.Fatalf("waiting for a paused job gave %v", err)
		}
		if job, err := c.Set(r.ctx, id, "paused=false", "priority=high"); err != nil || job.Settings.Priority != 1 {
			t.Fatalf("got %v and %+v", err, job)
		}
		_, err = c.Finish(r.ctx, id, nil, nil)
		if got, _ := os.ReadFile(filepath.Join(request.Output, "part-00000")); err != nil || string(got) != want {
			t.Errorf("got %v and %q", err, got)
		}
	})

	t.Run("series", func(t *testing.T) {
		// loop counts the words, and then those of that count, as a new process would.
		loop := func(basis string) (series *client.Series, last client.Status) {
			series, err := c.Series(r.ctx, "loop", basis)
			if err != nil {
				t.Fatal(err)
			}
			request := request
			for _, round := range []string{"first", "second"} {
				if last, err = series.Run(r.ctx, round, request); err != nil {
					t.Fatal(err)
				}
				request.Inputs = []string{series.Output(round).String()}
			}
			return series, last
		}
		series, first := loop("a")
		r.must(series.Remove(r.ctx, "first"))
		series, again := loop("b")
		if again.ID != first.ID || again.Counter("mrnode", "map-output-records") != 8 || series.Finished() != 2 || !series.Stale() {
			t.Errorf("after job %v, the loop ended with %+v and %d rounds", first.ID, again, series.Finished())
		}
		r.must(series.Clear(r.ctx))
		if left, err := c.Datasets(r.ctx); err != nil || len(left) > 0 {
			t.Errorf("got %v, and these are left: %v", err, left)
		}
		if series, anew := loop("b"); anew.ID == first.ID || series.Stale() {
			t.Errorf("job %v was passed off as that of a new series", anew.ID)
		}
	})
}
