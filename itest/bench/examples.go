package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"time"
)

const duckdb = "duckdb"

func init() { suites["examples"] = (*bench).measureExamples }

// contest is an example program with the query that does its work in DuckDB.
type contest struct {
	program string
	inputs  map[string]string // paths, by the names that the program has for them
	query   string            // that gives one line of the output in each row
	header  string            // that each of the program's parts starts with, if any
}

// measureExamples prints the times of join and invertedindex against DuckDB's.
func (b *bench) measureExamples(ctx context.Context) error {
	if _, err := b.peers(ctx, "ready", duckdb); err != nil {
		if _, err := b.peers(ctx, "install"); err != nil {
			return err
		}
	}
	dir := filepath.Join(b.data, "examples")
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	systems := append([]string{duckdb}, slices.DeleteFunc(slices.Clone(b.systems), isPeer)...)
	rows := [][]string{append([]string{"job"}, systems...)}
	for _, prepare := range []func(context.Context, string) (contest, error){b.prepareJoin, b.prepareIndex} {
		c, err := prepare(ctx, dir)
		if err != nil {
			return err
		}
		times, err := b.measureContest(ctx, c, systems, filepath.Join(dir, "out"))
		if err != nil {
			return fmt.Errorf("%s: %w", c.program, err)
		}
		base := median(times[duckdb])
		row := []string{c.program, fmt.Sprintf("%.2f s", base)}
		for _, system := range systems[1:] {
			row = append(row, fmt.Sprintf("%.2f s, **%.2fx**", median(times[system]), median(times[system])/base))
		}
		rows = append(rows, row)
	}
	printTable(fmt.Sprintf("Examples on %d MB, against DuckDB: median of %d runs. All outputs agree.", b.megabytes, b.runs), rows)
	return nil
}

// prepareJoin gives a tenth of the bytes to customers, who place orders at random. One order in 100 has no customer.
func (b *bench) prepareJoin(_ context.Context, dir string) (contest, error) {
	customers, orders := filepath.Join(dir, "customers.csv"), filepath.Join(dir, "orders.csv")
	rng, size, count := rand.New(rand.NewPCG(1, 1)), b.megabytes*1e6, 0
	err := errors.Join(
		writeRows(customers, "id,name,country\n", size/10, func(row []byte) []byte {
			count++
			return fmt.Appendf(row, "%d,Customer %x,%c%c\n", count, rng.Uint64()>>16, 'A'+rng.IntN(26), 'A'+rng.IntN(8))
		}),
		writeRows(orders, "order,customer,amount,placed\n", size-size/10, func(row []byte) []byte {
			// No amount ends in 0, which the two would print differently.
			return fmt.Appendf(row, "%d,%d,%d.%d%d,2026-%02d-%02d\n",
				rng.Int64N(1e12), 1+rng.IntN(count+count/100), rng.IntN(1000), rng.IntN(10), 1+rng.IntN(9), 1+rng.IntN(12), 1+rng.IntN(28))
		}))
	return contest{
		program: "join", inputs: map[string]string{"customers": customers, "orders": orders}, header: "order,amount,name,country\n",
		query: fmt.Sprintf(`select concat_ws(',', "order", amount, name, country) from read_csv('%s', header=true) o
			join read_csv('%s', header=true) c on o.customer = c.id`, orders, customers),
	}, err
}

// prepareIndex makes a document of each line of the word count's text that is not empty.
func (b *bench) prepareIndex(ctx context.Context, dir string) (contest, error) {
	text, err := b.peers(ctx, "input", "wordcount", strconv.Itoa(b.megabytes))
	if err != nil {
		return contest{}, err
	}
	file, err := os.Open(text)
	if err != nil {
		return contest{}, err
	}
	defer file.Close()
	lines, documents, count := bufio.NewScanner(file), filepath.Join(dir, "documents.tsv"), 0
	lines.Buffer(nil, 64<<20)
	err = writeRows(documents, "", b.megabytes*1e6, func(row []byte) []byte {
		for lines.Scan() {
			if len(lines.Bytes()) > 0 {
				count++
				return fmt.Appendf(row, "%d\t%s\n", count, lines.Bytes())
			}
		}
		return nil
	})
	return contest{
		program: "invertedindex", inputs: map[string]string{"": documents},
		query: fmt.Sprintf(`select w || chr(9) || '[' || array_to_string(list_sort(list(d)), ',') || ']' from (
			select line[:instr(line, chr(9)) - 1]::UINTEGER d, unnest(list_distinct(string_split(replace(line[instr(line, chr(9)) + 1:], chr(9), ' '), ' '))) w
			from read_csv('%s', delim=chr(1), quote='', escape='', header=false, auto_detect=false, columns={'line':'VARCHAR'})
			) where w != '' group by w`, documents),
	}, errors.Join(err, lines.Err())
}

