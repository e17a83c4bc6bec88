package itest

import (
	"os"
	"os/exec"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// layout gives the row of each folder in the architecture's table, counted from 1.
type layout map[string]int

func readLayout(t *testing.T) layout {
	_, section, _ := strings.Cut(readText(t, architecture), "\n| folder | its job |\n")
	section, _, _ = strings.Cut(section, "\n\n")
	rows := layout{}
	for i, row := range regexp.MustCompile("(?m)^\\| `(.*?)` \\|").FindAllStringSubmatch(section, -1) {
		folders := strings.Split(row[1], "`, `")
		for _, folder := range folders {
			if !strings.Contains(folder, "/") { // as in "`node/orders`, `worker`"
				folder = path.Join(path.Dir(folders[0]), folder)
			}
			if _, err := os.Stat(path.Join("..", folder)); err != nil {
				t.Errorf("the layout names a folder that is not there: %v", err)
			}
			rows["mrnode/"+folder] = i + 1
		}
	}
	return rows
}

// rowOf gives the row of the nearest folder that has one. A package with none is above all, so nothing may import it.
func (l layout) rowOf(pkg string) int {
	for ; pkg != "."; pkg = path.Dir(pkg) {
		if row, listed := l[pkg]; listed {
			return row
		}
	}
	return 0
}

func within(pkg string, folders ...string) bool {
	return slices.ContainsFunc(folders, func(folder string) bool { return pkg == folder || strings.HasPrefix(pkg, folder+"/") })
}

// forbids reports whether pkg may not link dep, which it imports either directly or not.
func (l layout) forbids(pkg, dep string, direct bool) bool {
	switch {
	case within(dep, "mrnode"):
		beyondAPI := !within(dep, "mrnode/mr") || within(dep, "mrnode/mr/wire")
		return l.rowOf(dep) < l.rowOf(pkg) || direct && within(pkg, "mrnode/cmd/examples") && beyondAPI
	case !within(pkg, "mrnode/mr", "mrnode/cmd/examples"):
		return false
	case dep == "net/http" || dep == "crypto/tls": // a job's program is sent to every node, so it must stay small
		return !within(pkg, "mrnode/mr/client", "mrnode/mr/wire/rpc", "mrnode/mr/wire/trust", "mrnode/mr/wire/blob")
	}
	return within(dep, "github.com/hashicorp/raft", "github.com/hashicorp/memberlist", "github.com/dgraph-io/badger")
}

func TestImportsPointDown(t *testing.T) {
	t.Parallel()
	rows := readLayout(t)
	for pkg, dep := range map[string]string{
		"mrnode/store": "mrnode/gossip", "mrnode/node/worker": "mrnode/node/seats", "mrnode/mr/wire": "mrnode/mr/files",
		"mrnode/mr/driver": "crypto/tls", "mrnode/mr/client": "github.com/dgraph-io/badger/v4", "mrnode/cmd/examples/sort": "mrnode/store",
	} {
		if !rows.forbids(pkg, dep, true) {
			t.Errorf("%s could import %s", pkg, dep)
		}
	}

	listing, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}};{{join .Imports " "}};{{join .Deps " "}}`, "mrnode/...").Output()
	if err != nil || len(listing) == 0 {
		t.Fatalf("go list: %v", err)
	}
	for line := range strings.Lines(string(listing)) {
		fields := strings.Split(line, ";")
		pkg, imports := fields[0], strings.Fields(fields[1])
		for dep := range strings.FieldsSeq(fields[2]) {
			if rows.forbids(pkg, dep, slices.Contains(imports, dep)) {
				t.Errorf("%s depends on %s", pkg, dep)
			}
		}
	}
}
