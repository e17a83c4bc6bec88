package fleet

import "syscall"

// nodeAttributes keep a node out of reach of the terminal's Ctrl-C, and end it if its starter dies.
func nodeAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
