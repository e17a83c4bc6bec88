package runner

import (
	"context"
	"crypto/sha256"
	"io"

	"mrnode/mr/wire"
	"mrnode/mr/wire/blob"
	"mrnode/node/taskproc"
)

// program installs the job's executable and resources, unless this job or another has done so.
func (t *attempt) program(ctx context.Context) (taskproc.Program, error) {
	defer t.keepAlive()()
	return t.cache.program.get(ctx, func() (program taskproc.Program, err error) {
		program.Name, program.Args = t.job.Spec.Name, t.job.Spec.Args
		if program.Path, err = t.install(ctx, t.job.Payload.Programs[0], true); err != nil {
			return program, nodeFault("fetch the job's program", err)
		}
		for _, resource := range t.job.Payload.Resources {
			if err := wire.CheckResourceName(resource.Name); err != nil {
				return program, blame(wire.Hopeless, err)
			}
			path, err := t.install(ctx, resource.Data, resource.Executable)
			if err != nil {
				return program, nodeFault("fetch the job's file "+resource.Name, err)
			}
			program.Resources = append(program.Resources, taskproc.Resource{Name: resource.Name, Path: path})
		}
		return program, nil
	})
}

func (t *attempt) install(ctx context.Context, content wire.Blob, runnable bool) (string, error) {
	config := t.runner.config
	return t.runner.pool.Install(ctx, t.job.ID, sha256.Sum256(wire.Marshal(content)), runnable, func(w io.Writer) error {
		if err := config.Store.Room(content.Size); err != nil {
			return err
		}
		return blob.Copy(ctx, config.Chunks, t.owner(wire.ForControl), content, w)
	})
}
