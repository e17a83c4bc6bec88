package itest

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

func TestImportsPointDown(t *testing.T) {
	t.Parallel()
	layers := []string{"docs", "packaging", "cmd", "itest", "node", "raftfsm", "gossip", "store", "mr"}
	layerOf := func(path string) int { return slices.Index(layers, strings.Split(path, "/")[1]) }
	// Every job program links package mr and is sent to every node, so mr must stay small.
	heavy := []string{"github.com/hashicorp/raft", "github.com/hashicorp/memberlist", "github.com/dgraph-io/badger/v4"}

	listing, err := exec.CommandContext(t.Context(), "go", "list", "-f", `{{.ImportPath}} {{join .Deps " "}}`, "mrnode/...").Output()
	if err != nil || len(listing) == 0 {
		t.Fatalf("go list: %v", err)
	}
	for line := range strings.Lines(string(listing)) {
		words := strings.Fields(line)
		pkg := words[0]
		for _, dep := range words[1:] {
			up := strings.HasPrefix(dep, "mrnode/") && layerOf(dep) < layerOf(pkg)
			bloats := layers[layerOf(pkg)] == "mr" && slices.Contains(heavy, dep) || pkg == "mrnode/mr" && dep == "net/http"
			if up || bloats {
				t.Errorf("%s depends on %s", pkg, dep)
			}
		}
	}
}
