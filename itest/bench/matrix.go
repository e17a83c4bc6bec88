package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
)

// These keep the whole matrix to about ten minutes.
const (
	enoughSeconds = 1.0 // a cell is not run again once its runs have taken so long
	slowestRival  = 16  // seconds; a cell beside the embedded node's is left out where its pace at the size before would take longer
)

const mostGrowth = 1.3 // of the time for each byte, from one size to the next

func init() { suites["matrix"] = (*bench).measureMatrix }

// cells are one row's runs at one size, by system. Its peer's and its floor's are among them.
type cells map[string]samples

// matrix is a measurement of rows at sizes.
type matrix struct {
	*bench
	results map[int64]map[string]cells // by size and row
}

// trial is an input, and what is known of the output that one job must make of it.
type trial struct {
	dir     string
	size    int64
	facts   tally
	output  digest // of the first run; zero before that
	written int64  // its size
	shared  cells  // the peers and the floor, which all rows of this job and input have in common
}

// measureMatrix prints what each shape of input and each interface costs at each size, and how that grows.
func (b *bench) measureMatrix(ctx context.Context) error {
	m := matrix{b, make(map[int64]map[string]cells)}
	rows := slices.DeleteFunc(matrixRows(), func(r matrixRow) bool { return !slices.Contains(b.rows, r.name) })
	for i, size := range b.sizes {
		m.results[size] = make(map[string]cells)
		for _, row := range rows {
			if m.results[size][row.name] != nil {
				continue
			}
			alike := slices.DeleteFunc(slices.Clone(rows), func(r matrixRow) bool { return r.shape != row.shape })
			if err := m.measureShape(ctx, alike, size); err != nil {
				return err
			}
		}
		m.printSize(rows, size)
		if i > 0 && b.sizes[i-1] >= 1e6 { // below that there is only overhead
			m.printGrowth(rows, b.sizes[i-1], size)
		}
	}
	return nil
}

// measureShape makes the input that those rows share, and measures them.
func (m matrix) measureShape(ctx context.Context, rows []matrixRow, size int64) error {
	dir := filepath.Join(m.data, rows[0].shape)
	defer os.RemoveAll(dir)
	trials := make(map[string]*trial)
	var jobs []string
	for _, row := range rows {
		if trials[row.job] == nil {
			trials[row.job], jobs = &trial{dir: dir, size: size, shared: make(cells)}, append(jobs, row.job)
		}
	}
	facts := make([]tally, len(jobs))
	err := m.writeShape(ctx, shapes[rows[0].shape], size, dir, func(line []byte) {
		for i, job := range jobs {
			facts[i].addInput(job, line)
		}
	})
	if err != nil {
		return err
	}
	for _, row := range rows {
		trials[row.job].facts = facts[slices.Index(jobs, row.job)]
		if m.results[size][row.name], err = m.measureRow(ctx, row, trials[row.job]); err != nil {
			return fmt.Errorf("%s at %s: %w", row.name, sizeName(size), err)
		}
	}
	return m.forgetDataset(ctx)
}

func (m matrix) measureRow(ctx context.Context, row matrixRow, t *trial) (result cells, err error) {
	result = make(cells)
	for _, system := range m.systems {
		tooSlow := result[embedded] != nil && !m.affords(row, system, t.size)
		if isPeer(system) || row.clusterOnly && system != cluster || tooSlow {
			continue
		}
		result[system], err = m.repeat(func() (sample, error) {
			return m.checked(row, system, t, func(output string) (sample, error) { return row.run(ctx, m.bench, system, t.dir, output) })
		})
		if err != nil {
			return nil, err
		}
	}
	if row.peer != "" && t.shared[row.peer] == nil && slices.ContainsFunc(m.systems, isPeer) && m.affords(row, row.peer, t.size) {
		if err := m.needPeer(ctx, row.peer); err != nil {
			return nil, err
		}
		t.shared[row.peer], err = m.repeat(func() (sample, error) {
			return m.checked(row, row.peer, t, func(output string) (sample, error) { return m.measure(ctx, row.peer, row.job, t.dir, output) })
		})
	}
	if t.shared[floorColumn] == nil && err == nil {
		t.shared[floorColumn], err = m.repeat(func() (sample, error) { return m.floor(t.dir, t.written) })
	}
	result[row.peer], result[floorColumn] = t.shared[row.peer], t.shared[floorColumn]
	return result, err
}

func (m matrix) affords(row matrixRow, system string, size int64) bool {
	i := slices.Index(m.sizes, size)
	if i == 0 || m.sizes[i-1] < 1e6 {
		return true
	}
	before := m.results[m.sizes[i-1]][row.name][system]
	return before != nil && before.median()*float64(size)/float64(m.sizes[i-1]) <= slowestRival
}

