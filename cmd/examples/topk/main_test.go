package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"mrnode/mr"
	"mrnode/mr/mrtest"
)

func TestListsTheMostFrequentWords(t *testing.T) {
	// Each count is shared by three words, which are listed here in the order that is wanted.
	var words, want []string
	for i := range 150 {
		word, count := fmt.Sprintf("w%d%03d", i%3, i*7%150), 50-i/3
		words = append(words, slices.Repeat([]string{word + []string{" ", "\n"}[i%2]}, count)...)
		want = append(want, fmt.Sprint(word, "\t", count))
	}
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(words), func(i, j int) { words[i], words[j] = words[j], words[i] })
	for _, k := range []int{1, 20, 1000} {
		setup := mrtest.Setup{Input: strings.Join(words, ""), Set: []string{fmt.Sprint("k=", k)}}
		if got := mrtest.RunWith(t, mr.WithParams(job), setup).Lines(); !slices.Equal(got, want[:min(k, len(want))]) {
			t.Errorf("the top %d are %q", k, got)
		}
		if err := mrtest.CheckCombiners(mr.WithParams(job), setup); err != nil {
			t.Error(err)
		}
	}
}
