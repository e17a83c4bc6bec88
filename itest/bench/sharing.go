package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"mrnode/itest/fleet"
)

var (
	emptyTasks = flag.Int("tasks", 20_000, "empty tasks in the suite tasks")
	fleetSize  = flag.Int("nodes", 50, "nodes in the suite fleet")
)

func init() {
	suites["tasks"] = (*bench).measureEmptyTasks
	suites["preempt"] = (*bench).measurePreemption
	suites["fleet"] = (*bench).measureFleet
}

// census gives the arguments of "mrnode run" for a job of so many tasks, each of which takes hold.
func (b *bench) census(tasks int, hold time.Duration, flags ...string) ([]string, error) {
	input := filepath.Join(b.data, fmt.Sprintf("census-%d.txt", tasks))
	args := slices.Concat([]string{b.binaries.Path("census"), "-i", "shared:" + input, "--reducers", "1"}, flags, []string{"--", "-hold", hold.String()})
	return args, os.WriteFile(input, []byte(strings.Repeat("x\n", tasks)), 0o644)
}

// measureEmptyTasks prints how many tasks that do nothing go through the cluster in a second.
func (b *bench) measureEmptyTasks(ctx context.Context) error {
	if err := b.needCluster(ctx); err != nil {
		return err
	}
	args, err := b.census(*emptyTasks, 0)
	if err != nil {
		return err
	}
	var rates, costs []float64
	cli := b.fleet.CLI()
	for range b.runs {
		began, used := time.Now(), nodesCPU(b.fleet)
		if _, err := cli.Run(ctx, append([]string{"run"}, args...)...); err != nil {
			return err
		}
		rates = append(rates, float64(*emptyTasks)/time.Since(began).Seconds())
		costs = append(costs, float64((nodesCPU(b.fleet)-used).Microseconds())/float64(*emptyTasks))
		jobs, err := cli.Jobs(ctx)
		if err != nil {
			return err
		}
		if done := jobs[len(jobs)-1].Maps.Done; done != *emptyTasks {
			return fmt.Errorf("the job ran %d maps, not %d", done, *emptyTasks)
		}
	}
	printTable(fmt.Sprintf("%d empty maps on three nodes, from the client's start to its exit; median of %d runs.", *emptyTasks, b.runs), [][]string{
		{"measure", "result"},
		{"tasks a second", fmt.Sprintf("%.0f", median(rates))},
		{"the nodes' own CPU time for each", fmt.Sprintf("%.0f µs", median(costs))},
	})
	return nil
}

// measurePreemption prints how long a 1 KB job takes while every slot runs a task of an hour.
func (b *bench) measurePreemption(ctx context.Context) error {
	if err := b.needCluster(ctx); err != nil {
		return err
	}
	cli := b.fleet.CLI()
	slots, err := countSlots(ctx, cli)
	if err != nil {
		return err
	}
	args, err := b.census(2*slots, time.Hour, "-o", "mr:census")
	if err != nil {
		return err
	}
	long, err := cli.Submit(ctx, args...)
	if err != nil {
		return err
	}
	if _, err := cli.Await(ctx, long, func(info fleet.JobInfo) bool { return info.Maps.Running == slots }); err != nil {
		return err
	}
	input := filepath.Join(b.data, "behind.txt")
	if err := os.WriteFile(input, []byte(strings.Repeat("to be or not to be\n", 54)), 0o644); err != nil {
		return err
	}
	seconds, err := b.timeMrnode(ctx, cluster, "wordcount", []string{"-i", input})
	if err != nil {
		return err
	}
	printTable("A 1 KB word count while every slot runs a task of an hour, with the default timeout of 30 s.", [][]string{
		{"measure", "result"}, {"start to exit", fmt.Sprintf("%.1f s", seconds)},
	})
	_, err = cli.Run(ctx, "kill", long)
	return err
}

func countSlots(ctx context.Context, cli fleet.CLI) (slots int, err error) {
	nodes, err := cli.Nodes(ctx)
	for _, n := range nodes {
		slots += n.Slots
	}
	return slots, err
}

// measureFleet prints how a cluster of many nodes forms, works and idles. They are started one after another, with no pause.
func (b *bench) measureFleet(ctx context.Context) error {
	dir, err := fleet.TempDir("")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	many := fleet.New(b.binaries, dir, "--slots=1", "--memory=256MiB", "--allow", b.data)
	defer many.Close()
	if err := many.Grow(ctx, 1); err != nil {
		return err
	}
	for len(many.Nodes) < *fleetSize {
		n, err := many.Add()
		if err == nil {
			err = n.Start()
		}
		if err != nil {
			return err
		}
	}
	lastStart := time.Now()
	if err := many.Settle(ctx); err != nil {
		return err
	}
	joined := time.Since(lastStart)

	args, err := b.census(*fleetSize, time.Second)
	if err != nil {
		return err
	}
	// Only winners are counted, so a backup would hide the node that it beat.
	counts, err := many.CLI().Run(ctx, append([]string{"run", "--set=speculate=false"}, args...)...)
	if err != nil {
		return err
	}
	var used time.Duration
	for range 2 { // the first lets the job's end die down
		before := nodesCPU(many)
		select {
		case <-time.After(2 * idleTime):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		used = nodesCPU(many) - before
	}
	printTable(fmt.Sprintf("%d nodes of one slot on this machine.", *fleetSize), [][]string{
		{"measure", "result"},
		{"from the last start until all are alive and the seats filled", fmt.Sprintf("%.1f s", joined.Seconds())},
		{"nodes used by a job of as many tasks", strconv.Itoa(strings.Count(counts, "\n"))},
		{"idle, all together", fmt.Sprintf("%.1f%% of a core", 100*used.Seconds()/(2*idleTime).Seconds())},
	})
	return nil
}

// nodesCPU sums the time that the nodes' threads have run, without their tasks'. It needs Linux.
func nodesCPU(f *fleet.Fleet) (sum time.Duration) {
	for _, n := range f.Nodes {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", n.PID()))
		for _, thread := range threads {
			stat, _ := os.ReadFile(thread) // one that has ended counts for nothing
			ran, _, _ := strings.Cut(string(stat), " ")
			nanoseconds, _ := strconv.ParseInt(ran, 10, 64)
			sum += time.Duration(nanoseconds)
		}
	}
	return sum
}
