package main

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/spf13/cobra"

	"mrnode/mr/client"
	"mrnode/mr/client/scratch"
	"mrnode/mr/files"
	"mrnode/mr/wire"
)

// driverFlags say what a driver does with the rounds that it finished before.
type driverFlags struct{ resume, restart bool }

func (f *driverFlags) add(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&f.resume, "resume", false, "a driver keeps its finished rounds, even though its program, parameters or input have changed")
	cmd.Flags().BoolVar(&f.restart, "restart", false, "a driver drops its finished rounds, and starts from the first")
}

func (f *driverFlags) check(name string, isDriver, detach bool) error {
	switch {
	case f.resume && f.restart:
		return misuse("Leave out one or the other.", "--resume keeps a driver's rounds, and --restart drops them")
	case !isDriver && (f.resume || f.restart):
		return misuse(`"mrnode retry" resumes a single job.`, "--resume and --restart are for drivers, and %s is not one", name)
	case isDriver && detach:
		return misuse("Leave it out. If the command is stopped, typing it again goes on from there.", "%s is a driver, whose loop runs in this command, so it cannot be detached", name)
	}
	return nil
}

// drive is one run of a driver: a program whose loop runs here, and asks this command for one job after another.
type drive struct {
	cmd    *cobra.Command
	flags  driverFlags
	typed  wire.JobSpec // as the user gave it
	job    client.Job   // the same with standard input saved; each round is a variation on it
	binary []byte       // for this machine

	dir      *scratch.Dir
	embedded bool
	alive    context.Context // on the embedded node, it outlasts an interrupt
	c        *client.Client
	display  *progress
	series   *client.Series

	asked    map[string]int // how often each round was
	number   int            // of the latest round
	inFlight bool           // a round may be running on the cluster
	finished bool           // the user's output is written
	detail   string         // from the latest round, if it failed
}

// drive runs a driver where the flags say.
func (p *placeFlags) drive(d *drive) (err error) {
	if d.dir, err = scratch.New(); err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, d.dir.Remove()) }()
	if d.embedded = p.embedded(); d.embedded {
		return withEmbedded(d.cmd, p.embeddedConfig(d.job.Spec, d.dir), d.through)
	}
	c, err := p.cluster.connect(d.cmd)
	if err != nil {
		return err
	}
	defer c.Close()
	return d.through(d.cmd.Context(), c, showProgress(d.cmd))
}

// through runs the driver's loop. Its rounds are kept unless it succeeds, or none has finished.
func (d *drive) through(alive context.Context, c *client.Client, display *progress) (err error) {
	d.alive, d.c, d.display, d.asked = alive, c, display, make(map[string]int)
	if err := d.open(d.cmd.Context()); err != nil {
		return err
	}
	defer d.series.Close()
	err = d.serve(d.cmd.Context())
	display.clear()
	if err == nil && !d.finished && d.typed.Output != (wire.Location{}) {
		err = wire.Errorf(wire.Invalid, "%s ended without writing %v", d.typed.Name, d.typed.Output).Fix("A driver writes its output with Finish.")
	}
	if err == nil || errors.Is(err, syscall.EPIPE) {
		return cmp.Or(d.series.Clear(alive), err)
	}
	if d.series.Finished() == 0 && !d.inFlight {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(alive), discardLimit)
		defer cancel()
		_ = d.series.Clear(ctx) // the first error is the one to tell
	} else {
		say("%s kept in %v; the same command goes on from there", plural(d.series.Finished(), "finished round"), d.series)
	}
	return err
}

// open finds the rounds that this command finished before, if it was stopped.
func (d *drive) open(ctx context.Context) error {
	basis, err := d.basis(ctx)
	if err != nil {
		return refusal{d.typed.Name, err}
	}
	if d.series, err = d.openSeries(ctx, basis); err != nil {
		return err
	}
	if err := d.settle(ctx); err != nil {
		d.series.Close()
		return err
	}
	return nil
}

func (d *drive) settle(ctx context.Context) error {
	finished := d.series.Finished()
	switch {
	case finished > 0 && d.series.Stale() && !d.flags.resume && !d.flags.restart:
		return wire.Errorf(wire.Conflict, "%s finished %s before, but its program, parameters, files or input have changed since", d.typed.Name, plural(finished, "round")).
			Fix("Add --restart to drop them, or --resume to go on from them all the same. They are in %v.", d.series)
	case finished > 0 && !d.flags.restart:
		say("%s goes on after %s", d.typed.Name, plural(finished, "finished round"))
		return nil
	}
	// The output is written last, which is too late to find it in the way.
	if _, err := d.c.Survey(ctx, d.placed(d.job.Spec)); err != nil {
		return refusal{d.typed.Name, err}
	}
	if d.flags.restart || d.series.Stale() {
		return d.series.Clear(ctx)
	}
	return nil
}

