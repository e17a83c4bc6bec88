//go:build !linux

package files

import (
	"errors"
	"os"
)

func renameExclusive(int, string, int, string) error { return errors.ErrUnsupported }

func startWriteback(*os.File, int64, int64) {}
