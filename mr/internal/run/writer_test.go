package run

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
)

var falling = Merging{Order: Keys[string]{
	Decode:  func(key *string, encoded string) { *key = encoded },
	Compare: func(a, b string) int { return strings.Compare(b, a) },
}.Order()}

func keysIn(blocks ...[]byte) (keys []string, err error) {
	r := Pull(0, func(sink Sink) error {
		for _, block := range blocks {
			if err := sink(0, block); err != nil {
				return err
			}
		}
		return nil
	})
	defer r.Close()
	m := falling.Open([]Run{r})
	for m.NextKey() {
		keys = append(keys, m.Key)
	}
	return keys, m.Err()
}

func TestAbridgedKeysAreShortAndComeBackWhole(t *testing.T) {
	var keys []string
	for size := range 2 * longestAbridged {
		keys = append(keys, strings.Repeat("z", size))
	}
	for i := range 80_000 {
		keys = append(keys, fmt.Sprintf("the start that all share %06d", i))
	}
	slices.Sort(keys)
	slices.Reverse(keys)
	var blocks [][]byte
	w := falling.NewWriter(func(_ int, block []byte) error { blocks = append(blocks, bytes.Clone(block)); return nil })
	for _, key := range keys {
		w.Put(key, Values{Count: 1})
	}
	if err := w.Close(); err != nil || len(blocks) != 2 {
		t.Errorf("the keys took %d blocks; error: %v", len(blocks), err)
	}
	if got, err := keysIn(blocks...); err != nil || !slices.Equal(got, keys) {
		t.Errorf("got %d keys of %d, or others; error: %v", len(got), len(keys), err)
	}
}

func TestAKeyCannotShareMoreThanItsBlockHolds(t *testing.T) {
	first := []byte{abridgedVersion, 0, 1, 'b', 1}
	for _, blocks := range [][][]byte{
		{append(first[:5:5], 2, 1, 'a', 1)},
		{first, {abridgedVersion, 1, 1, 'a', 1}},
		{append(first[:5:5], 0)},
	} {
		if keys, err := keysIn(blocks...); !errors.Is(err, errMalformed) {
			t.Errorf("%v gave %q and the error %v", blocks, keys, err)
		}
	}
}