// placed adapts a job to where it runs.
func (d *drive) placed(spec wire.JobSpec) wire.JobSpec {
	if d.embedded {
		return inPlace(spec, d.dir)
	}
	return spec
}

// openSeries opens the series that belongs to the command's output, or with none to the whole command line.
func (d *drive) openSeries(ctx context.Context, basis string) (*client.Series, error) {
	spec := d.typed
	here, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	local := spec.Output.Path != "" && (spec.Output.Scheme == wire.Client || spec.Output.Scheme == wire.Shared && d.embedded)
	if local && !filepath.IsAbs(spec.Output.Path) {
		spec.Output.Path = filepath.Join(here, spec.Output.Path)
	}
	if local && d.embedded {
		parent, name := filepath.Split(filepath.Clean(spec.Output.Path))
		return d.c.SeriesIn(ctx, filepath.Join(parent, "."+name+".mrnode-rounds"), basis)
	}

	host, _ := os.Hostname() // it only tells machines apart
	var identity string
	switch {
	case spec.Key != "":
		identity = digest(spec.Key)
	case local:
		identity = digest([]string{host, filepath.Clean(spec.Output.Path)})
	case spec.Output.Path != "":
		identity = digest(spec.Output)
	default:
		identity = digest([]string{host, here, spec.Name, digest(spec.Inputs), digest(spec.Args), digest(spec.Params)})
	}
	if !d.embedded {
		return d.c.Series(ctx, "rounds/"+identity, basis)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, wire.Errorf(wire.Invalid, "there is nowhere to keep the driver's rounds: %v", err).Fix("Give -o, or set XDG_CACHE_HOME.")
	}
	return d.c.SeriesIn(ctx, filepath.Join(cache, "mrnode", "rounds", identity), basis)
}

// basis sums up what the rounds' results rest on. Files on this machine go by name, size and time, and those on nodes and S3 by number and size.
func (d *drive) basis(ctx context.Context) (string, error) {
	spec := d.job.Spec
	spec.Output = wire.Location{} // by now it may be the last round's
	survey, err := d.c.Survey(ctx, d.placed(spec))
	if err != nil {
		return "", err
	}
	sum := sha256.New()
	sum.Write(d.binary)
	fmt.Fprintln(sum, digest(d.typed.Inputs), digest(spec.Args), digest(spec.Params), digest(spec.On), digest(survey.Findings),
		digest(spec.Settings.Format), spec.Settings.SkipRecords, spec.Settings.TolerateMaps, spec.Settings.TolerateReduces)
	for i, input := range spec.Inputs {
		switch {
		case isStdin(d.typed.Inputs[i]):
			err = client.HashFiles(sum, []client.File{{Path: input.Path}})
		case input.Scheme == wire.Stored:
			err = d.hashDataset(ctx, sum, input.Path)
		case input.Scheme == wire.Client || input.Scheme == wire.Shared && d.embedded:
			err = hashListing(sum, input.Path)
		}
		if err != nil {
			return "", err
		}
	}
	err = client.HashFiles(sum, d.job.Files)
	return hex.EncodeToString(sum.Sum(nil)), err
}

func (d *drive) hashDataset(ctx context.Context, sum io.Writer, name string) error {
	datasets, err := d.c.Datasets(ctx)
	if i := slices.IndexFunc(datasets, func(dataset wire.Dataset) bool { return dataset.Name == name }); i >= 0 {
		fmt.Fprintln(sum, datasets[i].ID)
	}
	return err
}

func hashListing(sum io.Writer, pattern string) error {
	return files.Walk(files.OS{}, pattern, func(listed files.File, file *os.File) error {
		info, err := file.Stat()
		if err == nil {
			fmt.Fprintf(sum, "%q %d %d\n", listed.Path, listed.Size, info.ModTime().UnixNano())
		}
		return err
	})
}

// digest gives a short name to a message without maps.
func digest[T any](message T) string {
	sum := sha256.Sum256(wire.Marshal(message))
	return hex.EncodeToString(sum[:8])
}
