package dashboard

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"mrnode/mr/wire"
	"mrnode/node/words"
)

// The timeline's measures, in pixels.
const (
	axisHeight = 22
	rowPadding = 6
	rowHeight  = 72 // that a node's lanes try to keep within
	widestLane = 20
	leastLane  = 3
)

const (
	maxTicks   = 6
	maxLive    = 400 // running attempts that are drawn, the longest first
	leastWidth = share(0.002)
	// letterWidth is the part of a desktop's chart that a letter takes. On narrower screens bars have no labels.
	letterWidth = share(0.0085)
)

// timeline is a chart with a row for each node, in which attempts that ran at once lie in different lanes.
type timeline struct {
	Height    int
	Rows      []row
	Ticks     []tick
	Elections []tick
	Merged    bool
	Forgotten bool
	Unseen    int // marks and running attempts that are not drawn
}

type tick struct {
	X     share
	Label string
}

type row struct {
	Node              string
	Y, Middle, Height int
	Bands             []band
	Bars              []bar
}

// band is many attempts. It is as dark as its node was busy.
type band struct {
	X, Width     share
	Y, Height    int
	Class, Title string
	Opacity      string
}

// bar is one attempt.
type bar struct {
	X, Width, End             share
	Y, Middle, Height         int
	Class, Title, Label, Link string
	Failed                    bool
}

// attempt is a span that is drawn as a bar.
type attempt struct {
	wire.Span
	running bool
}

type canvas struct {
	job    wire.JobStatus
	extent time.Duration
	peak   float64 // the highest load of any band
}

// x rounds as a share is written, so that neighbours meet with no seam.
func (c canvas) x(at time.Duration) share {
	return share(math.Round(1e4*float64(at)/float64(c.extent)) / 1e4)
}

func drawTimeline(detail wire.JobDetail) timeline {
	past := detail.Timeline.Clone()
	past.MergeBands()
	chart := timeline{Height: axisHeight, Merged: past.Grain > 0, Forgotten: past.Forgotten}
	singles, merged := past.Bands, []wire.Span(nil)
	if chart.Merged {
		singles, merged = past.Slowest, past.Bands
	}
	live, unseen := firstOf(slices.SortedStableFunc(slices.Values(detail.Running), func(a, b wire.LiveSpan) int { return cmp.Compare(a.Start, b.Start) }), maxLive)
	chart.Unseen = unseen + past.Unmarked

	c := canvas{job: detail.Status, extent: max(detail.Status.Elapsed, time.Millisecond)}
	attempts, bands, nodes := map[string][]attempt{}, map[string][]wire.Span{}, map[string]bool{}
	add := func(s wire.Span, running bool) {
		attempts[s.Node], nodes[s.Node], c.extent = append(attempts[s.Node], attempt{s, running}), true, max(c.extent, s.End)
	}
	for _, s := range slices.Concat(singles, past.Marks) {
		add(s, false)
	}
	for _, s := range live {
		add(s.Span, true)
	}
	for _, s := range merged {
		bands[s.Node], nodes[s.Node], c.extent, c.peak = append(bands[s.Node], s), true, max(c.extent, s.End), max(c.peak, load(s))
	}

	for _, node := range slices.SortedFunc(maps.Keys(nodes), compareNames) {
		r := row{Node: node, Y: chart.Height}
		r.Bars, r.Height = c.drawBars(attempts[node], r.Y)
		r.Middle, r.Bands = r.Y+r.Height/2, c.drawBands(bands[node], r)
		chart.Rows, chart.Height = append(chart.Rows, r), chart.Height+r.Height
	}
	chart.Ticks = c.ticks()
	for _, e := range past.Elections {
		chart.Elections = append(chart.Elections, tick{min(1, c.x(e.At)), fmt.Sprintf("%s was elected leader at %s", e.Leader, words.Duration(e.At))})
	}
	return chart
}

// compareNames puts box2 before box10.
func compareNames(a, b string) int {
	const digits = "0123456789"
	return cmp.Or(cmp.Compare(strings.TrimRight(a, digits), strings.TrimRight(b, digits)), cmp.Compare(len(a), len(b)), cmp.Compare(a, b))
}

// load is how many of a band's attempts ran at once, on average.
func load(s wire.Span) float64 { return float64(s.Busy+1) / float64(s.End-s.Start+1) }

func kindClass(s wire.Span) string {
	if s.Stage != 0 && (s.Task.Kind == wire.MapTask || s.Task.Kind == wire.ReduceTask) {
		return s.Task.Kind.String()
	}
	return "other"
}

