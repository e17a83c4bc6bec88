//go:build !linux

package store

import "os"

func allocate(file *os.File, from, to int64) error { return fill(file, from, to) }

func bootID() string { return "" }

func openUntouched(path string) (*os.File, error) { return os.Open(path) }
