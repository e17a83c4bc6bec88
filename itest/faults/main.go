//go:build linux

// Command faults measures how a cluster of five real nodes bears faults, and prints a Markdown table.
// "make bench-faults" runs it. It fails if a figure misses its target.
//
// The nodes have their default settings, but log at debug level, and times are taken from those logs.
// They are on loopback, except where a row needs each to have a link of its own, which takes root.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"mrnode/itest/lab"
)

const clusterSize = 5

// experiment gives some rows of the table.
type experiment struct {
	name    string
	shape   lab.Shape
	measure func(*rig) ([]row, error)
}

// row is a figure and its target.
type row struct {
	what, must, measured string
	met                  bool
}

type options struct {
	runs, jobs         int
	saturate, idle     time.Duration
	slowNetworkSetting time.Duration
}

func main() {
	log.SetFlags(0)
	experiments := []experiment{
		{"leader", lab.Shape{}, killLeader},
		{"worker", lab.Shape{}, loseWorker},
		{"restart", lab.Shape{}, restartAll},
		{"straggler", lab.Shape{Prepare: labelAllButTheSlowNode}, slowNode},
		{"saturated", lab.Shape{}, saturate},
		{"network", slowNetwork, crossSlowNetwork},
		{"idle", lab.Shape{Network: true}, idle},
		{"history", lab.Shape{}, manyJobs},
	}
	var names []string
	for _, e := range experiments {
		names = append(names, e.name)
	}
	var o options
	list := flag.String("rows", strings.Join(names, ","), "comma-separated `list` of what to measure")
	flag.IntVar(&o.runs, "runs", 10, "repetitions, of which the median counts")
	flag.IntVar(&o.jobs, "jobs", 10_000, "how many jobs the history row runs")
	flag.DurationVar(&o.saturate, "saturate", 5*time.Minute, "how long every core is kept busy")
	flag.DurationVar(&o.idle, "idle", 2*time.Minute, "how long an idle cluster is watched; the default spans one exchange of gossip's whole state")
	flag.DurationVar(&o.slowNetworkSetting, "patience", 10*time.Second, "the nodes' setting for the slow network")
	flag.Parse()
	chosen := strings.Split(*list, ",")
	unknown := slices.ContainsFunc(chosen, func(name string) bool { return !slices.Contains(names, name) })
	if unknown || flag.NArg() > 0 || o.runs < 1 || o.jobs < 10 || o.saturate <= 0 || o.idle <= 0 {
		flag.Usage()
		os.Exit(2)
	}
	experiments = slices.DeleteFunc(experiments, func(e experiment) bool { return !slices.Contains(chosen, e.name) })
	os.Exit(lab.Main(func(l *lab.Lab) int { return report(l, o, experiments) }))
}

func report(l *lab.Lab, o options, experiments []experiment) (status int) {
	fmt.Printf("%d cores, %s/%s, %s; %d nodes; medians of %d\n\n", runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, runtime.Version(), clusterSize, o.runs)
	fmt.Println("| | must | measured | met |\n|---|---|---|---|")
	for _, e := range experiments {
		if err := l.Lacks(e.shape); err != nil {
			log.Printf("skipping %s: %v", e.name, err)
			continue
		}
		began := time.Now()
		rows, err := perform(l, o, e)
		for _, r := range rows {
			verdict := "yes"
			if !r.met {
				verdict, status = "**no**", 1
			}
			fmt.Printf("| %s | %s | %s | %s |\n", r.what, r.must, r.measured, verdict)
		}
		if err != nil {
			log.Printf("%s failed: %v", e.name, err)
			status = 1
		}
		log.Printf("%s took %v", e.name, time.Since(began).Round(time.Second))
	}
	return status
}

func perform(l *lab.Lab, o options, e experiment) ([]row, error) {
	r, err := newRig(context.Background(), l, o, e.shape)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	rows, err := e.measure(r)
	if err != nil || slices.ContainsFunc(rows, func(r row) bool { return !r.met }) {
		log.Print(r.KeepLogs(e.name))
	}
	return rows, err
}

func median(times []time.Duration) time.Duration {
	sorted := slices.Sorted(slices.Values(times))
	return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
}

func seconds(d time.Duration) string { return fmt.Sprintf("%.2f s", d.Seconds()) }

func timeRow(what string, limit time.Duration, times []time.Duration) row {
	measured := fmt.Sprintf("%s (worst %s)", seconds(median(times)), seconds(slices.Max(times)))
	return row{what, fmt.Sprint(limit.Seconds(), " s"), measured, median(times) <= limit}
}
