// Command csvstats gives the count, sum and mean of one column of CSV files, for each value of another.
// Empty cells are not counted.
//
//	mrnode run ./cmd/examples/csvstats -i sales.csv -- amount city
package main

import (
	"iter"
	"log"
	"os"
	"strings"

	"mrnode/mr"
)

type total struct {
	Count int64
	Sum   float64
}

type stats struct {
	Count     int64
	Sum, Mean float64
}

func main() {
	if len(os.Args) != 3 {
		log.SetFlags(0)
		log.Fatal("usage: mrnode run csvstats -i INPUT -- COLUMN BY-COLUMN")
	}
	mr.Main(job(os.Args[1], os.Args[2]))
}

func job(column, by string) mr.Results[string, stats] {
	cells := mr.Map(mr.CSV(column, by), func(t *mr.Task, row mr.Row, emit mr.Emit[string, total]) error {
		if strings.TrimSpace(row.Text(column)) == "" {
			t.Count("csvstats", "empty-cells", 1)
			return nil
		}
		x, err := row.Float(column)
		if err != nil {
			return err
		}
		emit(strings.TrimSpace(row.Text(by)), total{1, x})
		return nil
	}).Combine(func(_ *mr.Task, _ string, totals iter.Seq[total], emit func(total)) error {
		emit(add(totals))
		return nil
	})
	return mr.Reduce(cells, func(_ *mr.Task, group string, totals iter.Seq[total], emit mr.Emit[string, stats]) error {
		all := add(totals)
		emit(group, stats{all.Count, all.Sum, all.Sum / float64(all.Count)})
		return nil
	}).AsCSV(by, "count", "sum", "mean")
}

func add(totals iter.Seq[total]) (all total) {
	for t := range totals {
		all.Count += t.Count
		all.Sum += t.Sum
	}
	return all
}
