package main

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"mrnode/mr/client"
	"mrnode/mr/wire"
	"mrnode/node/words"
)

// nodeView is a node in JSON. Its keys stay as they are when the messages behind it change.
type nodeView struct {
	Name     string            `json:"name"`
	ID       string            `json:"id"`
	Addr     string            `json:"addr"`
	State    string            `json:"state"`
	Role     string            `json:"role"`
	Platform string            `json:"platform"`
	Labels   map[string]string `json:"labels"`
	Slots    int               `json:"slots"`
	Running  int               `json:"running"`
	Memory   int64             `json:"memory"`
	Drained  bool              `json:"drained"`
	Notes    []string          `json:"notes"`
}

func viewNode(n wire.NodeStatus) nodeView {
	labels := make(map[string]string)
	for _, label := range n.Labels {
		labels[label.Key] = label.Value
	}
	return nodeView{
		Name: n.Name, ID: string(n.ID), Addr: n.Addr, State: string(n.State), Role: string(n.Role), Platform: n.Platform, Labels: labels,
		Slots: n.Slots, Running: n.Running, Memory: n.Memory, Drained: n.Drained, Notes: append([]string{}, n.Notes...),
	}
}

func nodesCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "nodes",
		Short: "List the nodes, and which losses the cluster can bear",
		Long: `List the nodes, and which losses the cluster can bear.

With no leader, it lists them as one node sees them and then fails.`,
		Example: "  mrnode nodes --addr box1,box2",
		Args:    arguments(),
	}
	addJSONFlag(cmd, &asJSON)
	return withCluster(cmd, func(cmd *cobra.Command, c *client.Client, _ []string) error {
		cluster, err := c.Nodes(cmd.Context())
		if err != nil {
			return err
		}
		if asJSON {
			err = printJSON(each(cluster.Nodes, viewNode))
		} else {
			err = writeNodes(os.Stdout, cluster)
		}
		if cluster.Headless != nil {
			return cluster.Headless
		}
		return err
	})
}

func writeNodes(w io.Writer, cluster wire.ClusterStatus) error {
	var rows table
	rows.row("NAME", "ID", "ADDRESS", "STATE", "ROLE", "TASKS", "MEMORY", "PLATFORM", "LABELS")
	var notes []string
	for _, n := range cluster.Nodes {
		tasks, memory := "-", "-" // only a leader knows them, and only of a member
		if n.Slots > 0 {
			tasks, memory = fmt.Sprintf("%d/%d", n.Running, n.Slots), words.Size(n.Memory)
		}
		rows.row(n.Name, string(n.ID), n.Addr, string(n.State), string(n.Role), tasks, memory, n.Platform,
			strings.Join(each(n.Labels, wire.Label.String), ","))
		if n.Drained {
			notes = append(notes, n.Name+": drained, and safe to stop")
		}
		for _, note := range n.Notes {
			notes = append(notes, n.Name+": "+note)
		}
	}
	if cluster.Margin != "" {
		notes = append(notes, cluster.Margin)
	}
	if len(notes) > 0 {
		rows.row()
	}
	for _, note := range notes {
		rows.row(note)
	}
	return rows.writeTo(w)
}
