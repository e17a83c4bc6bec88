package sorter

import "testing"

func TestHashPartitionsNeverChange(t *testing.T) {
	// The published XXH3 hashes of these keys start with 2d06, e6c6 and 78af.
	for key, want := range map[string]int{"": 0x2d06, "a": 0xe6c6, "abc": 0x78af} {
		if got := Hash(key, 1<<16); got != want {
			t.Errorf("%q is in partition %#x, want %#x", key, got, want)
		}
	}
}
