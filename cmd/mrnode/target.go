package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"mrnode/mr/client"
	"mrnode/mr/wire"
	"mrnode/mr/wire/trust"
	"mrnode/node"
)

// dirFlag is the state directory of this machine's node.
type dirFlag struct{ flag string }

func (d *dirFlag) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&d.flag, "dir", "",
		"state `DIR` of this machine's node (default: $MRNODE_DIR, else /var/lib/mrnode for root, else $XDG_STATE_HOME/mrnode)")
}

func (d *dirFlag) named() string { return cmp.Or(d.flag, os.Getenv("MRNODE_DIR")) }

func (d *dirFlag) path() (string, error) {
	if dir := d.named(); dir != "" {
		return dir, nil
	}
	if os.Geteuid() == 0 {
		return "/var/lib/mrnode", nil
	}
	if state := os.Getenv("XDG_STATE_HOME"); filepath.IsAbs(state) {
		return filepath.Join(state, "mrnode"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", wire.Errorf(wire.Invalid, "there is no default state directory: %v", err).Fix("Name one with --dir.")
	}
	return filepath.Join(home, ".local", "state", "mrnode"), nil
}

// inUse reports whether the user named a directory or the default one exists.
func (d *dirFlag) inUse() bool {
	dir, err := d.path()
	if err != nil {
		return false
	}
	_, err = os.Stat(dir)
	return d.named() != "" || !errors.Is(err, fs.ErrNotExist)
}

// local gives the address and token of the directory's node.
func (d *dirFlag) local() (string, trust.Token, error) {
	dir, err := d.path()
	if err != nil {
		return "", trust.Token{}, err
	}
	return node.Local(dir)
}

// tokenFlag is a token that the user supplies.
type tokenFlag struct{ file string }

func (t *tokenFlag) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&t.file, "token-file", "", "`FILE` with the cluster's token (default: $MRNODE_TOKEN, else the node's own)")
}

// given gives nil if the user supplied none.
func (t *tokenFlag) given() (*trust.Token, error) {
	if t.file != "" {
		token, err := trust.ReadTokenFile(t.file)
		return &token, err
	}
	text := os.Getenv("MRNODE_TOKEN")
	if text == "" {
		return nil, nil
	}
	token, err := trust.ParseToken(text)
	if err != nil {
		return nil, fmt.Errorf("in MRNODE_TOKEN, %w", err)
	}
	return &token, nil
}

// target is the flags that say which cluster a command talks to.
type target struct {
	addr  string
	dir   dirFlag
	token tokenFlag
}

func (t *target) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&t.addr, "addr", "", "`NODES` to talk to, as HOST[:PORT],... (default: $MRNODE_ADDR, else this machine's node)")
	t.dir.add(cmd)
	t.token.add(cmd)
}

// addrs gives the nodes that the user named. Either flag outranks the environment.
func (t *target) addrs() []string {
	list := t.addr
	if list == "" && t.dir.flag == "" {
		list = os.Getenv("MRNODE_ADDR")
	}
	return splitAddrs(list)
}

func splitAddrs(list string) []string { return strings.Fields(strings.ReplaceAll(list, ",", " ")) }

// exists reports whether there is a cluster to talk to, answering or not.
func (t *target) exists() bool { return len(t.addrs()) > 0 || t.dir.inUse() }

// connect makes a client, which tells cmd's user of outages.
func (t *target) connect(cmd *cobra.Command) (*client.Client, error) {
	if !t.exists() {
		return nil, wire.Errorf(wire.NotFound, "there is no node on this machine, and no other was named").
			Fix(`Start one with "mrnode start", or point --addr or MRNODE_ADDR at a running node.`)
	}
	addrs := t.addrs()
	token, err := t.token.given()
	if err != nil {
		return nil, err
	}
	if token == nil && !t.dir.inUse() {
		return nil, wire.Errorf(wire.Denied, "the cluster's token is needed to talk to %s", addrs[0]).
			Fix(`Set MRNODE_TOKEN or give --token-file. "mrnode token" prints it on any node.`)
	}
	if token == nil || len(addrs) == 0 {
		ownAddr, ownToken, err := t.dir.local()
		if err != nil {
			return nil, err
		}
		token = cmp.Or(token, &ownToken)
		if len(addrs) == 0 {
			addrs = []string{ownAddr}
		}
	}
	notice := func(message string) { sayTo(cmd.ErrOrStderr(), "%s", message) }
	return client.New(client.Config{Addrs: addrs, Token: *token, Notice: notice})
}

// withCluster gives cmd the flags that pick a cluster, and run as its body.
func withCluster(cmd *cobra.Command, run func(cmd *cobra.Command, c *client.Client, args []string) error) *cobra.Command {
	var cluster target
	cluster.add(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := cluster.connect(cmd)
		if err != nil {
			return err
		}
		defer c.Close()
		return run(cmd, c, args)
	}
	return cmd
}

// withJob is withCluster for a command whose first argument is a job.
func withJob(cmd *cobra.Command, run func(cmd *cobra.Command, c *client.Client, job wire.JobID) error) *cobra.Command {
	return withCluster(cmd, func(cmd *cobra.Command, c *client.Client, args []string) error {
		job, err := wire.ParseJobID(args[0])
		if err != nil {
			return err
		}
		return run(cmd, c, job)
	})
}
