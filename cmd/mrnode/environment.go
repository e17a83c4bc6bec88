package main

import (
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"mrnode/mr/wire/trust"
)

const (
	variablePrefix = "MRNODE_"
	peersVariable  = "MRNODE_PEERS"
)

// flagsFromEnvironment sets each flag that the command line left out from its variable, unless that is empty.
// It gives the variables that look like settings and are none.
func flagsFromEnvironment(flags *pflag.FlagSet, environ []string) (unknown []string, err error) {
	// A file of settings may serve start, join and users' commands alike.
	others := []string{"MRNODE_TOKEN", "MRNODE_ADDR", "MRNODE_EXPECT", peersVariable}
	for _, entry := range environ {
		variable, text, _ := strings.Cut(entry, "=")
		name, ours := strings.CutPrefix(variable, variablePrefix)
		if text = strings.TrimSpace(text); !ours || text == "" {
			continue
		}
		flag := flags.Lookup(strings.ToLower(strings.ReplaceAll(name, "_", "-")))
		switch {
		case flag == nil && !slices.Contains(others, variable):
			unknown = append(unknown, variable)
		case flag != nil && !flag.Changed:
			if err := setFlag(flag, variable, text); err != nil {
				return nil, err
			}
		}
	}
	return unknown, nil
}

func setFlag(flag *pflag.Flag, variable, text string) error {
	if _, err := trust.ParseTokens(text); err == nil { // it would be printed
		return misuse("It goes in MRNODE_TOKEN, or in the file that MRNODE_TOKEN_FILE names.", "%s holds a token", variable)
	}
	values := []string{text}
	switch flag.Value.(type) {
	case pflag.SliceValue, *labelsFlag:
		values = strings.FieldsFunc(text, func(r rune) bool { return r == ',' || r == '\n' })
	}
	for _, value := range values {
		if err := flag.Value.Set(strings.TrimSpace(value)); err != nil {
			return misuse("", "%s cannot be %q: %v", variable, text, err)
		}
	}
	flag.Changed = true
	return nil
}
