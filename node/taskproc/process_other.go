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

func preferForOOMKill(int) {}

func armTripwire(*os.File, int) {}

func disarmTripwire(*os.File) {}
