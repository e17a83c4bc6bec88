package node

import "golang.org/x/sys/unix"

func physicalMemory() int64 {
	size, _ := unix.SysctlUint64("hw.memsize") // without it the budget is the least there can be
	return int64(size)
}
