package main

import (
	"encoding/csv"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"mrnode/mr/mrtest"
)

func asCSV(rows ...[]string) string {
	var text strings.Builder
	_ = csv.NewWriter(&text).WriteAll(rows)
	return text.String()
}

func TestAgreesWithNestedLoops(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	customers, orders := [][]string{{"name", "id", "country"}}, [][]string{{"order", "customer", "amount"}}
	for i := range 300 { // some IDs twice, and some not at all
		customers = append(customers, []string{fmt.Sprintf(`Doe, "J" %d`, i), fmt.Sprint(rng.IntN(400) - 20), []string{"NO", "PE"}[i%2]})
	}
	for i := range 5000 {
		orders = append(orders, []string{fmt.Sprint(i), fmt.Sprint(rng.IntN(1 + rng.IntN(400))), fmt.Sprint(float64(rng.IntN(9999)) / 100)})
	}
	var want []string
	var unknown int64
	for _, o := range orders[1:] {
		before := len(want)
		for _, c := range customers[1:] {
			if c[1] == o[1] {
				want = append(want, strings.TrimSpace(asCSV([]string{o[0], o[2], c[0], c[2]})))
			}
		}
		if len(want) == before {
			unknown++
		}
	}

	out := mrtest.RunWith(t, job(), mrtest.Setup{Inputs: map[string]string{"customers": asCSV(customers...), "orders": asCSV(orders...)}})
	got := slices.DeleteFunc(out.Lines(), func(line string) bool { return line == "order,amount,name,country" })
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		t.Errorf("got %d lines that differ from the %d wanted", len(got), len(want))
	}
	if got := out.Counter("join", "orders-without-customer"); got != unknown || unknown == 0 {
		t.Errorf("%d orders have no customer, and %d were counted", unknown, got)
	}
}
