package fleet

import (
	"bufio"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Files lists all but the directories under dirs, which may be changing.
func Files(dirs ...string) (paths []string) {
	for _, dir := range dirs {
		_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				paths = append(paths, path)
			}
			return nil
		})
	}
	return paths
}

// Alive reports whether a process has yet to end. It needs Linux.
func Alive(pid int) bool {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	return err == nil && !strings.Contains(string(status), "State:\tZ")
}

// Crashes gives the lines in which any run of any node has reported a race or a panic, even one that it survived.
func (f *Fleet) Crashes() (reports []string) {
	for _, n := range f.Nodes {
		log, err := os.Open(n.LogFile)
		if err != nil {
			continue // it has never run
		}
		lines := bufio.NewScanner(log)
		for lines.Buffer(nil, 64<<20); lines.Scan(); {
			line := lines.Text()
			begins := func(start string) bool { return strings.HasPrefix(line, start) }
			if slices.ContainsFunc([]string{"WARNING: DATA RACE", "panic: ", "fatal error: "}, begins) || strings.Contains(line, "panic serving") {
				reports = append(reports, n.Name+": "+line)
			}
		}
		log.Close()
	}
	return reports
}
