package main

import (
	"cmp"
	"os"

	"github.com/spf13/cobra"

	"mrnode/cmd/mrnode/internal/site"
	"mrnode/mr/client"
	"mrnode/mr/wire"
	"mrnode/node"
	"mrnode/node/location/s3store"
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
	given, embedded, findCluster := cmd.Flags().Changed, p.embedded(), client.HowToFindCluster()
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

// open reaches the cluster or starts the embedded node, as the flags say, for the time that use takes.
func (p *placeFlags) open(cmd *cobra.Command, spec wire.JobSpec, use func(*session) error) (err error) {
	s := &session{display: showProgress(cmd), detach: p.detach}
	defer s.display.clear()
	if s.Site, err = p.site(cmd, spec); err != nil {
		return err
	}
	defer func() { err = cmp.Or(err, s.Close()) }()
	return use(s)
}

func (p *placeFlags) site(cmd *cobra.Command, spec wire.JobSpec) (*site.Site, error) {
	if !p.embedded() {
		c, err := p.cluster.connect(cmd)
		if err != nil {
			return nil, err
		}
		return site.Cluster(cmd.Context(), c), nil
	}
	config := node.Config{Slots: p.capacity.slots, Memory: int64(p.capacity.memory), Log: quietLog(cmd.ErrOrStderr())}
	if spec.Uses(wire.S3) {
		config.S3 = s3store.FromEnvironment(os.Getenv)
	}
	return site.Embed(cmd.Context(), config)
}
