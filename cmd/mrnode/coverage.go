package main

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"mrnode/mr/wire"
	"mrnode/node/words"
)

// coverageState is where a node stands with its own files.
type coverageState string

const (
	unlisted coverageState = "unlisted" // it has not said which it has
	awaited  coverageState = "awaited"
	skipped  coverageState = "skipped"
	empty    coverageState = "empty"
	listed   coverageState = "listed"
	covered  coverageState = "covered" // the job succeeded with them
)

// coverageView is a node's share of a job's each: inputs in JSON: as in the output's manifest, with its state.
type coverageView struct {
	wire.Coverage
	State coverageState `json:"state"`
}

func viewCoverage(job wire.JobStatus) []coverageView {
	return each(job.Coverage, func(c wire.Coverage) coverageView {
		view := coverageView{c, listed}
		switch {
		case c.Skipped:
			view.State = skipped
		case slices.Contains(job.Awaited, c.Node):
			view.State = awaited
		case !c.Listed:
			view.State = unlisted
		case c.Files == 0:
			view.State = empty
		case job.State == wire.JobSucceeded:
			view.State = covered
		}
		return view
	})
}

func writeCoverage(w io.Writer, job wire.JobStatus) {
	writeSection(w, viewCoverage(job), []string{"OWN FILES OF", "STATE", "FILES", "BYTES", "NOTE"}, func(c coverageView) []string {
		if !c.Listed {
			return []string{c.Node, string(c.State), "-", "-", ""}
		}
		return []string{c.Node, string(c.State), humanize.Comma(int64(c.Files)), humanize.Comma(c.Bytes), listingNote(c.Listing)}
	})
}

func listingNote(l wire.Listing) string {
	if l.Hidden == 0 {
		return contentNote(l)
	}
	return strings.TrimPrefix(contentNote(l)+"; "+hiddenNames(l.Hidden)+" passed over", "; ")
}

func contentNote(l wire.Listing) string {
	switch {
	case l.Files == 0:
		return "no file matches"
	case l.Unfinished > 0 && l.Unverified > 0:
		return "less " + words.Plural(l.Unfinished, "half-written record") + ", and with " + unverified(l)
	case l.Unfinished > 0:
		return "less " + words.Plural(l.Unfinished, "half-written record")
	case l.Unverified > 0:
		return "with " + unverified(l)
	}
	return ""
}

func unverified(l wire.Listing) string {
	return words.Plural(l.Unverified, "last record") + " that may be half-written"
}

// announceCoverage says whose files a job that succeeded has read, and whose it has not.
func announceCoverage(job wire.JobStatus) {
	if len(job.Coverage) == 0 {
		return
	}
	var total wire.Listing
	nodes := make(map[coverageState][]string)
	for _, c := range viewCoverage(job) {
		nodes[c.State] = append(nodes[c.State], c.Node)
		total.Files, total.Bytes, total.Unfinished = total.Files+c.Files, total.Bytes+c.Bytes, total.Unfinished+c.Unfinished
		total.Unverified += c.Unverified
	}
	const named = 8 // beyond this, the status and the manifest name them
	where := strings.Join(nodes[covered], ", ")
	if len(nodes[covered]) > named {
		where = words.Plural(len(nodes[covered]), "node")
	}
	say("read %s (%s) on %s", words.Plural(total.Files, "file"), words.Size(total.Bytes), where)
	if total.Unfinished > 0 {
		say("left out %s", words.Plural(total.Unfinished, "half-written record"))
	}
	if total.Unverified > 0 {
		say("read %s; a node can rule that out only on a local disk, as root or as the file's owner", unverified(total))
	}
	if len(nodes[empty]) > 0 {
		say("no file matches on %s", strings.Join(nodes[empty], ", "))
	}
	if len(nodes[skipped]) > 0 {
		say("the output is partial, as --missing allowed: these nodes were away and were skipped: %s", strings.Join(nodes[skipped], ", "))
	}
}

// coverageNews gives what is worth a line of progress: the nodes that a running job awaits, or has skipped.
func coverageNews(job wire.JobStatus) (news []string) {
	for _, c := range viewCoverage(job) {
		switch c.State {
		case awaited:
			news = append(news, fmt.Sprintf("job %v awaits node %s, which is away with files still to be read; %s", job.ID, c.Node, awaitLimit(job)))
		case skipped:
			news = append(news, fmt.Sprintf("job %v skips node %s, which is away", job.ID, c.Node))
		default:
		}
	}
	return news
}

// awaitLimit says how long a job waits for a node, and how to have an answer sooner.
func awaitLimit(job wire.JobStatus) string {
	const skip = "a job with --missing skip would leave it out"
	if job.Settings.Await == 0 {
		return skip
	}
	return "it waits for up to " + words.Duration(job.Settings.Await) + ", and " + skip
}
