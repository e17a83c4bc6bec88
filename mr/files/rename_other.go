//go:build !linux

package files

import "errors"

func renameExclusive(int, string, int, string) error { return errors.ErrUnsupported }
