package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"mrnode/mr/mrtest"
)

func TestListsTemperaturesInOrder(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	groups := map[string][]int{}
	var input strings.Builder
	for range 50_000 {
		key := fmt.Sprintf("st%d\t2020-%02d", rng.IntN(1+rng.IntN(200)), 1+rng.IntN(12))
		temperature := rng.IntN(1000) - 400
		groups[key] = append(groups[key], temperature)
		fmt.Fprintf(&input, "%s\t%d\n", key, temperature)
	}
	var want []string
	for key, temperatures := range groups {
		slices.Sort(temperatures)
		want = append(want, key+"\t"+strings.ReplaceAll(strings.Trim(fmt.Sprint(temperatures), "[]"), " ", ","))
	}
	got := mrtest.Run(t, job(), input.String())
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		t.Errorf("got %d lines that differ from the %d wanted", len(got), len(want))
	}
}
