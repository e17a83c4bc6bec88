package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/dustin/go-humanize"

	"mrnode/mr/wire"
	"mrnode/node/words"
)

// surveyView is a dry run in JSON.
type surveyView struct {
	Nodes  []string      `json:"nodes"`
	Inputs []findingView `json:"inputs"`
	Files  int           `json:"files"`
	Bytes  int64         `json:"bytes"`
	Hidden int           `json:"hidden_names,omitempty"`
}

type findingView struct {
	Input string `json:"input"`
	Node  string `json:"node,omitempty"`
	Away  bool   `json:"away,omitempty"`
	wire.Listing
}

// dryRun prints what a job would read. It fails if the job would, as far as can be told without running it.
func (s *session) dryRun(ctx context.Context, spec wire.JobSpec, asJSON bool) error {
	survey, err := s.Survey(ctx, spec)
	if err == nil {
		err = printSurvey(spec, survey, asJSON)
	}
	if err == nil {
		err = foreseeFailure(spec, survey)
	}
	if err != nil {
		return fmt.Errorf("%q would not run: %w", spec.Name, err)
	}
	return nil
}

func printSurvey(spec wire.JobSpec, survey wire.Survey, asJSON bool) error {
	view := surveyView{Nodes: append([]string{}, survey.Nodes...)}
	for _, f := range survey.Findings {
		view.Inputs = append(view.Inputs, findingView{spec.Inputs[f.Input].Spelling(), f.Node, f.Away, f.Listing})
		view.Files, view.Bytes, view.Hidden = view.Files+f.Files, view.Bytes+f.Bytes, view.Hidden+f.Hidden
	}
	if asJSON {
		return printJSON(view)
	}
	var rows table
	rows.row("INPUT", "NODE", "FILES", "BYTES", "NOTE")
	for _, f := range view.Inputs {
		if f.Away {
			rows.row(f.Input, f.Node, "-", "-", "away")
		} else {
			rows.row(f.Input, cmp.Or(f.Node, "any"), humanize.Comma(int64(f.Files)), humanize.Comma(f.Bytes), listingNote(f.Listing))
		}
	}
	rows.row()
	rows.row(fmt.Sprintf("The job would read %s (%s), and run on %s. Nothing was submitted.",
		words.Plural(view.Files, "file"), words.Size(view.Bytes), cmp.Or(strings.Join(view.Nodes, ", "), "no node that is up")))
	if view.Hidden > 0 {
		rows.row("It would pass over " + describeHidden(view.Hidden) + ".")
	}
	return rows.writeTo(os.Stdout)
}

// foreseeFailure reports an each: input that matches nowhere, and nodes that are away if the job would fail on those.
func foreseeFailure(spec wire.JobSpec, survey wire.Survey) error {
	files, away := make([]int, len(spec.Inputs)), make([][]string, len(spec.Inputs))
	for _, f := range survey.Findings {
		if files[f.Input] += f.Files; f.Away {
			away[f.Input] = append(away[f.Input], f.Node)
		}
	}
	for i, input := range spec.Inputs {
		switch {
		case len(away[i]) > 0 && spec.Missing == wire.FailOnMissing:
			return wire.Errorf(wire.Unavailable, "it needs the files of nodes that are away: %s", strings.Join(away[i], ", ")).
				Fix("Bring them back, or give --missing wait or skip.")
		case input.Scheme == wire.Each && files[i] == 0 && (len(away[i]) == 0 || spec.Missing == wire.SkipMissing):
			return wire.NoMatch(input, len(away[i]))
		}
	}
	return nil
}
