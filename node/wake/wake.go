// Package wake wakes a goroutine that looks for itself at what has changed.
package wake

// Signal has one reader. Calls that come before it is heard merge into one.
type Signal chan struct{}

// New makes a signal that has not been raised.
func New() Signal { return make(Signal, 1) }

// Raise wakes the reader, now or when it next waits. It never blocks.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}
