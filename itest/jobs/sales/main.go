// Command sales is a job for the tests of JSON Lines: it sums each city's amounts, and can read its own output.
package main

import (
	"mrnode/mr"
	"mrnode/mr/jsonl"
)

type sale struct {
	City   string  `json:"city"`
	Amount float64 `json:"amount"`
}

func main() {
	sales := mr.Map(jsonl.Input[sale](), func(_ *mr.Task, s sale, emit mr.Emit[string, float64]) error {
		emit(s.City, s.Amount)
		return nil
	})
	mr.Main(mr.Fold(sales, func(a, b float64) float64 { return a + b }).AsJSONLines("city", "amount"))
}
