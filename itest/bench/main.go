// Command bench measures mrnode against its peers and prints Markdown tables. "make bench" runs it.
//
// A time is a whole process's, from start to exit with its output synced, and is the median of runs that
// take turns with the other systems'. Every run's output must be in order and equal to every other's.
// The peers and inputs are kept in $PEERS_HOME, by default $TMPDIR/peers.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"mrnode/itest/fleet"
)

const clusterSize = 3

type options struct {
	megabytes, runs int
	files           int
	jobs, systems   []string
	small           bool
	datasets        bool
	gzip            bool
	bounded         int
	script          string
	runFlags        []string
	nodeFlags       []string
}

func main() {
	log.SetFlags(0)
	o := options{jobs: []string{"wordcount", "sort", "secondary"}, systems: []string{embedded, cluster, "duckdb", "hadoop"}}
	flag.IntVar(&o.megabytes, "mb", 1000, "size of each input in MB")
	flag.IntVar(&o.runs, "runs", 3, "runs of each job on each system")
	listFlag(&o.jobs, "jobs", append(slices.Clone(o.jobs), "csvsum", "jsonsum"))
	listFlag(&o.systems, "systems", append(slices.Clone(o.systems), "spark", "coreutils"))
	flag.BoolVar(&o.small, "small", true, "also measure a 1 KB job and an idle node")
	flag.IntVar(&o.files, "files", 0, "also count the words of this many files of 2 KB, such as 100000, against those of one")
	flag.BoolVar(&o.datasets, "datasets", false, "also measure put, and a word count from mr: against shared:, on the cluster")
	flag.BoolVar(&o.gzip, "gzip", false, "also count the words of gzip files, against zcat of them plus the plain job")
	flag.IntVar(&o.bounded, "bounded", 0, "also sort this many `MB`, such as 10000, and -mb, with --memory 256MiB")
	flag.StringVar(&o.script, "script", "itest/bench/peers", "the script that installs and runs the peers")
	runFlags := flag.String("run-flags", "", `more flags for "mrnode run" on the large jobs`)
	nodeFlags := flag.String("node-flags", "", "more flags for the cluster's nodes")
	flag.Parse()
	if flag.NArg() > 0 || o.megabytes < 1 || o.runs < 1 || o.files < 0 || len(o.systems) == 0 {
		flag.Usage()
		os.Exit(2)
	}
	o.runFlags, o.nodeFlags = strings.Fields(*runFlags), strings.Fields(*nodeFlags)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, o)
	stop()
	if err != nil {
		log.Fatal("bench: ", err)
	}
}

// listFlag defines a flag that picks from choices.
func listFlag(list *[]string, name string, choices []string) {
	help := fmt.Sprintf("comma-separated `list` from %s (default %s)", strings.Join(choices, ", "), strings.Join(*list, ","))
	flag.Func(name, help, func(text string) error {
		*list = strings.Fields(strings.ReplaceAll(text, ",", " "))
		for i, item := range *list {
			if !slices.Contains(choices, item) || slices.Contains((*list)[:i], item) {
				return fmt.Errorf("%q is unknown or repeated", item)
			}
		}
		return nil
	})
}

// bench is what the measurements share.
type bench struct {
	options
	binaries fleet.Binaries
	data     string // outputs and the small input; open to the cluster
	fleet    *fleet.Fleet
}

func run(ctx context.Context, o options) error {
	b := bench{options: o}
	inputs, err := b.prepare(ctx)
	if err != nil {
		return err
	}
	dir, err := fleet.TempDir("")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if b.binaries, err = fleet.Build(ctx, filepath.Join(dir, "bin"), "mrnode/cmd/examples/...", "mrnode/itest/bench/jobs/..."); err != nil {
		return err
	}
	b.data = filepath.Join(dir, "data")
	if err := os.Mkdir(b.data, 0o755); err != nil {
		return err
	}
	flags := append([]string{"--allow", b.data, "--allow-write", b.data}, o.nodeFlags...)
	if len(inputs) > 0 {
		flags = append(flags, "--allow", filepath.Dir(inputs[0]))
	}
	b.fleet = fleet.New(b.binaries, dir, flags...)
	defer b.fleet.Close()
	if slices.Contains(o.systems, cluster) || o.datasets {
		if err := b.fleet.Grow(ctx, clusterSize); err != nil {
			return err
		}
	}

	fmt.Printf("%d cores, %s/%s, %s\n", runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, runtime.Version())
	if o.small {
		if err := b.measureSmall(ctx); err != nil {
			return err
		}
	}
	if err := b.measureManyFiles(ctx); err != nil {
		return err
	}
	if err := b.measureGzip(ctx); err != nil {
		return err
	}
	if err := b.measureDatasets(ctx); err != nil {
		return err
	}
	if err := b.measureBounded(ctx); err != nil {
		return err
	}
	return b.measureLarge(ctx, inputs)
}

// printTable prints Markdown, with every column but the first aligned right.
func printTable(title string, rows [][]string) {
	fmt.Printf("\n%s\n\n", title)
	for i, row := range rows {
		fmt.Println("|", strings.Join(row, " | "), "|")
		if i == 0 {
			fmt.Println("|---|" + strings.Repeat("---:|", len(row)-1))
		}
	}
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
}
