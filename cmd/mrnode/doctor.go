package main

import (
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"mrnode/mr/client"
	"mrnode/mr/wire"
	"mrnode/node/doctor"
	"mrnode/node/words"
)

func doctorCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check the cluster, and say what to do about each finding",
		Long: `Check the cluster, and say what to do about each finding: the quorum's margin,
TCP and UDP between every pair of nodes, releases, tokens, disks and copies of data.

It needs no leader, and changes nothing. It exits with 1 on a problem, but not on a warning.`,
		Example: "  mrnode doctor --addr box1,box2",
		Args:    arguments(),
	}
	addJSONFlag(cmd, &asJSON)
	return withCluster(cmd, func(cmd *cobra.Command, c *client.Client, _ []string) (err error) {
		var cluster wire.ClusterStatus
		var checkups []wire.Checkup
		asking, ctx := errgroup.WithContext(cmd.Context()) // in an ailing cluster both take seconds
		asking.Go(func() (err error) { cluster, err = c.Nodes(ctx); return err })
		asking.Go(func() (err error) { checkups, err = c.Checkups(ctx); return err })
		if err := asking.Wait(); err != nil {
			return err
		}
		findings := doctor.Diagnose(cluster, checkups)
		if asJSON {
			err = printJSON(findings)
		} else {
			err = writeFindings(os.Stdout, findings)
		}
		problems := 0
		for _, finding := range findings {
			if finding.Severity == doctor.Problem {
				problems++
			}
		}
		if problems > 0 {
			return fmt.Errorf("found %s", words.Plural(problems, "problem"))
		}
		return err
	})
}

func writeFindings(w io.Writer, findings []doctor.Finding) error {
	var rows table
	for _, finding := range findings {
		rows.row(string(finding.Severity), finding.Check, finding.Message)
		if finding.Remedy != "" {
			rows.row("", "", "  "+finding.Remedy)
		}
	}
	return rows.writeTo(w)
}
