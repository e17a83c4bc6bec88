//go:build !linux

package proctree

// AdoptOrphans does nothing on this system.
func AdoptOrphans() {}

// KillOwnDescendants does nothing on this system.
func KillOwnDescendants() {}

func killDescendants(int, string) {}

// Memory is not known on this system.
func Memory(int, Measure) int64 { return 0 }
