package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"mrnode/mr/wire"
	"mrnode/mr/wire/trust"
	"mrnode/node"
	"mrnode/node/location/s3store"
	"mrnode/node/metrics"
)

const nodeHelp = `Each flag can also come from the environment, as --disk-quota does from
MRNODE_DISK_QUOTA, with commas between the items of a list. SIGHUP reloads
--token-file and --allow-file.`

// nodeFlags are what start and join share.
type nodeFlags struct {
	config    node.Config
	dir       dirFlag
	token     tokenFlag
	capacity  capacityFlags
	allowFile string
	metrics   string
	logLevel  slog.Level
	logFormat logFormat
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
	flags.StringArrayVar(&f.config.Allow, "allow", nil, "let jobs read each: and shared: inputs under `PATH` (repeatable)")
	flags.StringArrayVar(&f.config.AllowWrite, "allow-write", nil, "let jobs write shared: outputs under `PATH` (repeatable)")
	flags.StringVar(&f.allowFile, "allow-file", "", "`FILE` with more such paths, in lines of \"read PATH\" and \"write PATH\"")
	flags.StringArrayVar(&f.config.Scratch, "scratch", nil, "keep map output and tasks' files under `PATH`; several are used in turn (repeatable; default: --dir)")
	flags.Var((*sizeFlag)(&f.config.DiskQuota), "disk-quota", "the most that chunks, map output and tasks' files take on all disks together (default: no limit)")
	flags.Var((*sizeFlag)(&f.config.MinFree), "min-free", "space to leave free on each disk (default: 2% of it, from 24MiB to 512MiB)")
	flags.Var((*rateFlag)(&f.config.Bandwidth), "bandwidth", "the most map output and chunks to send, and to receive, such as 10MB/s or 100Mbit/s (default: no limit)")
	flags.BoolVar(&f.config.NoVote, "no-vote", false, "only work, and never hold a seat in Raft")
	flags.DurationVar(&f.config.Patience, "patience", node.DefaultPatience, "`TIME` without the leader before an election; raise it on every node of a slow network")
	flags.StringVar(&f.metrics, "metrics", "", "serve /metrics and /healthz at `HOST:PORT`, to anyone who can connect (default: off)")
	flags.Var(&f.logFormat, "log-format", "log as text or json")
	flags.TextVar(&f.logLevel, "log-level", slog.LevelInfo, "the least `LEVEL` to log: debug (each attempt, Raft, gossip and Badger), info, warn or error")
}

// The range of --patience.
const (
	leastPatience = node.MinPatience
	mostPatience  = time.Minute
)

func (f *nodeFlags) resolve(cmd *cobra.Command) (config node.Config, err error) {
	unknown, err := flagsFromEnvironment(cmd.Flags(), os.Environ())
	if err != nil {
		return config, err
	}
	f.config.Log = f.logFormat.logger(f.logLevel)
	slog.SetDefault(f.config.Log) // for libraries that use the log package
	for _, variable := range unknown {
		f.config.Log.Warn("ignoring a variable that names no flag", "variable", variable)
	}
	config = f.config
	if cmd.Flags().Changed("expect") && config.Expect < 1 {
		return config, misuse("Give the number of nodes that found the cluster.", "--expect cannot be %d", config.Expect)
	}
	if err := f.capacity.check(cmd); err != nil {
		return config, err
	}
	if config.Patience < leastPatience || config.Patience > mostPatience {
		return config, misuse(fmt.Sprintf("Give %v to %v.", leastPatience, mostPatience), "--patience cannot be %v", config.Patience)
	}
	if slices.Contains(config.Allow, "") || slices.Contains(config.AllowWrite, "") { // most likely an unset variable
		return config, misuse("", "--allow and --allow-write need a path")
	}
	config.Slots, config.Memory = f.capacity.slots, int64(f.capacity.memory)
	config.TokenFile = f.token.target().NamedTokenFile()
	config.S3, config.Version = s3store.FromEnvironment(os.Getenv), release()
	if config.Dir, err = f.dir.path(); err != nil {
		return config, err
	}
	grants, err := f.grants()
	config.Tokens, config.Allow, config.AllowWrite = grants.Tokens, grants.Allow, grants.AllowWrite
	return config, err
}

// grants reads the settings that SIGHUP reloads.
func (f *nodeFlags) grants() (grants node.Grants, err error) {
	if f.allowFile != "" {
		if grants.Allow, grants.AllowWrite, err = readAllowFile(f.allowFile); err != nil {
			return grants, err
		}
	}
	grants.Allow, grants.AllowWrite = slices.Concat(f.config.Allow, grants.Allow), slices.Concat(f.config.AllowWrite, grants.AllowWrite)
	if exposure := trust.Exposure(f.token.target().NamedTokenFile()); exposure != nil {
		f.config.Log.Warn("the token is not secret", "reason", exposure.Message, "remedy", exposure.Remedy)
	}
	grants.Tokens, err = f.token.target().GivenTokens()
	return grants, err
}

// regrant is grants for a running node. One that was given no file has its own, which an operator may have edited.
func (f *nodeFlags) regrant() (node.Grants, error) {
	grants, err := f.grants()
	if err == nil && f.token.target().NamedTokenFile() == "" {
		_, grants.Tokens, err = f.dir.target().OwnNode()
	}
	return grants, err
}

// serve runs a node until it is told to stop or cannot go on. Once the node is a member it calls greet, unless the log is JSON.
func (f *nodeFlags) serve(cmd *cobra.Command, greet func(*node.Node)) error {
	// A hangup stops other commands. Ignoring it takes it from them, with no moment in which it would kill.
	signal.Ignore(syscall.SIGHUP)
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)

	config, err := f.resolve(cmd)
	if err == nil {
		err = f.run(cmd.Context(), config, hangups, greet)
	}
	if _, misused := errors.AsType[usageError](err); err != nil && !misused && f.logFormat.json {
		node.LogError(f.config.Log, "stopped", err)
		return errLogged
	}
	return err
}

func (f *nodeFlags) run(ctx context.Context, config node.Config, hangups <-chan os.Signal, greet func(*node.Node)) error {
	watch := func(metrics.Source) {}
	if f.metrics != "" {
		server, err := metrics.Listen(f.metrics, config.Log)
		if err != nil {
			return err
		}
		defer server.Close()
		config.Log.Info("serving metrics", "addr", server.Addr())
		watch = server.Watch
	}
	n, err := node.Start(ctx, config)
	if err != nil {
		return err
	}
	watch(n)
	for ready := n.Admitted(); ; {
		select {
		case <-ready:
			ready = nil
			if f.announce("%s is up at %s", n.Name(), n.Addr()); !f.logFormat.json {
				greet(n)
			}
		case <-hangups:
			n.Reload(f.regrant)
		case err := <-n.Fatal():
			_ = n.Close() // the fatal error is the one that matters
			return err
		case <-ctx.Done():
			return f.leave(n)
		}
	}
}

// announce tells whoever started the node, in a way that keeps a JSON log pure.
func (f *nodeFlags) announce(format string, args ...any) {
	if f.logFormat.json {
		f.config.Log.Info(fmt.Sprintf(format, args...))
	} else {
		say(format, args...)
	}
}

// leave stops a node in good order, unless another signal says not to wait.
func (f *nodeFlags) leave(n *node.Node) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	f.announce("%s is handing over its work; interrupt again to stop at once", n.Name())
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
