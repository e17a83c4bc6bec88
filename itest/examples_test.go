package itest

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func TestExamplesAgreeWithASequentialRun(t *testing.T) {
	r := newCluster(t, 3, steady)
	random := rand.New(rand.NewPCG(1, 2))
	var lines []string
	temperatures := map[string][]int{}
	for range 60_000 {
		key := fmt.Sprintf("st%s%d\t%02d", []string{"", "é ", "X"}[random.IntN(3)], random.IntN(1+random.IntN(900)), 1+random.IntN(12))
		temperature := random.IntN(1000) - 400
		lines = append(lines, fmt.Sprintf("%s\t%d", key, temperature))
		temperatures[key] = append(temperatures[key], temperature)
	}
	var secondary []string
	for key, values := range temperatures {
		var texts []string
		for _, value := range slices.Sorted(slices.Values(values)) {
			texts = append(texts, strconv.Itoa(value))
		}
		secondary = append(secondary, key+"\t"+strings.Join(texts, ","))
	}
	slices.Sort(secondary)

	input := filepath.Join(r.shared, "in")
	r.must(os.MkdirAll(filepath.Join(input, "deeper"), 0o755))
	for name, text := range map[string]string{
		"a.tsv":        strings.Join(lines[:25_000], "\n") + "\n",
		"deeper/b.tsv": strings.Join(lines[25_000:], "\r\n"),
		"empty":        "",
		"_skipped":     "not a reading\n",
	} {
		r.must(os.WriteFile(filepath.Join(input, name), []byte(text), 0o644))
	}

	for _, example := range []struct {
		name  string
		lines func(output) []string
		want  []string
	}{
		{"wordcount", output.sorted, countWords(lines)},
		{"sort", output.lines, slices.Sorted(slices.Values(lines))},
		{"secondary", output.sorted, secondary},
	} {
		var first output
		for i, way := range []struct{ scheme, flag string }{{"", "--local"}, {"", "--local=false"}, {"shared:", "--local=false"}} {
			dir := filepath.Join(r.shared, fmt.Sprint(example.name, i))
			r.begin(r.Nodes[i].CLI(), "run", binaries.Path(example.name), way.flag, "-i", way.scheme+input, "-o", way.scheme+dir,
				"--reducers=4", "--split-size=200KiB", "--set=sort-buffer=64KiB", "--set=merge-factor=3").succeeds()
			got := r.readOutput(dir)
			r.sameLines(example.lines(got), example.want)
			if i == 0 {
				first = got
			} else if !slices.Equal(got.contents, first.contents) {
				t.Errorf("the parts in %s differ from those of the embedded node", dir)
			}
		}
	}
	r.awaitClean()
}

func TestEmptyInputGivesEmptyOutput(t *testing.T) {
	r := newCluster(t, 1)
	input := filepath.Join(r.shared, "empty")
	r.must(os.WriteFile(input, nil, 0o644))
	for i, scheme := range []string{"", "shared:"} {
		dir := filepath.Join(r.shared, fmt.Sprint("out", i))
		r.mrnode("run", binaries.Path("sort"), "-i", scheme+input, "-o", scheme+dir)
		r.sameLines(r.readOutput(dir).lines(), nil)
	}
	r.awaitClean()
}
