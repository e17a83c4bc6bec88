//go:build !linux

package location

func openForWriting(map[string]bool) map[identity]bool { return nil }

func askWriters(int) writers { return unknownWriters }
