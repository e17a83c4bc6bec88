package itest

import (
	"bufio"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// powerIteration gives the ranks of a small graph from its whole matrix.
func powerIteration(links [][]bool, damping float64) []float64 {
	n := float64(len(links))
	ranks := make([]float64, len(links))
	ranks[0] = 1
	for range 100 {
		next := make([]float64, len(links))
		for from, row := range links {
			count := float64(strings.Count(fmt.Sprint(row), "true"))
			for to, linked := range row {
				chance := (1 - damping) / n
				if count == 0 {
					chance = 1 / n
				} else if linked {
					chance += damping / count
				}
				next[to] += ranks[from] * chance
			}
		}
		ranks = next
	}
	return ranks
}

func TestPageRankConvergesThoughItsDriverIsKilled(t *testing.T) {
	r := newCluster(t, 1)
	const pages = 30
	random, text := rand.New(rand.NewPCG(1, 2)), "# from to\n"
	links := make([][]bool, pages)
	link := func(from, to int) {
		links[from][to], text = true, text+fmt.Sprintf("p%d\tp%d\r\n", from, to)
	}
	for page := range links {
		links[page] = make([]bool, pages)
		link(0, page)
		for range page % 4 * 2 { // some have no links, and some one twice
			link(page, random.IntN(1+random.IntN(pages)))
		}
	}
	input, output := filepath.Join(r.shared, "links.txt"), filepath.Join(r.shared, "ranks")
	r.must(os.WriteFile(input, []byte(text), 0o644))
	args := []string{"run", binaries.Path("pagerank"), "-i", "shared:" + input, "-o", "shared:" + output, "--set=damping=0.5", "--set=tolerance=1e-4"}

	first := r.CLI().Command(r.ctx, args...)
	said, err := first.StderrPipe()
	r.must(errors.Join(err, first.Start()))
	for lines, finished := bufio.NewScanner(said), 0; finished < 3 && lines.Scan(); {
		finished += strings.Count(lines.Text(), " succeeded ")
	}
	_, _ = first.Process.Kill(), first.Wait()
	if _, err := os.Stat(output); errors.Is(err, fs.ErrNotExist) { // or a busy machine has made the kill too late
		r.mrnode(args...)
	}

	jobs := r.jobs()
	seen := map[string]bool{}
	for _, job := range jobs {
		if seen[job.Name] || job.State != "succeeded" {
			t.Errorf("the round %s was repeated, or %s", job.Name, job.State)
		}
		seen[job.Name] = true
	}
	want, got, above := powerIteration(links, 0.5), r.readOutput(output).lines(), 1.0
	for _, line := range got {
		var page int
		var rank float64
		if _, err := fmt.Sscanf(line, "p%d\t%g", &page, &rank); err != nil || rank > above || math.Abs(rank-want[page]) > 1e-4 {
			t.Fatalf("%q follows a rank of %g, and should have %g: %v", line, above, want[page], err)
		}
		above = rank
	}
	if len(got) != pages || len(jobs) < 6 {
		t.Errorf("%d pages were ranked, in %d rounds", len(got), len(jobs))
	}
}