// writeRows fills a file to about that size, or until next appends nothing.
func writeRows(path, header string, size int, next func(row []byte) []byte) error {
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	out := bufio.NewWriterSize(file, 1<<20)
	for written, _ := io.WriteString(out, header); written < size; {
		n, _ := out.Write(next(out.AvailableBuffer())) // Flush has the error
		if written += n; n == 0 {
			break
		}
	}
	return errors.Join(out.Flush(), file.Close())
}

// measureContest gives every run's time, by system.
func (b *bench) measureContest(ctx context.Context, c contest, systems []string, output string) (map[string][]float64, error) {
	times := map[string][]float64{}
	var want digest
	for turn := range b.runs * len(systems) {
		system := systems[(turn+turn/len(systems))%len(systems)]
		for _, path := range c.inputs {
			if err := level(path); err != nil {
				return nil, err
			}
		}
		seconds, err := b.timeContest(ctx, c, system, output)
		if err != nil {
			return nil, err
		}
		got, err := digestOutput(output, anyOrder)
		if err != nil {
			return nil, err
		}
		if parts, _ := filepath.Glob(filepath.Join(output, "part-*")); system != duckdb && c.header != "" {
			var headers digest
			for range parts {
				headers.add([]byte(c.header))
			}
			got = digest{got.lines - headers.lines, got.sum - headers.sum}
		}
		if turn == 0 {
			want = got
		} else if got != want {
			return nil, fmt.Errorf("%s wrote %v, but %s first wrote %v", system, got, systems[0], want)
		}
		log.Printf("%-13s %-9s %7.2f s  %v", c.program, system, seconds, got)
		times[system] = append(times[system], seconds)
		if err := os.RemoveAll(output); err != nil {
			return nil, err
		}
	}
	return times, nil
}

func (b *bench) timeContest(ctx context.Context, c contest, system, output string) (seconds float64, err error) {
	if system == duckdb {
		return timeQuery(ctx, c.query, output)
	}
	scheme := map[string]string{cluster: "shared:"}[system]
	flags := append([]string{"-o", scheme + output}, b.runFlags...)
	for name, path := range c.inputs {
		if name != "" {
			name += "="
		}
		flags = append(flags, "-i", name+scheme+path)
	}
	return b.timeMrnode(ctx, system, c.program, flags)
}

// timeQuery has DuckDB, from where the script installs it, write a part in any order and sync it.
func timeQuery(ctx context.Context, query, output string) (seconds float64, err error) {
	if err := os.Mkdir(output, 0o755); err != nil {
		return 0, err
	}
	home, part := cmp.Or(os.Getenv("PEERS_HOME"), filepath.Join(os.TempDir(), "peers")), filepath.Join(output, "part-0")
	sql := fmt.Sprintf(`set preserve_insertion_order=false; copy (%s) to '%s' (format csv, delimiter '\x01', quote '', escape '', header false)`, query, part)
	began := time.Now()
	for _, args := range [][]string{{filepath.Join(home, "duck/bin/duckdb"), "-c", sql}, {"sync", part}} {
		cmd := exec.CommandContext(ctx, args[0], args[1:]...)
		cmd.Dir = output // where it spills
		if said, err := cmd.CombinedOutput(); err != nil {
			return 0, fmt.Errorf("%s: %w\n%s", args[0], err, said)
		}
	}
	return time.Since(began).Seconds(), nil
}
