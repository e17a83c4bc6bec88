package main

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"mrnode/mr/client"
	"mrnode/mr/wire"
	"mrnode/node/words"
)

// completionLimit is how long a press of Tab waits for a cluster.
const completionLimit = 2 * time.Second

// addCompletions completes the arguments of cmd and its subcommands by the words of their usage lines, and flags by their names.
func addCompletions(cmd *cobra.Command) {
	if cmd.ValidArgsFunction == nil {
		cmd.ValidArgsFunction = completeArgument
	}
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if complete := flagCompletion(flag); complete != nil {
			_ = cmd.RegisterFlagCompletionFunc(flag.Name, complete) // a flag that has its own keeps it
		}
	})
	for _, sub := range cmd.Commands() {
		addCompletions(sub)
	}
}

func completeArgument(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	usage := strings.Fields(cmd.Use)[1:]
	at := len(args)
	if last := len(usage) - 1; at > last {
		if last < 0 || !strings.Contains(usage[last], "...") {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		at = last
	}
	complete := argumentCompletion(cmd, strings.Trim(usage[at], "[]."))
	if complete == nil {
		return nil, cobra.ShellCompDirectiveDefault
	}
	return complete(cmd, args, typed)
}

// argumentCompletion gives nil for an argument that the shell is to complete as a file.
func argumentCompletion(cmd *cobra.Command, word string) cobra.CompletionFunc {
	switch word {
	case "JOB":
		return fromCluster(jobChoices)
	case "TASK":
		return fromCluster(taskChoices)
	case "NODE":
		return fromCluster(nodeChoices)
	case "POOL":
		return fromCluster(poolChoices)
	case "mr:NAME":
		if cmd.Name() == "put" { // more paths, or a name that is not yet taken
			return nil
		}
		return fromCluster(datasetChoices)
	case "LOCATION":
		return completeLocation
	case "NAME=VALUE":
		if cmd.Parent().Name() == "pools" {
			return settingNames(poolSettings())
		}
		return settingNames(jobSettings(true))
	case "PEER":
		return cobra.NoFileCompletions
	}
	return nil
}

func flagCompletion(flag *pflag.Flag) cobra.CompletionFunc {
	oneOf := func(values ...string) cobra.CompletionFunc {
		return cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp)
	}
	switch flag.Name {
	case "input":
		return completeLocation
	case "set":
		return settingNames(jobSettings(false))
	case "pool":
		return fromCluster(poolChoices)
	case "on":
		return fromCluster(labelChoices)
	case "missing":
		return oneOf(missingNames...)
	case "log-level":
		return oneOf("debug", "info", "warn", "error")
	case "dir", "scratch":
		return cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)
	}
	return nil
}

// choice is a word that may be typed, and what it stands for.
type choice struct{ word, about string }

// offer gives the choices that go on from what is typed. One that a terminal would obey is left out.
func offer(choices []choice, typed string) (offered []cobra.Completion) {
	for _, c := range choices {
		if strings.HasPrefix(c.word, typed) && words.Printable(c.word) == c.word {
			offered = append(offered, cobra.CompletionWithDesc(c.word, words.Printable(c.about)))
		}
	}
	return offered
}

func settingNames(settings []setting) cobra.CompletionFunc {
	return func(_ *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		assignments := each(settings, func(s setting) choice { return choice{s.name + "=", s.help} })
		return offer(assignments, typed), cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
	}
}

func completeLocation(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if !strings.HasPrefix(typed, wire.Stored.Prefix()) {
		return nil, cobra.ShellCompDirectiveDefault
	}
	return fromCluster(datasetChoices)(cmd, args, typed)
}

// lister asks a cluster for the choices that follow some arguments.
type lister func(ctx context.Context, c *client.Client, args []string) ([]choice, error)

// fromCluster completes from the cluster that the command line names. If that does not answer, it offers nothing and says nothing.
func fromCluster(list lister) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		flag := func(name string) string {
			value, _ := cmd.Flags().GetString(name)
			return value
		}
		c, err := client.Connect(client.Target{Addr: flag("addr"), Dir: flag("dir"), TokenFile: flag("token-file")})
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		defer c.Close()
		ctx, cancel := context.WithTimeout(cmd.Context(), completionLimit)
		defer cancel()
		choices, _ := list(ctx, c, args)
		return offer(choices, typed), cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveKeepOrder
	}
}

func jobChoices(ctx context.Context, c *client.Client, _ []string) ([]choice, error) {
	jobs, err := c.Jobs(ctx)
	slices.Reverse(jobs)
	return each(jobs, func(job wire.JobStatus) choice { return choice{job.ID.String(), job.Name + ", " + stateOf(job)} }), err
}

func taskChoices(ctx context.Context, c *client.Client, args []string) ([]choice, error) {
	id, err := findJob(ctx, c, args[0], byPrefix)
	if err != nil {
		return nil, err
	}
	job, err := c.Status(ctx, id)
	return each(job.Running, func(a wire.AttemptStatus) choice { return choice{job.TaskName(a.Job, a.Task), "running on " + a.Node} }), err
}

func nodeChoices(ctx context.Context, c *client.Client, _ []string) ([]choice, error) {
	cluster, err := c.Nodes(ctx)
	return each(cluster.Nodes, func(n wire.NodeStatus) choice { return choice{n.Name, string(n.State)} }), err
}

func labelChoices(ctx context.Context, c *client.Client, _ []string) ([]choice, error) {
	cluster, err := c.Nodes(ctx)
	var labels []string
	for _, n := range cluster.Nodes {
		labels = append(append(labels, "name="+n.Name), each(n.Labels, wire.Label.String)...)
	}
	slices.Sort(labels)
	return each(slices.Compact(labels), func(label string) choice { return choice{word: label} }), err
}

func poolChoices(ctx context.Context, c *client.Client, _ []string) ([]choice, error) {
	sharing, err := c.Pools(ctx)
	return each(sharing.Pools, func(p wire.PoolStatus) choice { return choice{p.Name, words.Plural(p.Jobs, "job")} }), err
}

func datasetChoices(ctx context.Context, c *client.Client, _ []string) ([]choice, error) {
	datasets, err := c.Datasets(ctx)
	return each(datasets, func(d wire.Dataset) choice { return choice{wire.Stored.Prefix() + d.Name, words.Size(d.Bytes)} }), err
}

// addShellCommands adds cobra's own commands now, so that they can be given examples like the rest.
func addShellCommands(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	examples := map[string]string{
		"help":                  "mrnode help pools set",
		"completion":            "source <(mrnode completion bash)",
		"completion bash":       "source <(mrnode completion bash)",
		"completion zsh":        "source <(mrnode completion zsh)",
		"completion fish":       "mrnode completion fish | source",
		"completion powershell": "mrnode completion powershell | Out-String | Invoke-Expression",
	}
	for path, example := range examples {
		if cmd, _, err := root.Find(strings.Fields(path)); err == nil {
			cmd.Example = "  " + example
		}
	}
}
