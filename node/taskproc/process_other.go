//go:build !linux

package taskproc

import (
	"os"
	"syscall"
)

func childPaths(program, dir *os.File) paths {
	return paths{program: program.Name(), dir: dir.Name(), temp: dir.Name()}
}

func attributes(user *account) *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Credential: user.credential()}
}

func selfPath() (string, error) { return os.Executable() }

func grantsCapabilities(string) bool { return false }

func lowerIOPriority(int) {}

func preferForOOMKill(int) {}

func armTripwire(*os.File, int) {}

func disarmTripwire(*os.File) {}
