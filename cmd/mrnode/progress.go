package main

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"mrnode/mr/client"
	"mrnode/mr/wire"
	"mrnode/node/words"
)

const (
	barDelay    = 200 * time.Millisecond // work that ends sooner draws nothing
	barInterval = 20 * time.Millisecond  // a transfer reports far more often than the eye can follow
	barSteps    = 1000
	waitDelay   = 2 * time.Second // how long a job waits before the reason is worth a line
)

// progress shows how a job goes: in bars on a terminal, and otherwise only by saying why it waits.
type progress struct {
	terminal bool
	began    time.Time

	mu        sync.Mutex
	container *mpb.Progress // nil while no bars are drawn
	bars      map[string]*mpb.Bar
	captions  sync.Map // by bar; read by the goroutines that draw

	since map[string]time.Time // when each piece of news that still holds was first heard
	told  map[string]bool
}

// showProgress makes a display, and sends cmd's messages through it so that they appear above the bars.
func showProgress(cmd *cobra.Command) *progress {
	p := &progress{terminal: isTerminal(os.Stderr), began: time.Now(), told: make(map[string]bool)}
	cmd.SetErr(p)
	return p
}

// begin marks the start of the work that bars are for.
func (p *progress) begin() { p.began = time.Now() }

// notice tells the user something, above any bars.
func (p *progress) notice(message string) { sayTo(p, "%s", message) }

func (p *progress) Write(line []byte) (int, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.container != nil {
		return p.container.Write(line)
	}
	return os.Stderr.Write(line)
}

// transfer gives what draws the bar of that name, or nil if there is no terminal.
func (p *progress) transfer(name string) client.Progress {
	if !p.terminal {
		return nil
	}
	var drawn time.Time
	return func(done, total int64) {
		if total > 0 && time.Since(drawn) > barInterval {
			drawn = time.Now()
			p.draw(name, float64(done)/float64(total), words.Size(done)+"/"+words.Size(total))
		}
	}
}

func (p *progress) job(job wire.JobStatus) {
	news := coverageNews(job)
	if job.Waiting != "" && len(job.Awaited) == 0 {
		news = append(news, fmt.Sprintf("job %v waits: %s", job.ID, job.Waiting))
	}
	since := make(map[string]time.Time)
	for _, line := range news {
		if since[line] = cmp.Or(p.since[line], time.Now()); !p.told[line] && time.Since(since[line]) > waitDelay {
			p.told[line] = true
			p.notice(line)
		}
	}
	p.since = since
	if p.terminal {
		p.drawOnly(barsOf(job))
	}
}

// bar is one line of the display.
type bar struct {
	name     string
	fraction float64
	caption  string
}

// barsOf gives a bar for the maps and one for the reduces: of a job, or of each stage of a pipeline that is running.
func barsOf(job wire.JobStatus) (bars []bar) {
	add := func(prefix string, stage wire.JobID, kind wire.TaskKind, phase wire.PhaseStatus) {
		if phase.Total == 0 {
			return
		}
		caption := formatCount(phase)
		if isPaused(job) {
			caption += "  paused"
		}
		speaks := func(a wire.AttemptStatus) bool {
			return a.Status != "" && a.Task.Kind == kind && (len(job.Stages) == 0 || a.Job == stage)
		}
		if i := slices.IndexFunc(job.Running, speaks); i >= 0 {
			caption += fmt.Sprintf("  %v: %s", job.Running[i].Task, job.Running[i].Status)
		}
		bars = append(bars, bar{words.Printable(prefix + kind.String()), phase.Fraction, words.Printable(caption)})
	}
	if len(job.Stages) == 0 {
		add("", job.ID, wire.MapTask, job.Maps)
		add("", job.ID, wire.ReduceTask, job.Reduces)
		return bars
	}
	done := 0
	for _, stage := range job.Stages {
		if stage.State == wire.JobSucceeded {
			done++
		} else {
			add(stage.Name+"/", stage.Job, wire.MapTask, stage.Maps)
			add(stage.Name+"/", stage.Job, wire.ReduceTask, stage.Reduces)
		}
	}
	return slices.Insert(bars, 0, bar{"stages", float64(done) / float64(len(job.Stages)), fmt.Sprintf("%d/%d", done, len(job.Stages))})
}

// drawOnly draws bars, and takes any others off the screen.
func (p *progress) drawOnly(bars []bar) {
	for _, b := range bars {
		p.draw(b.name, b.fraction, b.caption)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for name, drawn := range p.bars {
		if !slices.ContainsFunc(bars, func(b bar) bool { return b.name == name }) {
			drawn.Abort(true)
			delete(p.bars, name)
		}
	}
}

func (p *progress) draw(name string, fraction float64, caption string) {
	if time.Since(p.began) < barDelay {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.container == nil {
		p.container = mpb.New(mpb.WithOutput(os.Stderr), mpb.WithWidth(40))
		p.bars = make(map[string]*mpb.Bar)
	}
	p.captions.Store(name, caption)
	if p.bars[name] == nil {
		// The bar is kept a step short of complete, because lost work can send it back.
		added, err := p.container.Add(barSteps+1, mpb.BarStyle().Build(),
			mpb.PrependDecorators(decor.Name(name, decor.WCSyncSpaceR)),
			mpb.AppendDecorators(decor.Percentage(decor.WC{W: 6}), decor.Any(func(decor.Statistics) string {
				caption, _ := p.captions.Load(name)
				return "  " + caption.(string)
			})))
		if err != nil {
			return // the terminal has gone
		}
		p.bars[name] = added
	}
	p.bars[name].SetCurrent(int64(min(fraction, 1) * barSteps))
}

// clear takes the bars off the screen. The next report draws new ones.
func (p *progress) clear() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.container == nil {
		return
	}
	for _, drawn := range p.bars {
		drawn.Abort(true)
	}
	p.container.Wait()
	p.container, p.bars = nil, nil
}
