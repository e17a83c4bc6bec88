package main

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"mrnode/mr/wire"
)

func allCommands(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, sub := range cmd.Commands() {
		if !sub.Hidden {
			all = append(all, allCommands(sub)...)
		}
	}
	return all
}

func TestEveryCommandHasHelpWithAnExample(t *testing.T) {
	longFlag := regexp.MustCompile(` --([a-z][a-z-]*)`)
	for _, cmd := range allCommands(rootCommand()) {
		path := cmd.CommandPath()
		if cmd.Short == "" || !strings.Contains(cmd.Example, path) {
			t.Errorf("%s needs a summary, and an example of itself", path)
		}
		if strings.HasPrefix(cmd.Short, "List ") && cmd.Flags().Lookup("json") == nil {
			t.Errorf("%s lists, but has no --json", path)
		}
		for line := range strings.Lines(cmd.Example) {
			_, call, _ := strings.Cut(line, path+" ")
			call, _, _ = strings.Cut(call, "mrnode ")
			call, _, _ = strings.Cut(call, " -- ")
			for _, flag := range longFlag.FindAllStringSubmatch(" "+call, -1) {
				if !cmd.HasSubCommands() && cmd.Flags().Lookup(flag[1]) == nil {
					t.Errorf("an example of %s has --%s, which is no flag of it", path, flag[1])
				}
			}
		}
	}
}

func TestAJobIsNamedByItsKeyNameOrPrefix(t *testing.T) {
	jobs := []wire.JobStatus{
		{ID: 1, Name: "sort"}, {ID: 2, Name: "sorted", Key: "nightly"}, {ID: 3, Name: "count"}, {ID: 4, Name: "count", State: wire.JobRunning},
		{ID: 5, Name: "grep"}, {ID: 6, Name: "weblog", Key: "grep"},
	}
	for _, c := range []struct {
		text    string
		how     naming
		want    wire.JobID
		refusal string
	}{
		{"sort", byWholeName, 1, ""},
		{"nightly", byWholeName, 2, ""},
		{"sorte", byPrefix, 2, ""},
		{"sorte", byWholeName, 0, "only the start"},
		{"sor", byPrefix, 0, "any of 2"},
		{"count", byWholeName, 0, "any of 2"},
		{"grep", byWholeName, 0, "any of 2"},
		{"night", byPrefix, 0, "no job"},
	} {
		id, err := pickJob(slices.Clone(jobs), c.text, c.how)
		if id != c.want || c.want == 0 && (err == nil || !strings.Contains(err.Error(), c.refusal)) {
			t.Errorf("%+v gives job %v and %v", c, id, err)
		}
	}
}
