package main

import (
	"slices"
	"testing"

	"mrnode/mr/mrtest"
)

func TestJob(t *testing.T) {
	got := mrtest.RunWith(t, job(), mrtest.Setup{Input: "to be\nor not to be\n"}).Sorted()
	if want := []string{"be\t2", "not\t1", "or\t1", "to\t2"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
