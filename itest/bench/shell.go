package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
)

const tinyTasks = 2000

func init() { suites["shell"] = (*bench).measureShell }

// shellRow is a job of commands, and what it is compared with. Both are lines for Bash, which read $IN and write parts in $OUT.
type shellRow struct {
	title, input string
	order        order
	flags        string
	rival, line  string
}

var shellRows = []shellRow{
	{
		title: "word count with mawk", input: "wordcount", order: withinParts,
		flags: `--map "$WORDS" --reduce "$TOTALS"`,
		rival: "the same around `sort`", line: `mkdir "$OUT"; eval "$WORDS" <"$IN" | sort -S 4G | eval "$TOTALS" >"$OUT/part-0"; sync "$OUT/part-0"`,
	},
	{
		title: "map-only `grep`", input: "wordcount",
		flags: `--map 'grep -i timeout'`,
		rival: "`parallel --pipepart`", line: `mkdir "$OUT"; parallel --pipepart -a "$IN" --block -1 'grep -i timeout || true' >"$OUT/part-0"; sync "$OUT/part-0"`,
	},
	{
		title: "`cat` as mapper and reducer", input: "sort", order: acrossParts,
		flags: `--map cat --reduce cat --total-order`,
		rival: "the `sort` example", line: `"$MRNODE" run --local "$SORT" -i "$IN" -o "$OUT"`,
	},
	{
		title: fmt.Sprint(tinyTasks, " one-line tasks"),
		flags: `--map 'read -r n; /bin/echo "$n"' --lines-per-task 1`,
		rival: "`parallel`", line: `mkdir "$OUT"; parallel /bin/echo <"$IN" >"$OUT/part-0"; sync "$OUT/part-0"`,
	},
}

// measureShell prints what jobs of commands take on an embedded node, against other ways to run the same commands.
func (b *bench) measureShell(ctx context.Context) error {
	for _, tool := range []string{"mawk", "parallel"} {
		if _, err := exec.LookPath(tool); err != nil {
			return fmt.Errorf("install %s first: %w", tool, err)
		}
	}
	table := [][]string{{"job", "against", "its time", "mrnode's"}}
	for _, row := range shellRows {
		input, err := b.shellInput(ctx, row.input)
		if err != nil {
			return err
		}
		var times [2][]float64
		for range b.runs {
			var outputs [2]digest
			for i, line := range []string{row.line, `"$MRNODE" run --local -i "$IN" -o "$OUT" ` + row.flags + " " + strings.Join(b.runFlags, " ")} {
				var seconds float64
				if seconds, outputs[i], err = b.timeLine(ctx, line, input, row.order); err != nil {
					return err
				}
				times[i] = append(times[i], seconds)
			}
			if outputs[0] != outputs[1] {
				return fmt.Errorf("%s wrote %v, but %s wrote %v", row.title, outputs[1], row.rival, outputs[0])
			}
		}
		theirs, ours := median(times[0]), median(times[1])
		table = append(table, []string{row.title, row.rival, fmt.Sprintf("%.2f s", theirs), fmt.Sprintf("%.2f s, **%.2fx**", ours, ours/theirs)})
	}
	printTable(fmt.Sprintf("Jobs of commands on %d MB, embedded: median of %d runs. All outputs agree.", b.megabytes, b.runs), table)
	return nil
}

// shellInput gives the input of that job, or with none a line for each tiny task.
func (b *bench) shellInput(ctx context.Context, job string) (string, error) {
	if job != "" {
		return b.peers(ctx, "input", job, strconv.Itoa(b.megabytes))
	}
	var text []byte
	for i := range tinyTasks {
		text = fmt.Appendln(text, i)
	}
	path := filepath.Join(b.data, "tiny-tasks")
	return path, os.WriteFile(path, text, 0o644)
}

func (b *bench) timeLine(ctx context.Context, line, input string, promised order) (seconds float64, output digest, err error) {
	dir := filepath.Join(b.data, "shell")
	defer os.RemoveAll(dir)
	cmd := exec.CommandContext(ctx, "bash", "-e", "-o", "pipefail", "-c", line)
	cmd.Env = append(os.Environ(), "LC_ALL=C", "IN="+input, "OUT="+dir, "MRNODE="+b.binaries.Mrnode(), "SORT="+b.binaries.Path("sort"),
		"WORDS="+mawkWords, "TOTALS="+mawkTotals)
	seconds, err = timeLevel(input, func() error {
		if said, err := cmd.CombinedOutput(); err != nil {
			return fmt.Errorf("%s: %w\n%s", line, err, said)
		}
		return nil
	})
	if err != nil {
		return 0, output, err
	}
	output, err = digestOutput(dir, promised)
	return seconds, output, err
}
