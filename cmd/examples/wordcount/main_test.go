package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"mrnode/mr/mrtest"
)

func TestCountsEveryWord(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	gaps := []string{" ", "\t", "  \t", "\n", " \r\n\n\t"}
	counts := map[string]int{}
	var input strings.Builder
	for range 50_000 {
		word := fmt.Sprintf("%s%d,", strings.Repeat("é\u00a0", rng.IntN(6)), rng.IntN(1000))
		counts[word]++
		input.WriteString(gaps[rng.IntN(len(gaps))] + word)
	}
	var want []string
	for word, count := range counts {
		want = append(want, fmt.Sprintf("%s\t%d", word, count))
	}
	got := mrtest.Run(t, job(), input.String())
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		t.Errorf("got %d lines that differ from the %d wanted", len(got), len(want))
	}
}
