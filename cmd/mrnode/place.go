package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"mrnode/mr/client"
	"mrnode/mr/wire"
)

// placeFlags say where a job runs, and whether the command stays with it.
type placeFlags struct {
	cluster       target
	capacity      capacityFlags
	local, detach bool
}

func (p *placeFlags) add(cmd *cobra.Command) {
	p.cluster.add(cmd)
	p.capacity.add(cmd, "the embedded node")
	cmd.Flags().BoolVar(&p.detach, "detach", false, "print the job's ID and return once the cluster has the job")
	cmd.Flags().BoolVar(&p.local, "local", false, "use the embedded node even if there is a cluster")
}

func (p *placeFlags) embedded() bool { return p.local || !p.cluster.exists() }

// check refuses flags and locations that would have no effect where the job is to run. Any error is one of usage.
func (p *placeFlags) check(cmd *cobra.Command, spec wire.JobSpec) error {
	const findCluster = `Start one with "mrnode start", or point --addr at one.`
	given, embedded := cmd.Flags().Changed, p.embedded()
	switch {
	case p.local && (given("addr") || given("dir")):
		return misuse("Leave out one or the other.", "--local runs the job in this command, but --addr or --dir names a cluster")
	case p.local && p.detach:
		return misuse("Leave out one or the other.", "--detach needs a cluster, and --local uses none")
	case given("addr") && len(client.SplitAddrs(p.cluster.addr)) == 0:
		return misuse("Give HOST or HOST:PORT.", "--addr is empty")
	case embedded && p.detach:
		return misuse(findCluster, "--detach needs a cluster")
	case embedded && !p.local && len(spec.On) > 0:
		return misuse(findCluster+" With --local, the job runs here regardless.", "--on needs a cluster")
	case embedded && !p.local && spec.Reads(wire.Each):
		return misuse(findCluster+" With --local, the job reads this machine's files alone.", "each: needs a cluster")
	case embedded && spec.Uses(wire.Stored):
		return misuse(findCluster, "mr: needs a cluster: the embedded node keeps no datasets")
	case !embedded && (given("slots") || given("memory")):
		return misuse("Add --local, or give them to the nodes when they start.", "--slots and --memory are for the embedded node, but this job would run on a cluster")
	}
	return p.capacity.check(cmd)
}

// equip gives a job the program of that name, built for wherever the job is to run.
func (p *placeFlags) equip(cmd *cobra.Command, job *client.Job, name string) (*client.Program, error) {
	program, err := client.FindProgram(cmd.Context(), name)
	if err != nil {
		return nil, err
	}
	program.Notice = notices(cmd)
	if p.embedded() {
		if _, err := program.Binary(cmd.Context(), client.ThisPlatform); err != nil {
			return nil, err
		}
		return program, program.Equip(cmd.Context(), job)
	}
	c, err := p.cluster.connect(cmd)
	if err != nil {
		return nil, err
	}
	defer c.Close()
	return program, c.Equip(cmd.Context(), job, program)
}

// launch runs a job where the flags say, shows its progress, delivers its output and tells of its success.
// It gives the job's last status even if the job failed, which is an error too. Detached, it prints the job's
// ID, and the status has only that. If the job never started the error is a [refusal].
func (p *placeFlags) launch(cmd *cobra.Command, job client.Job) (wire.JobStatus, error) {
	if err := p.check(cmd, job.Spec); err != nil {
		return wire.JobStatus{}, err
	}
	if p.embedded() {
		return p.runEmbedded(cmd, job)
	}
	c, err := p.cluster.connect(cmd)
	if err != nil {
		return wire.JobStatus{}, err
	}
	defer c.Close()
	display := showProgress(cmd)
	job.Progress = display.transfer("upload")
	id, err := c.Submit(cmd.Context(), job)
	display.clear()
	if err != nil {
		return wire.JobStatus{}, refusal{job.Spec.Name, err}
	}
	if p.detach {
		_, err := fmt.Println(id)
		return wire.JobStatus{ID: id}, err
	}
	say("job %v is submitted", id)
	// A repeated --key must not pass off an empty standard output as the result.
	return follow(cmd.Context(), c, display, id, delivery{required: job.Spec.Output.Path == ""})
}

// refusal is why a job was not submitted.
type refusal struct {
	name  string
	cause error
}

func (r refusal) Error() string { return fmt.Sprintf("cannot submit %q: %v", r.name, r.cause) }
func (r refusal) Unwrap() error { return r.cause }

// outputExists reports whether a job was refused because its output is there, or is another job's.
func outputExists(err error) bool { return refusedWith(err, wire.Conflict) }

// inputMissing reports whether a job was refused because a location names nothing.
func inputMissing(err error) bool { return refusedWith(err, wire.NotFound) }

func refusedWith(err error, code wire.Code) bool {
	refused, ok := errors.AsType[refusal](err)
	return ok && wire.HasCode(refused.cause, code)
}