func (m matrix) repeat(once func() (sample, error)) (runs samples, err error) {
	for total := 0.0; len(runs) < m.runs && total < enoughSeconds; {
		cost, err := once()
		if err != nil {
			return nil, err
		}
		runs, total = append(runs, cost), total+cost.seconds
	}
	return runs, nil
}

// checked makes one run. The first output must have the input's facts, and every other must equal it.
func (m matrix) checked(row matrixRow, system string, t *trial, run func(output string) (sample, error)) (sample, error) {
	output := filepath.Join(m.data, "output")
	defer os.RemoveAll(output)
	if err := level(t.dir); err != nil {
		return sample{}, err
	}
	cost, err := run(output)
	if err != nil {
		return cost, err
	}
	log.Printf("%-8s %-13s %-9s %7.3f s %5d MiB", sizeName(t.size), row.name, system, cost.seconds, cost.peak>>20)
	if row.noOutput {
		t.written = t.size
		return cost, nil
	}
	var facts tally
	t.written = 0
	first := t.output.lines == 0
	got, err := visitOutput(output, promisedOrder(row.job), func(line []byte) {
		if t.written += int64(len(line)); first {
			facts.addOutput(row.job, line)
		}
	})
	switch {
	case err != nil:
	case first && facts != t.facts:
		err = errors.New("the output does not match the input")
	case !first && got != t.output:
		err = fmt.Errorf("the output has %v, and the first had %v", got, t.output)
	}
	if t.output = got; err != nil {
		return cost, fmt.Errorf("%s: %w", system, err)
	}
	return cost, nil
}

func (m matrix) printSize(rows []matrixRow, size int64) {
	table := [][]string{{"row", "input and job", "embedded", "three nodes", "peer", "floor", "over the peer", "over the floor"}}
	for _, row := range rows {
		c := m.results[size][row.name]
		ours, peer := c[embedded], describe(c[row.peer])
		if ours == nil {
			ours = c[cluster]
		}
		if peer != "" {
			peer = row.peer + " " + peer
		}
		table = append(table, []string{
			"`" + row.name + "`", row.title, describe(c[embedded]), describe(c[cluster]), peer, describe(c[floorColumn]),
			ratio(ours, c[row.peer]), ratio(ours, c[floorColumn]),
		})
	}
	printTable(fmt.Sprintf("%s: median time and peak memory of up to %d runs. The ratios are the embedded node's, where it has a time. "+
		"The floor reads the input, then writes and syncs the output's bytes. All outputs are right. "+
		"Beside the embedded node, a cell that would take over %d s is left empty.", sizeName(size), m.runs, slowestRival), table)
}

func (m matrix) printGrowth(rows []matrixRow, from, to int64) {
	limit := mostGrowth * float64(to) / float64(from)
	table := [][]string{{"row", "embedded: time", "memory", "three nodes: time", "memory"}}
	for _, row := range rows {
		line := []string{"`" + row.name + "`"}
		for _, system := range []string{embedded, cluster} {
			var longer, larger string
			if before, after := m.results[from][row.name][system], m.results[to][row.name][system]; before != nil && after != nil {
				longer = boldAbove(after.median()/before.median(), limit)
				if before.peak() > 0 {
					larger = boldAbove(float64(after.peak())/float64(before.peak()), 1)
				}
			}
			line = append(line, longer, larger)
		}
		table = append(table, line)
	}
	printTable(fmt.Sprintf("%s over %s. Bold is more than %.0f times the time, or more memory.", sizeName(to), sizeName(from), limit), table)
}

func boldAbove(times, limit float64) string {
	if times >= limit+0.05 { // as it is printed
		return fmt.Sprintf("**%.1fx**", times)
	}
	return fmt.Sprintf("%.1fx", times)
}

func describe(runs samples) string {
	switch {
	case runs == nil:
		return ""
	case runs.median() < 4*memoryPoll.Seconds() || runs.peak() == 0:
		return duration(runs.median())
	}
	return fmt.Sprintf("%s, %d MiB", duration(runs.median()), runs.peak()>>20)
}

func duration(seconds float64) string {
	switch took := time.Duration(seconds * float64(time.Second)); {
	case took < 10*time.Millisecond:
		return fmt.Sprintf("%.1f ms", 1000*seconds)
	case took < 200*time.Millisecond:
		return fmt.Sprintf("%.0f ms", 1000*seconds)
	}
	return fmt.Sprintf("%.2f s", seconds)
}

func ratio(runs, base samples) string {
	if runs == nil || base == nil {
		return ""
	}
	return fmt.Sprintf("%.2fx", runs.median()/base.median())
}

func sizeName(size int64) string {
	if size >= 1e6 {
		return humanize.Commaf(float64(size)/1e6) + " MB"
	}
	return humanize.Commaf(float64(size)/1e3) + " KB"
}
