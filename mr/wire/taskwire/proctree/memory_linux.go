package proctree

import (
	"bytes"
	"strconv"
)

// Memory gives the bytes that a process and its descendants take.
func Memory(pid int, measure Measure) (total int64) {
	for _, member := range append(descendants(pid, ""), pid) {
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
