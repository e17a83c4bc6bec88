//go:build !linux

package fleet

import "syscall"

func nodeAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
