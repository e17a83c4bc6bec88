package main

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"mrnode/mr/client"
)

// The word count as commands.
const (
	mawkWords  = `mawk '{ for (i = 1; i <= NF; i++) print $i "\t1" }'`
	mawkTotals = `mawk -F '\t' '$1 "" != word { if (n) print word "\t" n; word = $1 ""; n = 0 } { n += $2 } END { if (n) print word "\t" n }'`
)

// copyJob stands for whatever must give the input's lines as they are.
const copyJob = "copy"

const matrixDataset = "mr:matrix"

// runner makes one run on a system, from a directory of input.
type runner func(ctx context.Context, b *bench, system, input, output string) (sample, error)

// matrixRow is a job on a shape of input, through one interface.
type matrixRow struct {
	name, title string
	shape, job  string
	peer        string // empty if there is only the floor
	run         runner
	clusterOnly bool
	noOutput    bool
}

// matrixRows has each shape once through a Go program, and each other interface once on text.
func matrixRows() []matrixRow {
	program := func(name, title, shape, job string, flags ...string) matrixRow {
		return matrixRow{name: name, title: title, shape: shape, job: job, peer: "duckdb",
			run: func(ctx context.Context, b *bench, system, input, output string) (sample, error) {
				return b.measure(ctx, system, job, input, output, flags...)
			}}
	}
	return []matrixRow{
		program("distinct", "word count, all keys distinct", "distinct", "wordcount"),
		program("hot", "secondary sort, half in one key", "hot", "secondary"),
		program("urls-count", "word count of URLs", "urls", "wordcount"),
		program("urls-sort", "sort of URLs", "urls", "sort"),
		program("sorted", "sort of sorted records", "sorted", "sort"),
		program("reversed", "sort of reversed records", "reversed", "sort"),
		program("large", "sort of 1 MB records", "large", "sort"),
		program("tiny", "sort of 8-byte records", "tiny", "sort"),
		program("reducers-1", "sort with 1 reducer", "records", "sort", "--reducers", "1"),
		program("reducers-500", "sort with 500 reducers", "records", "sort", "--reducers", "500"),
		program("files", "word count, files of 10 KB", "files", "wordcount"),
		program("gzip", "word count, gzip files of 10 MB of text", "gzip", "wordcount"),
		program("zstd", "word count, one zstd file", "zstd", "wordcount"),
		program("program", "word count, Go program", "text", "wordcount"),
		{name: "map", title: "word count, mawk in `--map` and `--reduce`", shape: "text", job: "wordcount", peer: "coreutils", run: runCommands},
		{name: "stream", title: "the same in `stream`", shape: "text", job: "wordcount", peer: "coreutils", run: runStream},
		{name: "client", title: "word count, client API, up- and download included", shape: "text", job: "wordcount", peer: "duckdb", run: runClient, clusterOnly: true},
		{name: "put", title: "`put`, to three copies", shape: "text", job: copyJob, run: runPut, clusterOnly: true, noOutput: true},
		{name: "get", title: "`get`", shape: "text", job: copyJob, run: runGet, clusterOnly: true},
		{name: "cat", title: "`cat` to a file", shape: "text", job: copyJob, run: runCat, clusterOnly: true},
	}
}

func runCommands(ctx context.Context, b *bench, system, input, output string) (sample, error) {
	args := []string{"run", "--map", mawkWords, "--reduce", mawkTotals, "-i", place(system, input), "-o", place(system, output)}
	return b.mrnode(ctx, system, nil, slices.Concat(args, b.runFlags)...)
}

// runStream asks for tasks, since Hadoop's defaults would use one core to reduce.
func runStream(ctx context.Context, b *bench, system, input, output string) (sample, error) {
	return b.mrnode(ctx, system, nil, "stream", "-D", "mapreduce.job.reduces=4", "-cmdenv", "LC_ALL=C",
		"-mapper", mawkWords, "-reducer", mawkTotals, "-input", place(system, input), "-output", place(system, output))
}

func runClient(ctx context.Context, b *bench, _, input, output string) (sample, error) {
	tokenFile := filepath.Join(b.data, "token")
	if err := os.WriteFile(tokenFile, []byte(b.fleet.Token), 0o600); err != nil {
		return sample{}, err
	}
	return watch(b.nodePIDs(), func() error {
		c, err := client.Connect(client.Target{Addr: strings.Join(b.fleet.CLI().Addrs, ","), TokenFile: tokenFile})
		if err != nil {
			return err
		}
		defer c.Close()
		_, err = c.Run(ctx, client.Request{Program: b.binaries.Path("wordcount"), Inputs: []string{input}, Output: output})
		return err
	})
}

func runPut(ctx context.Context, b *bench, _, input, _ string) (sample, error) {
	if err := b.forgetDataset(ctx); err != nil {
		return sample{}, err
	}
	b.hasDataset = true
	return b.mrnode(ctx, cluster, nil, "put", input, matrixDataset)
}

func (b *bench) needDataset(ctx context.Context, input string) error {
	if b.hasDataset {
		return nil
	}
	_, err := runPut(ctx, b, cluster, input, "")
	return err
}

func (b *bench) forgetDataset(ctx context.Context) error {
	if !b.hasDataset {
		return nil
	}
	b.hasDataset = false
	_, err := b.fleet.CLI().Run(ctx, "rm", matrixDataset)
	return err
}

func runGet(ctx context.Context, b *bench, _, input, output string) (sample, error) {
	if err := b.needDataset(ctx, input); err != nil {
		return sample{}, err
	}
	return b.mrnode(ctx, cluster, nil, "get", matrixDataset, output)
}

func runCat(ctx context.Context, b *bench, _, input, output string) (sample, error) {
	if err := b.needDataset(ctx, input); err != nil {
		return sample{}, err
	}
	if err := os.Mkdir(output, 0o755); err != nil {
		return sample{}, err
	}
	file, err := os.Create(filepath.Join(output, "part-0"))
	if err != nil {
		return sample{}, err
	}
	defer file.Close()
	cost, err := b.mrnode(ctx, cluster, file, "cat", matrixDataset)
	began := time.Now()
	err = cmp.Or(err, file.Sync())
	cost.seconds += time.Since(began).Seconds()
	return cost, err
}
