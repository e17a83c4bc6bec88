package proctree

import (
	"bytes"
	"fmt"
	"os"
	"strconv"
)

// Memory gives the bytes that a process and its descendants take.
func Memory(pid int, measure Measure) (total int64) {
	for _, member := range family(pid) {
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

// family lists root and its descendants. Where the kernel lists each thread's children,
// that costs the same however many other processes there are.
func family(root int) []int {
	if _, err := os.Stat("/proc/thread-self/children"); err != nil {
		return append(descendants(root, ""), root)
	}
	members, seen := []int{root}, map[int]bool{root: true}
	for i := 0; i < len(members); i++ {
		dir := fmt.Sprintf("/proc/%d/task/", members[i])
		threads, _ := os.ReadDir(dir) // what has ended has no children
		for _, thread := range threads {
			children, _ := os.ReadFile(dir + thread.Name() + "/children")
			for field := range bytes.FieldsSeq(children) {
				// An orphan may be met under its old parent and its new one.
				if child, err := strconv.Atoi(string(field)); err == nil && !seen[child] {
					members, seen[child] = append(members, child), true
				}
			}
		}
	}
	return members
}

// sumFields adds up lines such as "RssAnon: 12 kB" in one of a process's files.
func sumFields(pid int, file string, names ...string) (sum int64, known bool) {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/%s", pid, file))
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
