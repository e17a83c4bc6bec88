package driverhost

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"mrnode/cmd/mrnode/internal/stdin"
	"mrnode/mr/client"
	"mrnode/mr/files"
	"mrnode/mr/wire"
)

// openSeries opens the series that belongs to the command's output, or with none to the whole command line.
func (d *drive) openSeries(ctx context.Context, basis string) (*client.Series, error) {
	spec := d.Typed
	here, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	local := spec.Output.Path != "" && (spec.Output.Scheme == wire.Client || spec.Output.Scheme == wire.Shared && d.site.Embedded())
	if local && !filepath.IsAbs(spec.Output.Path) {
		spec.Output.Path = filepath.Join(here, spec.Output.Path)
	}
	if local && d.site.Embedded() {
		parent, name := filepath.Split(filepath.Clean(spec.Output.Path))
		return d.site.Client.SeriesIn(ctx, filepath.Join(parent, "."+name+files.RoundsSuffix), basis)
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
	if !d.site.Embedded() {
		return d.site.Client.Series(ctx, "rounds/"+identity, basis)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return nil, wire.Errorf(wire.Invalid, "there is nowhere to keep the driver's rounds: %v", err).Fix("Give -o, or set XDG_CACHE_HOME.")
	}
	return d.site.Client.SeriesIn(ctx, filepath.Join(cache, "mrnode", "rounds", identity), basis)
}

// basis sums up what the rounds' results rest on. Files go by name, size and time, and objects in S3 by their ETags.
func (d *drive) basis(ctx context.Context) (string, error) {
	spec := d.Job.Spec
	spec.Output = wire.Location{} // by now it may be the last round's
	survey, err := d.site.Survey(ctx, spec)
	if err != nil {
		return "", err
	}
	for i := range survey.Findings {
		survey.Findings[i].Hidden = 0 // what is not read may come and go
	}
	sum := sha256.New()
	sum.Write(d.Binary)
	fmt.Fprintln(sum, digest(d.Typed.Inputs), digest(spec.Args), digest(spec.Params), digest(spec.On), digest(survey.Findings),
		digest(spec.Settings.Format), spec.Settings.ReadHidden, spec.Settings.SkipRecords, spec.Settings.TolerateMaps, spec.Settings.TolerateReduces)
	for i, input := range spec.Inputs {
		switch {
		case stdin.Is(d.Typed.Inputs[i]):
			err = client.HashFiles(sum, []client.File{{Path: input.Path}})
		case input.Scheme == wire.Stored:
			err = d.hashDataset(ctx, sum, input.Path)
		case input.Scheme == wire.Client || input.Scheme == wire.Shared && d.site.Embedded():
			err = hashListing(sum, input.Path, files.NewSieve(spec.Settings))
		}
		if err != nil {
			return "", err
		}
	}
	err = client.HashFiles(sum, d.Job.Files)
	return hex.EncodeToString(sum.Sum(nil)), err
}

func (d *drive) hashDataset(ctx context.Context, sum io.Writer, name string) error {
	datasets, err := d.site.Client.Datasets(ctx)
	if i := slices.IndexFunc(datasets, func(dataset wire.Dataset) bool { return dataset.Name == name }); i >= 0 {
		fmt.Fprintln(sum, datasets[i].ID)
	}
	return err
}

func hashListing(sum io.Writer, pattern string, sieve *files.Sieve) error {
	return files.Walk(files.OS{}, pattern, sieve, func(listed files.File, file *os.File) error {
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
