package main

import (
	"github.com/spf13/cobra"

	"mrnode/mr/client"
	"mrnode/mr/wire"
)

// dirFlag is the state directory of this machine's node.
type dirFlag struct{ flag string }

func (d *dirFlag) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&d.flag, "dir", "",
		"state `DIR` of this machine's node (default: $MRNODE_DIR, else /var/lib/mrnode for root, else $XDG_STATE_HOME/mrnode)")
}

func (d *dirFlag) target() client.Target { return client.Target{Dir: d.flag} }
func (d *dirFlag) path() (string, error) { return d.target().StateDir() }

// tokenFlag is a token that the user supplies.
type tokenFlag struct{ file string }

func (t *tokenFlag) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&t.file, "token-file", "", "`FILE` with the cluster's token, or several during a rotation (default: $MRNODE_TOKEN_FILE, else $MRNODE_TOKEN, else the node's own)")
}

func (t *tokenFlag) target() client.Target { return client.Target{TokenFile: t.file} }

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

func (t *target) parsed() client.Target {
	return client.Target{Addr: t.addr, Dir: t.dir.flag, TokenFile: t.token.file}
}

// exists reports whether there is a cluster to talk to, answering or not.
func (t *target) exists() bool { return t.parsed().Exists() }

// connect makes a client, which tells cmd's user of outages.
func (t *target) connect(cmd *cobra.Command) (*client.Client, error) {
	cluster := t.parsed()
	cluster.Notice = notices(cmd)
	return client.Connect(cluster)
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
	return withJobNamed(byPrefix, cmd, run)
}

func withJobNamed(how naming, cmd *cobra.Command, run func(cmd *cobra.Command, c *client.Client, job wire.JobID) error) *cobra.Command {
	return withCluster(cmd, func(cmd *cobra.Command, c *client.Client, args []string) error {
		job, err := findJob(cmd.Context(), c, args[0], how)
		if err != nil {
			return err
		}
		return run(cmd, c, job)
	})
}
