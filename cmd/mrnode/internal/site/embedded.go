package site

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"mrnode/mr/client"
	"mrnode/mr/client/scratch"
	"mrnode/mr/wire"
	"mrnode/node"
)

// embedded is a node in this process, and the directory that holds all that it writes.
type embedded struct {
	dir  *scratch.Dir
	stop func() error // safe to repeat
}

// Embed starts a node in this process, in a scratch directory, that may read whatever the user can.
func Embed(ctx context.Context, config node.Config) (*Site, error) {
	dir, err := scratch.New()
	if err != nil {
		return nil, err
	}
	config.Dir, config.Allow = filepath.Join(dir.Path, "node"), []string{"/"}
	if err := os.Mkdir(config.Dir, 0o700); err != nil {
		return nil, cmp.Or(err, dir.Remove())
	}
	n, err := node.StartEmbedded(config)
	if err != nil {
		return nil, cmp.Or(err, dir.Remove())
	}
	alive, died := context.WithCancelCause(context.WithoutCancel(ctx))
	go func() {
		select {
		case err := <-n.Fatal():
			died(err)
		case <-alive.Done():
		}
	}()
	stop := sync.OnceValue(func() error {
		died(nil)
		return n.Close()
	})
	return &Site{Client: client.Embedded(n.Dial), Alive: alive, node: &embedded{dir, stop}}, nil
}

// place adapts a job to a node that sees the user's own files and does not outlive the job.
func (e *embedded) place(spec wire.JobSpec) wire.JobSpec {
	spec.Inputs = slices.Clone(spec.Inputs)
	for i, input := range spec.Inputs {
		if input.Scheme != wire.Each && input.Scheme != wire.S3 {
			spec.Inputs[i].Scheme = wire.InPlace
		}
	}
	if spec.Output.Scheme != wire.S3 {
		spec.Output = wire.Location{Scheme: wire.InPlace, Path: cmp.Or(spec.Output.Path, filepath.Join(e.dir.Path, "output"))}
	}
	spec.On, spec.Settings.Keep = nil, 0
	return spec
}
