//go:build !linux

package location

import "path/filepath"

func actualPath(_ int, path string) (string, error) { return filepath.EvalSymlinks(path) }
