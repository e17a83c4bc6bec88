//go:build !linux

package sorter

func adviseHugePages([]byte) {}
