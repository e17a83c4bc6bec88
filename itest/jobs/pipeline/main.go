// Command pipeline totals the orders of each customer, joins the totals with the customers' cities, and ranks the cities.
// It reads "-i orders=" with lines of "customer amount", and "-i customers=" with CSV.
// An order by the customer "exit" ends its process, and so does the total of "doomed".
package main

import (
	"iter"
	"os"
	"strconv"
	"strings"

	"mrnode/mr"
)

var (
	small   = mr.NewSide[string, int]("small")
	unknown = mr.NewSide[string, int]("unknown").AsCSV("customer", "total")
)

func main() { mr.Main(mr.WithParams(job)) }

func job(p *mr.Params) mr.Results[int, string] {
	least := p.Int("least", 0, "the smallest amount that counts")

	orders := mr.Map(mr.Lines().Named("orders"), func(t *mr.Task, line string, emit mr.Emit[string, int]) error {
		t.Count("orders", "read", 1)
		customer, text, _ := strings.Cut(line, " ")
		amount, err := strconv.Atoi(text)
		if amount < least {
			small.Emit(t, customer, amount)
		} else {
			emit(customer, amount)
		}
		if customer == "exit" {
			os.Exit(3)
		}
		return err
	})
	totals := mr.Reduce(orders, func(_ *mr.Task, customer string, amounts iter.Seq[int], emit mr.Emit[string, int]) error {
		total := 0
		for amount := range amounts {
			total += amount
		}
		if emit(customer, total); customer == "doomed" {
			os.Exit(4)
		}
		return nil
	}).Named("totals").Sides(small).Reducers(2)

	cities := mr.Map(mr.CSV("name", "city").Named("customers"), func(_ *mr.Task, row mr.Row, emit mr.Emit[string, string]) error {
		emit(row.Text("name"), row.Text("city"))
		return nil
	})
	sales := mr.Join(totals.Pairs(), cities, func(t *mr.Task, customer string, totals iter.Seq[int], cities iter.Seq[string], emit mr.Emit[string, int]) error {
		for total := range totals {
			known := false
			for city := range cities {
				emit(city, total)
				known = true
			}
			if !known {
				unknown.Emit(t, customer, total)
			}
		}
		return nil
	}).Named("join").Sides(unknown).Reducers(1)

	byCity := mr.Fold(sales.Pairs(), func(a, b int) int { return a + b })
	return mr.Sort(mr.Map(mr.From(byCity), func(_ *mr.Task, p mr.Pair[string, int], emit mr.Emit[int, string]) error {
		emit(p.Value, p.Key)
		return nil
	}).Descending())
}
