// Command join gives each order the name and country of its customer: a join of two typed inputs.
// It reads CSV with the columns id, name and country, and CSV with order, customer and amount.
// Orders of unknown customers are counted and left out.
//
//	mrnode run ./cmd/examples/join -i customers=customers.csv -i orders=orders.csv
package main

import (
	"cmp"
	"iter"

	"mrnode/mr"
)

type customer struct{ name, country string }

type order struct {
	number int64
	amount float64
}

func main() { mr.Main(job()) }

func job() mr.Results[order, customer] {
	customers := mr.Map(mr.CSV("id", "name", "country").Named("customers"), func(_ *mr.Task, row mr.Row, emit mr.Emit[int64, customer]) error {
		id, err := row.Int("id")
		emit(id, customer{row.Text("name"), row.Text("country")})
		return err
	})

	orders := mr.Map(mr.CSV("order", "customer", "amount").Named("orders"), func(_ *mr.Task, row mr.Row, emit mr.Emit[int64, order]) error {
		id, idErr := row.Int("customer")
		number, numberErr := row.Int("order")
		amount, amountErr := row.Float("amount")
		emit(id, order{number, amount})
		return cmp.Or(idErr, numberErr, amountErr)
	})

	return mr.Join(customers, orders, match).AsCSV("order", "amount", "name", "country")
}

func match(t *mr.Task, _ int64, customers iter.Seq[customer], orders iter.Seq[order], emit mr.Emit[order, customer]) error {
	known := false
	for c := range customers {
		known = true
		for o := range orders {
			emit(o, c)
		}
	}
	if !known {
		for range orders {
			t.Count("join", "orders-without-customer", 1)
		}
	}
	return nil
}