func (c canvas) drawBands(spans []wire.Span, r row) []band {
	slices.SortStableFunc(spans, func(a, b wire.Span) int { return cmp.Compare(a.Start, b.Start) })
	bands := make([]band, len(spans))
	for i, s := range spans {
		end, noun := s.End, "task"
		if i+1 < len(spans) && spans[i+1].Task.Kind == s.Task.Kind && spans[i+1].End >= end {
			end = min(end, spans[i+1].Start) // an overlap would show as a dark stripe
		}
		if s.Stage != 0 {
			noun = s.Task.Kind.String()
		}
		bands[i] = band{
			X: c.x(s.Start), Width: max(leastWidth/2, c.x(end)-c.x(s.Start)), Y: r.Y + rowPadding/2, Height: r.Height - rowPadding,
			Class: kindClass(s), Opacity: fmt.Sprintf("%.2f", 0.1+0.35*load(s)/c.peak),
			Title: words.Plural(s.Count, noun) + ", " + words.Duration(s.Busy/time.Duration(s.Count)) + " each",
		}
	}
	return bands
}

// drawBars puts each attempt in the first lane that is free, and gives the height of the row.
func (c canvas) drawBars(attempts []attempt, top int) ([]bar, int) {
	slices.SortStableFunc(attempts, func(a, b attempt) int { return cmp.Compare(a.Start, b.Start) })
	var busyUntil []time.Duration
	lanes := make([]int, len(attempts))
	for i, a := range attempts {
		lane := slices.IndexFunc(busyUntil, func(end time.Duration) bool { return end <= a.Start })
		if lane < 0 {
			lane, busyUntil = len(busyUntil), append(busyUntil, 0)
		}
		lanes[i], busyUntil[lane] = lane, a.End
	}
	count := max(1, len(busyUntil))
	pitch := min(widestLane, max(leastLane, rowHeight/count))

	var bars, failures []bar // failures come last, so that nothing covers their marks
	for i, a := range attempts {
		name := c.job.TaskName(a.Stage, a.Task)
		class, verdict := a.describe()
		b := bar{
			X: c.x(a.Start), Width: max(leastWidth, c.x(a.Busy)), End: c.x(a.End), Y: top + rowPadding + lanes[i]*pitch, Height: pitch - 1 - pitch/widestLane,
			Class: class, Title: name + ": " + verdict + " " + words.Duration(a.Busy), Link: logsLink(a.Stage, a.Task), Failed: a.failed(),
		}
		b.Middle = b.Y + b.Height/2
		if a.Bytes > 0 {
			b.Title += ", with " + words.Size(a.Bytes) + " of input"
		}
		if label := a.Task.String(); pitch >= widestLane-2 && b.Width > share(len(label))*letterWidth {
			b.Label = label
		}
		if b.Failed {
			failures = append(failures, b)
		} else {
			bars = append(bars, b)
		}
	}
	return append(bars, failures...), count*pitch + 2*rowPadding
}

func (a attempt) failed() bool {
	return a.Ending == wire.Failed || a.Ending == wire.Hopeless || a.Ending == wire.Faulted
}

// describe gives an attempt's style, and the words that go before its time.
func (a attempt) describe() (class, verdict string) {
	switch {
	case a.running:
		class, verdict = kindClass(a.Span)+" live", "running for"
	case a.Ending == wire.Succeeded:
		class, verdict = kindClass(a.Span), "succeeded in"
	case a.Ending == wire.Faulted:
		class, verdict = "failure", "failed by its node's fault after"
	case a.failed():
		class, verdict = "failure", "failed after"
	case a.Ending == wire.Interrupted:
		class, verdict = "stopped", "lost with its node after"
	case a.Ending == wire.Preempted:
		class, verdict = "stopped", "gave way to another job after"
	case a.Ending == wire.Starved:
		class, verdict = "stopped", "lacked a map's output after"
	default:
		class, verdict = "stopped", "stopped after"
	}
	if a.Backup {
		return class + " backup", "a backup, " + verdict
	}
	return class, verdict
}

// ticks marks round times, leaving out one whose label would run off the chart.
func (c canvas) ticks() (ticks []tick) {
	step := roundStep(c.extent / maxTicks)
	for at := time.Duration(0); c.x(at) < 0.92; at += step {
		ticks = append(ticks, tick{c.x(at), strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(at.String())})
	}
	return ticks
}

func roundStep(least time.Duration) time.Duration {
	for _, unit := range []time.Duration{time.Millisecond, time.Second, time.Minute, time.Hour} {
		multiples := []int{1, 2, 5, 10, 15, 30}
		if unit == time.Millisecond {
			multiples = []int{1, 2, 5, 10, 20, 50, 100, 200, 500}
		}
		for _, multiple := range multiples {
			if step := unit * time.Duration(multiple); step >= least {
				return step
			}
		}
	}
	return least.Round(24 * time.Hour)
}
