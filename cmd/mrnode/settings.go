package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"mrnode/mr/wire"
)

// setting is one of a job or of a pool, as help and completions show it.
type setting struct{ name, initially, help string }

// jobSettings gives those of a job, or with onlyLive those that can change while it runs.
func jobSettings(onlyLive bool) (settings []setting) {
	for _, s := range wire.AllSettings {
		if s.Live || !onlyLive {
			settings = append(settings, setting{s.Name, s.Default, s.Help})
		}
	}
	return settings
}

func poolSettings() []setting {
	return each(wire.PoolSettings, func(s wire.PoolSetting) setting { return setting{s.Name, s.Default, s.Help} })
}

func settingsHelp(settings []setting) string {
	var rows table
	for _, s := range settings {
		rows.row("  "+s.name+"="+s.initially, s.help)
	}
	return strings.TrimSuffix(rows.String(), "\n")
}

// pointToSetting adds a remedy to the error for an unknown flag, if a setting has its name.
func pointToSetting(_ *cobra.Command, err error) error {
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok || !slices.ContainsFunc(wire.AllSettings, func(s wire.Setting) bool { return s.Name == unknown.GetSpecifiedName() }) {
		return err
	}
	return misuse(fmt.Sprintf("That is a setting: write --set %s=VALUE.", unknown.GetSpecifiedName()), "%v", err)
}
