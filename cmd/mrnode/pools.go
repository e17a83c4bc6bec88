package main

import (
	"fmt"
	"io"
	"math"
	"os"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"mrnode/mr/client"
	"mrnode/mr/wire"
	"mrnode/node/words"
)

// poolView is a pool in JSON. Its settings are spelled as "pools set" takes them.
type poolView struct {
	Name         string  `json:"name"`
	Configured   bool    `json:"configured"`
	Default      bool    `json:"default"`
	Order        string  `json:"order"`
	Weight       float64 `json:"weight"`
	Min          string  `json:"min"`
	Max          string  `json:"max"`
	MaxJobs      string  `json:"max_jobs"`
	PreemptAfter string  `json:"preempt_after"`
	Share        float64 `json:"share"`
	Running      int     `json:"running"`
	Demand       int     `json:"demand"`
	Jobs         int     `json:"jobs"`
	Held         int     `json:"held"`
}

func viewPool(p wire.PoolStatus) poolView {
	view := poolView{
		Name: p.Name, Configured: p.Configured, Default: p.Default, Order: "fair", Weight: p.Weight,
		Min: p.Min.String(), Max: "all", MaxJobs: "all", PreemptAfter: "never",
		Share: math.Round(100*p.Share) / 100, Running: p.Running, Demand: p.Demand, Jobs: p.Jobs, Held: p.Held,
	}
	if p.FIFO {
		view.Order = "fifo"
	}
	if p.Max.Amount > 0 {
		view.Max = p.Max.String()
	}
	if p.MaxJobs > 0 {
		view.MaxJobs = strconv.Itoa(p.MaxJobs)
	}
	if p.PreemptAfter > 0 {
		view.PreemptAfter = p.PreemptAfter.String()
	}
	return view
}

func poolsCommand() *cobra.Command {
	list := showingPools(&cobra.Command{
		Use:   "pools",
		Short: "Show and change how the cluster is shared",
		Long: `Show each pool's settings, its share of the slots, what it runs and what it could use.

Each user has a pool of their own unless a job names one with --pool. With no settings, pools
share the slots equally, and so do the jobs in a pool.`,
		Example: "  mrnode pools\n  mrnode pools set prod weight=3",
		Args:    arguments(),
	}, func(cmd *cobra.Command, c *client.Client, _ []string) (wire.Sharing, error) {
		return c.Pools(cmd.Context())
	})

	set := showingPools(&cobra.Command{
		Use:   "set POOL [NAME=VALUE...]",
		Short: "Make a pool, or change its settings",
		Long: `Make a pool, or change its settings, all or none. Running jobs follow at once.

The pool '*' stands for every pool that has no settings of its own, and a new pool starts from it.

Settings, with their defaults:
` + settingsHelp(poolSettings()),
		Example: `  mrnode pools set prod weight=3 min=4
  mrnode pools set batch min=30% max=60% order=fifo max-jobs=2
  mrnode pools set all default=true order=fifo
  mrnode pools set '*' preempt-after=never`,
		Args: cobra.MatchAll(arguments("POOL", "[NAME=VALUE]..."), func(_ *cobra.Command, args []string) error {
			_, err := poolChanges(args[1:])
			return err
		}),
	}, func(cmd *cobra.Command, c *client.Client, args []string) (wire.Sharing, error) {
		changes, err := poolChanges(args[1:])
		if err != nil {
			return wire.Sharing{}, err
		}
		return c.SetPool(cmd.Context(), args[0], changes)
	})

	remove := showingPools(&cobra.Command{
		Use:   "rm POOL",
		Short: "Forget a pool's settings",
		Long: `Forget a pool's settings.

Its jobs go on, in the default pool if there is one, and otherwise with the settings of '*'.`,
		Example: "  mrnode pools rm batch",
		Args:    arguments("POOL"),
	}, func(cmd *cobra.Command, c *client.Client, args []string) (wire.Sharing, error) {
		return c.RemovePool(cmd.Context(), args[0])
	})

	list.AddCommand(set, remove)
	return list
}

func poolChanges(args []string) ([]wire.Param, error) {
	var changes []wire.Param
	for _, arg := range args {
		name, value, found := strings.Cut(arg, "=")
		if !found {
			return nil, misuse("", "%q is not NAME=VALUE", arg)
		}
		if err := new(wire.Pool).Set(name, value); err != nil {
			return nil, usageError{err}
		}
		changes = append(changes, wire.Param{Name: name, Value: value})
	}
	return changes, nil
}

// showingPools gives cmd a body that prints the pools as ask leaves them.
func showingPools(cmd *cobra.Command, ask func(*cobra.Command, *client.Client, []string) (wire.Sharing, error)) *cobra.Command {
	var asJSON bool
	addJSONFlag(cmd, &asJSON)
	return withCluster(cmd, func(cmd *cobra.Command, c *client.Client, args []string) error {
		sharing, err := ask(cmd, c, args)
		if err != nil {
			return err
		}
		if asJSON {
			return printJSON(each(sharing.Pools, viewPool))
		}
		return writePools(os.Stdout, sharing)
	})
}

func writePools(w io.Writer, sharing wire.Sharing) error {
	var rows table
	rows.row("POOL", "ORDER", "WEIGHT", "MIN", "MAX", "MAX-JOBS", "PREEMPT-AFTER", "SHARE", "RUNNING", "DEMAND", "JOBS")
	rule := "Jobs that name no pool go to one named after their user."
	for _, p := range each(sharing.Pools, viewPool) {
		jobs := strconv.Itoa(p.Jobs)
		if p.Held > 0 {
			jobs += fmt.Sprintf(" (%d held)", p.Held)
		}
		if p.Default {
			rule = "Jobs that name no pool go to " + p.Name + "."
		}
		rows.row(p.Name, p.Order, strconv.FormatFloat(p.Weight, 'f', -1, 64), p.Min, p.Max, p.MaxJobs, p.PreemptAfter,
			fmt.Sprintf("%.1f", p.Share), strconv.Itoa(p.Running), strconv.Itoa(p.Demand), jobs)
	}
	rows.row()
	rows.row("The cluster has " + words.Plural(sharing.Slots, "slot") + ". " + rule)
	return rows.writeTo(w)
}
