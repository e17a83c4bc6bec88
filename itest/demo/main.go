// Command demo starts three nodes on loopback, counts the words of Go's own sources, kills the
// leader on the way, and shows that the result is that of an undisturbed run. "make demo" runs it.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"mrnode/itest/fleet"
	"mrnode/mr/client"
)

func main() {
	log.SetFlags(0)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		log.Fatal("demo: ", err)
	}
}

func run(ctx context.Context) error {
	dir, err := fleet.TempDir("")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	heading("Building mrnode and the word count")
	binaries, err := fleet.Build(ctx, filepath.Join(dir, "bin"), "mrnode/cmd/examples/wordcount")
	if err != nil {
		return err
	}
	root, inputs, err := goSources(ctx)
	if err != nil {
		return err
	}

	heading("Starting three nodes on loopback")
	cluster := fleet.New(binaries, dir, "--slots", "1", "--allow", root)
	defer cluster.Close()
	if err := cluster.Grow(ctx, 3); err != nil {
		return err
	}
	if err := show(ctx, cluster.CLI(), "nodes"); err != nil {
		return err
	}

	heading("Counting the words of the Go files under %s", root)
	job := []string{binaries.Path("wordcount"), "--reducers", "3", "--split-size", "1MiB"}
	for _, input := range inputs {
		job = append(job, "-i", "shared:"+input)
	}
	output := filepath.Join(dir, "counts")
	if err := runAndKillLeader(ctx, cluster, append(job, "-o", output)); err != nil {
		return err
	}

	heading("Checking it against an undisturbed run on the embedded node")
	want, err := fleet.CLI{Mrnode: binaries.Mrnode()}.Run(ctx, append([]string{"run", "--local"}, job...)...)
	if err != nil {
		return err
	}
	var got strings.Builder
	if err := client.Cat(output, &got); err != nil {
		return err
	}
	if got.String() != want {
		return errors.New("the two outputs differ")
	}
	fmt.Printf("Both wrote the same %d bytes. The commonest words of three letters or more:\n", len(want))
	return printCommonest(want)
}

func runAndKillLeader(ctx context.Context, cluster *fleet.Fleet, job []string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	leader, err := cluster.Leader(ctx)
	if err != nil {
		return err
	}
	id, err := leader.CLI().Submit(ctx, job...)
	if err != nil {
		return err
	}
	// This client is told only of the node that is about to die.
	fmt.Printf("$ mrnode wait %s --addr %s\n", id, leader.Addr)
	waiter := leader.CLI().Command(ctx, "wait", id)
	var said strings.Builder
	waiter.Stderr = &said
	if err := waiter.Start(); err != nil {
		return err
	}

	status, err := leader.CLI().Await(ctx, id, func(job fleet.JobInfo) bool {
		return job.Maps.Done > job.Maps.Total/5 && job.Maps.Done < job.Maps.Total
	})
	if err != nil {
		return err
	}
	leader.Kill()
	killed := time.Now()
	heading("kill -9 of the leader, %s, with %d of %d maps done", leader.Name, status.Maps.Done, status.Maps.Total)
	successor, err := cluster.Leader(ctx)
	if err != nil {
		return err
	}
	fmt.Printf("%s leads, %.1f s later.\n", successor.Name, time.Since(killed).Seconds())

	err = waiter.Wait()
	fmt.Print(said.String())
	if err != nil {
		return fmt.Errorf("mrnode wait: %w", err)
	}
	fmt.Println()
	if err := show(ctx, cluster.CLI(), "nodes"); err != nil {
		return err
	}
	fmt.Println()
	return show(ctx, cluster.CLI(), "jobs")
}

func heading(format string, args ...any) { fmt.Printf("\n== "+format+"\n", args...) }

func show(ctx context.Context, cli fleet.CLI, args ...string) error {
	stdout, err := cli.Run(ctx, args...)
	fmt.Printf("$ mrnode %s\n%s", strings.Join(args, " "), stdout)
	return err
}
