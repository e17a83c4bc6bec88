package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"mrnode/mr/mrtest"
)

func TestListsEachDocumentOnceAndInOrder(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	index := map[string]map[int]bool{}
	var input strings.Builder
	for _, document := range rng.Perm(3000) {
		fmt.Fprint(&input, document, "\t")
		for range rng.IntN(12) {
			word := fmt.Sprint("wörd", rng.IntN(1+rng.IntN(500)))
			if index[word] == nil {
				index[word] = map[int]bool{}
			}
			index[word][document] = true
			input.WriteString(word + []string{" ", "\t", "  "}[rng.IntN(3)])
		}
		input.WriteString([]string{"\n", "\r\n", "\n\n"}[rng.IntN(3)])
	}
	var want []string
	for word, documents := range index {
		list, _ := json.Marshal(slices.Sorted(maps.Keys(documents)))
		want = append(want, word+"\t"+string(list))
	}
	got := mrtest.Run(t, job(), input.String())
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		t.Errorf("got %d lines that differ from the %d wanted", len(got), len(want))
	}
}
