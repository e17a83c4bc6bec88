//go:build !linux

package location

import (
	"os"
	"path/filepath"
)

func actualPath(_ *os.File, path string) (string, error) { return filepath.EvalSymlinks(path) }
