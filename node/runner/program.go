package runner

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"

	"mrnode/mr/wire"
	"mrnode/mr/wire/blob"
	"mrnode/node/runner/archive"
	"mrnode/node/taskproc"
)

const platform = runtime.GOOS + "/" + runtime.GOARCH

// program installs the job's executable and resources, unless this job or another has done so.
func (t *attempt) program(ctx context.Context) (taskproc.Program, error) {
	defer t.meter.Hold()()
	return t.cache.program.get(ctx, func() (program taskproc.Program, err error) {
		program.Name, program.Args = t.job.Spec.Name, t.job.Spec.Args
		if program.Path, err = t.executable(ctx); err != nil {
			return program, nodeFault("fetch the job's program", err)
		}
		for _, resource := range t.job.Payload.Resources {
			if err := wire.CheckResourceName(resource.Name); err != nil {
				return program, blame(wire.Hopeless, err)
			}
			install := t.install
			if resource.Archive {
				install = t.unpack
			}
			path, err := install(ctx, resource)
			if err != nil {
				return program, nodeFault("fetch the job's file "+resource.Name, err)
			}
			program.Resources = append(program.Resources, taskproc.Resource{Name: resource.Name, Path: path})
		}
		return program, nil
	})
}

func (t *attempt) executable(ctx context.Context) (string, error) {
	if t.job.Spec.Script != nil {
		return t.runner.pool.Self(ctx, t.job.Root)
	}
	i := slices.Index(t.job.Spec.Platforms, platform)
	if i < 0 || i >= len(t.job.Payload.Programs) {
		return "", fmt.Errorf("it is not built for %s", platform)
	}
	return t.install(ctx, wire.Resource{Data: t.job.Payload.Programs[i], Executable: true})
}

func (t *attempt) install(ctx context.Context, r wire.Resource) (string, error) {
	return t.runner.pool.Install(ctx, t.job.Root, sha256.Sum256(wire.Marshal(r.Data)), r.Executable, func(w io.Writer) error {
		return t.fetch(ctx, r.Data, w)
	})
}

func (t *attempt) fetch(ctx context.Context, content wire.Blob, w io.Writer) error {
	if err := t.runner.config.Store.Room(content.Size); err != nil {
		return err
	}
	return blob.Copy(ctx, t.runner.config.Chunks, t.rootOwner(wire.ForControl), content, w)
}

func (t *attempt) unpack(ctx context.Context, r wire.Resource) (string, error) {
	key := sha256.Sum256(wire.Marshal(wire.Resource{Data: r.Data, Executable: r.Executable}))
	return t.runner.pool.InstallTree(ctx, t.job.Root, key, func(dir *os.Root) error {
		spool, err := t.runner.pool.Spool(t.job.Root)
		if err != nil {
			return err
		}
		defer spool.Close()
		if err := t.fetch(ctx, r.Data, spool); err != nil {
			return err
		}
		target := archive.Target{Dir: dir, Executable: r.Executable, Room: t.runner.config.Store.Room, Limits: archive.DefaultLimits()}
		err = target.Unpack(ctx, r.Name, io.NewSectionReader(spool, 0, r.Data.Size))
		if wire.HasCode(err, wire.Invalid) {
			return blame(wire.Hopeless, err)
		}
		return err
	})
}
