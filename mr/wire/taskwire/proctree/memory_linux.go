package proctree

import (
	"bytes"
	"strconv"

	"golang.org/x/sys/unix"
)

// Memory gives the bytes that a process and its descendants take.
func Memory(pid int, measure Measure) (total int64) {
	for _, member := range append(descendants(pid, ""), pid) {
		if measure == Proportional && member != pid && borrowsMemory(member) {
			continue
		}
		size, known := int64(0), false
		if measure == Proportional {
			size, known = sumFields(member, "smaps_rollup", "Pss_Anon", "Pss_Shmem")
		}
		if !known { // the kernel is old, or keeps that from us
			size, _ = sumFields(member, "status", "RssAnon", "RssShmem")
		}
		total += size
	}
	return total
}

// borrowsMemory reports whether a process runs in its parent's memory, as one that vfork made does until it has
// its own program. The kernel shows all of that memory for both, even as their proportional shares.
func borrowsMemory(pid int) bool {
	const forkedOnly, compareMemory = 0x40, 1 // PF_FORKNOEXEC and KCMP_VM
	fields, ok := stat(pid)
	if !ok {
		return false
	}
	if flags, _ := strconv.ParseUint(fields[flagsField], 10, 64); flags&forkedOnly == 0 {
		return false
	}
	parent, _ := strconv.Atoi(fields[parentField])
	if order, _, errno := unix.Syscall(unix.SYS_KCMP, uintptr(pid), uintptr(parent), compareMemory); errno == 0 {
		return order == 0
	}
	// Containers may forbid that call. A true fork that has mapped nothing yet then passes for a borrower too.
	theirs, ok := stat(parent)
	return ok && theirs[sizeField] == fields[sizeField]
}

// sumFields adds up lines such as "RssAnon: 12 kB" in one of a process's files.
func sumFields(pid int, file string, names ...string) (sum int64, known bool) {
	text, _ := read(pid, file)
	for _, name := range names {
		_, rest, _ := bytes.Cut(text, []byte("\n"+name+":"))
		number, _, _ := bytes.Cut(rest, []byte("kB"))
		kibibytes, err := strconv.ParseInt(string(bytes.TrimSpace(number)), 10, 64)
		if err != nil {
			return 0, false
		}
		sum += kibibytes << 10
	}
	return sum, true
}
