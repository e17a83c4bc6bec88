package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"mrnode/mr/wire"
	"mrnode/node"
	"mrnode/node/location/s3store"
)

// nodeFlags are what start and join share.
type nodeFlags struct {
	config   node.Config
	dir      dirFlag
	token    tokenFlag
	capacity capacityFlags
	logLevel slog.Level
}

func (f *nodeFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	f.dir.add(cmd)
	f.token.add(cmd)
	f.capacity.add(cmd, "the node")
	flags.StringVar(&f.config.Listen, "listen", "", "`HOST:PORT` to listen on, TCP and UDP (default: as last time, else port 7450 of every address)")
	flags.StringVar(&f.config.Advertise, "advertise", "", "`HOST:PORT` at which other nodes reach this one (default: worked out from --listen)")
	flags.StringVar(&f.config.Name, "name", "", "the node's `NAME` (default: as last time, else the host name)")
	flags.Var((*labelsFlag)(&f.config.Labels), "label", "a fact about the node that jobs select with --on; zone=... also spreads the voters (repeatable)")
	flags.StringArrayVar(&f.config.Allow, "allow", nil, "let jobs read shared: inputs under `PATH` (repeatable)")
	flags.StringArrayVar(&f.config.AllowWrite, "allow-write", nil, "let jobs write shared: outputs under `PATH` (repeatable)")
	flags.StringArrayVar(&f.config.Scratch, "scratch", nil, "keep map output and tasks' files under `PATH`; several are used in turn (repeatable; default: --dir)")
	flags.Var((*sizeFlag)(&f.config.DiskQuota), "disk-quota", "the most that chunks, map output and tasks' files take on all disks together (default: no limit)")
	flags.Var((*sizeFlag)(&f.config.MinFree), "min-free", "space to leave free on each disk (default: 2% of it, from 24MiB to 512MiB)")
	flags.Var((*rateFlag)(&f.config.Bandwidth), "bandwidth", "the most map output and chunks to send, and to receive, such as 10MB/s or 100Mbit/s (default: no limit)")
	flags.BoolVar(&f.config.NoVote, "no-vote", false, "only work, and never hold a seat in Raft")
	flags.DurationVar(&f.config.Patience, "patience", node.DefaultPatience, "`TIME` without the leader before an election; raise it on every node of a slow network")
	flags.TextVar(&f.logLevel, "log-level", slog.LevelInfo, "the least `LEVEL` to log: debug (each attempt, Raft and gossip), info, warn or error")
}

// The range of --patience.
const (
	leastPatience = node.MinPatience
	mostPatience  = time.Minute
)

func (f *nodeFlags) resolve(cmd *cobra.Command) (config node.Config, err error) {
	config = f.config
	if err := f.capacity.check(cmd); err != nil {
		return config, err
	}
	if config.Patience < leastPatience || config.Patience > mostPatience {
		return config, misuse(fmt.Sprintf("Give %v to %v.", leastPatience, mostPatience), "--patience cannot be %v", config.Patience)
	}
	for _, paths := range [][]string{config.Allow, config.AllowWrite} {
		for i, path := range paths {
			if path == "" { // most likely an unset variable, and it would mean the current directory
				return config, misuse("", "--allow and --allow-write need a path")
			}
			if paths[i], err = filepath.Abs(path); err != nil {
				return config, err
			}
		}
	}
	config.Slots, config.Memory = f.capacity.slots, int64(f.capacity.memory)
	config.S3 = s3store.FromEnvironment(os.Getenv)
	config.Log = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: f.logLevel}))
	if config.Dir, err = f.dir.path(); err != nil {
		return config, err
	}
	config.Tokens, err = f.token.target().GivenTokens()
	return config, err
}

// serve runs a node until it is told to stop or cannot go on. It calls admitted once the node is a member.
func (f *nodeFlags) serve(cmd *cobra.Command, admitted func(*node.Node)) error {
	config, err := f.resolve(cmd)
	if err != nil {
		return err
	}
	ctx := cmd.Context()
	n, err := node.Start(ctx, config)
	if err != nil {
		return err
	}
	for ready := n.Admitted(); ; ready = nil {
		select {
		case <-ready:
			say("%s is up at %s", n.Name(), n.Addr())
			admitted(n)
		case err := <-n.Fatal():
			_ = n.Close() // the fatal error is the one that matters
			return err
		case <-ctx.Done():
			return leave(n)
		}
	}
}

// leave stops a node in good order, unless another signal says not to wait.
func leave(n *node.Node) error {
	ctx, stop := signal.NotifyContext(context.Background(), stopSignals()...)
	defer stop()
	say("%s is handing over its work; interrupt again to stop at once", n.Name())
	closed := make(chan error, 1)
	go func() {
		n.Leave(ctx)
		closed <- n.Close()
	}()
	select {
	case err := <-closed:
		return err
	case <-ctx.Done():
		return wire.Errorf(wire.Unavailable, "%s stopped before it had handed over", n.Name()).Fix("The other nodes will redo what it was running.")
	}
}
