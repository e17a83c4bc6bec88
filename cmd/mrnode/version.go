package main

import (
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"mrnode/mr/client"
)

type versionView struct {
	Version  string `json:"version"`
	Go       string `json:"go"`
	Platform string `json:"platform"`
}

// release is the version that the go command took from the repository's tags.
func release() string {
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}

func versionCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Print the version of this binary",
		Example: "  mrnode version --json",
		Args:    arguments(),
		RunE: func(*cobra.Command, []string) error {
			view := versionView{Version: release(), Go: runtime.Version(), Platform: client.ThisPlatform}
			if asJSON {
				return printJSON(view)
			}
			_, err := fmt.Println("mrnode", view.Version, view.Go, view.Platform)
			return err
		},
	}
	addJSONFlag(cmd, &asJSON)
	return cmd
}
