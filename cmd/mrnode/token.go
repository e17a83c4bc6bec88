package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"mrnode/mr/wire/trust"
)

func tokenCommand() *cobra.Command {
	var dir dirFlag
	var fresh bool
	cmd := &cobra.Command{
		Use:   "token",
		Short: "Print this cluster's token, or make one",
		Long: `Print the token of this machine's node. Whoever holds it can run code on every node.

--new prints a token for a cluster that is yet to be founded. It changes no node.`,
		Example: "  (umask 077; mrnode token --new > token)",
		Args:    arguments(),
		RunE: func(*cobra.Command, []string) (err error) {
			tokens := []trust.Token{trust.NewToken()}
			if !fresh {
				if _, tokens, err = dir.target().OwnNode(); err != nil {
					return err
				}
			}
			_, err = fmt.Println(tokens[0].Reveal())
			return err
		},
	}
	dir.add(cmd)
	cmd.Flags().BoolVar(&fresh, "new", false, "make a new token")
	return cmd
}
