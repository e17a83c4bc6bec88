// Command csvsum is the benchmark's group-by over CSV: the count of each city's sales, and their sum in cents.
package main

import (
	"math"

	"mrnode/mr"
)

type total struct{ count, cents int64 }

func main() {
	sales := mr.Map(mr.CSV("city", "amount"), func(_ *mr.Task, row mr.Row, emit mr.Emit[string, total]) error {
		amount, err := row.Float("amount")
		emit(row.Text("city"), total{1, int64(math.Round(amount * 100))})
		return err
	})
	mr.Main(mr.Fold(sales, func(a, b total) total { return total{a.count + b.count, a.cents + b.cents} }))
}
