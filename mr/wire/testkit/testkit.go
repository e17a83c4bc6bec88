// Package testkit has the helpers that the tests of several packages share.
package testkit

import (
	"testing"
	"time"
)

// longestWait only keeps a broken test from hanging, so it allows for a very busy machine.
const longestWait = 2 * time.Minute

// Must gives value, and panics at an error.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Eventually waits until a condition holds, and ends the test if it never does.
func Eventually(t testing.TB, what string, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(longestWait); !condition(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never happened: %s", what)
		}
	}
}
