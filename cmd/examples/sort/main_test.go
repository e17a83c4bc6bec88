package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"mrnode/mr/mrtest"
)

func TestSortsOverAllParts(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	want := []string{"", "", "\xff", "\x00"}
	for range 30_000 {
		want = append(want, fmt.Sprintf("%x\t%s", rng.IntN(5000), strings.Repeat("z", rng.IntN(30))))
	}
	got := mrtest.Run(t, job(), strings.Join(want, "\n"))
	slices.Sort(want)
	if !slices.Equal(got, want) {
		t.Errorf("got %d lines that differ from the %d wanted", len(got), len(want))
	}
}
