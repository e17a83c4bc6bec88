// Command jsonsum is the benchmark's group-by over JSON Lines: the count of each city's sales, and their sum in cents.
package main

import (
	"math"

	"mrnode/mr"
	"mrnode/mr/jsonl"
)

type sale struct {
	City   string  `json:"city"`
	Amount float64 `json:"amount"`
}

type total struct{ count, cents int64 }

func main() {
	sales := mr.Map(jsonl.Input[sale](), func(_ *mr.Task, s sale, emit mr.Emit[string, total]) error {
		emit(s.City, total{1, int64(math.Round(s.Amount * 100))})
		return nil
	})
	mr.Main(mr.Fold(sales, func(a, b total) total { return total{a.count + b.count, a.cents + b.cents} }))
}
