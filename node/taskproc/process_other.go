//go:build !linux

package taskproc

import "os"

func childPaths(program, dir *os.File) paths {
	return paths{program: program.Name(), dir: dir.Name(), temp: dir.Name()}
}

func preferForOOMKill(int) {}

func armTripwire(*os.File, int) {}

func disarmTripwire(*os.File) {}
