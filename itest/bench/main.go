// Command bench measures mrnode against its peers and prints Markdown tables. "make bench" runs it.
//
// A time is a whole process's, from start to exit with its output synced, and is the median of runs that
// take turns with the other systems'. Every run's output must be in order and equal to every other's.
// The peers and inputs are kept in $PEERS_HOME, by default $TMPDIR/peers.
//
// The breadth of inputs and interfaces is measured by
//
//	make bench BENCH='-jobs= -small=false -suites matrix,views'
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/dustin/go-humanize"

	"mrnode/itest/fleet"
)

const clusterSize = 3

// suites are the measurements that -suites adds, by name. Each file enters its own, and sizes its input by -mb.
var suites = map[string]func(*bench, context.Context) error{}

type options struct {
	megabytes, runs int
	jvmRuns         int
	rows            []string
	sizes           []int64
	built           string
	jobs, systems   []string
	small           bool
	suites          []string
	script          string
	runFlags        []string
	nodeFlags       []string
}

func main() {
	log.SetFlags(0)
	o := options{jobs: []string{"wordcount", "sort", "secondary"}, systems: []string{embedded, cluster, "duckdb", hadoop, spark}}
	o.sizes = []int64{1e3, 100e6, 1000e6}
	for _, row := range matrixRows() {
		o.rows = append(o.rows, row.name)
	}
	flag.IntVar(&o.megabytes, "mb", 1000, "size of each input in MB")
	flag.IntVar(&o.runs, "runs", 3, "runs of each job on each system")
	flag.IntVar(&o.jvmRuns, "jvm-runs", 1, "how many of those runs Hadoop and Spark take part in")
	listFlag(&o.jobs, "jobs", append(slices.Clone(o.jobs), "csvsum", "jsonsum"))
	listFlag(&o.systems, "systems", append(slices.Clone(o.systems), "coreutils"))
	flag.BoolVar(&o.small, "small", true, "also measure a 1 KB job and an idle node")
	listFlag(&o.suites, "suites", slices.Sorted(maps.Keys(suites)))
	listFlag(&o.rows, "rows", slices.Clone(o.rows))
	flag.Func("sizes", "comma-separated `sizes` of input for the suites matrix and views (default 1KB,100MB,1000MB)", o.setSizes)
	flag.StringVar(&o.built, "bin", "", "a `directory` that has mrnode and the jobs already built")
	flag.StringVar(&o.script, "script", "itest/bench/peers", "the script that installs and runs the peers")
	runFlags := flag.String("run-flags", "", `more flags for "mrnode run" on the large jobs`)
	nodeFlags := flag.String("node-flags", "", "more flags for the cluster's nodes")
	flag.Parse()
	if flag.NArg() > 0 || o.megabytes < 1 || o.runs < 1 || o.jvmRuns < 1 || len(o.systems) == 0 {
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

func (o *options) setSizes(list string) error {
	o.sizes = nil
	for text := range strings.SplitSeq(list, ",") {
		size, err := humanize.ParseBytes(text)
		if err != nil || size < 1e3 || size > 1e15 {
			return fmt.Errorf("%q is not a size from 1KB to 1PB", text)
		}
		o.sizes = append(o.sizes, int64(size))
	}
	slices.Sort(o.sizes)
	o.sizes = slices.Compact(o.sizes)
	return nil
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
	binaries   fleet.Binaries
	data       string // outputs and the small input; open to the cluster
	fleet      *fleet.Fleet
	clustered  bool
	hasDataset bool // the cluster has [matrixDataset]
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
	if o.built != "" {
		o.built, err = filepath.Abs(o.built)
		b.binaries = fleet.Binaries(o.built)
	} else {
		b.binaries, err = fleet.Build(ctx, filepath.Join(dir, "bin"), "mrnode/cmd/examples/...", "mrnode/itest/bench/jobs/...")
	}
	if err != nil {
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
	if slices.Contains(o.systems, cluster) {
		if err := b.needCluster(ctx); err != nil {
			return err
		}
	}

	fmt.Printf("%d cores, %s/%s, %s\n", runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, runtime.Version())
	if o.small {
		if err := b.measureSmall(ctx); err != nil {
			return err
		}
	}
	for _, name := range o.suites {
		if err := suites[name](&b, ctx); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return b.measureLarge(ctx, inputs)
}

// needCluster starts the nodes, unless they are running.
func (b *bench) needCluster(ctx context.Context) error {
	if b.clustered {
		return nil
	}
	b.clustered = true
	return b.fleet.Grow(ctx, clusterSize)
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
