//go:build !linux

package taskwire

import (
	"errors"
	"os"
)

const receiveFlags = 0

// AnonymousFile makes a file that has no name.
func AnonymousFile(size int64) (*os.File, error) {
	file, err := os.CreateTemp("", "mrnode-task")
	if err != nil {
		return nil, err
	}
	if err := errors.Join(os.Remove(file.Name()), file.Truncate(size)); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

func nameProcess(string) {}

func pathByDescriptor(*os.File) string { return "." }

func evict(*os.File, int64, int64) {}

func startWriteback(*os.File, int64, int64) {}
