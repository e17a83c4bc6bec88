package main

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

// A node starts its own executable under the name of the job, which testscript would not take for mrnode.
func init() { serveScripts() }

// recipe is a command in a console block of the docs, with what it prints.
type recipe struct{ command, output string }

func readRecipes(t *testing.T, path string) (recipes []recipe) {
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for _, block := range regexp.MustCompile("(?s)```console\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		for line := range strings.Lines(block[1]) {
			if command, ok := strings.CutPrefix(line, "$ "); ok {
				recipes = append(recipes, recipe{command: command})
			} else if more, ok := strings.CutPrefix(line, "> "); ok {
				recipes[len(recipes)-1].command += more
			} else {
				recipes[len(recipes)-1].output += line
			}
		}
	}
	return recipes
}

func TestShellRecipes(t *testing.T) { followRecipes(t, "../../docs/shell-jobs.md") }

func followRecipes(t *testing.T, page string) {
	t.Parallel()
	recipes, dir := readRecipes(t, page), t.TempDir()
	if len(recipes) == 0 {
		t.Fatal("the page has no recipes")
	}
	for _, r := range recipes {
		var stderr strings.Builder
		cmd := exec.CommandContext(t.Context(), "sh", "-c", strings.ReplaceAll(r.command, "mrnode run ", "mrnode run --local "))
		cmd.Dir, cmd.Stderr = dir, &stderr
		if output, err := cmd.Output(); err != nil || string(output) != r.output {
			t.Errorf("%sgave %v and\n%s\nwant\n%s\n%s", r.command, err, output, r.output, &stderr)
		}
	}
}
