package itest

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"mrnode/itest/fleet"
)

// runbook is a page's commands, in blocks and in its text, each of which a test has to run.
type runbook struct {
	*rig
	ran   map[string]bool
	local []string // in pairs, a name on the page and what stands for it here
}

func openRunbook(r *rig, page string) *runbook {
	text, err := os.ReadFile(page)
	r.must(err)
	book := &runbook{rig: r, ran: map[string]bool{}}
	for _, match := range regexp.MustCompile("(?m)^    ((?:MRNODE_\\S+ )*mrnode [^#\n]*)|`(mrnode [^`]*)`").FindAllStringSubmatch(string(text), -1) {
		book.ran[strings.TrimSpace(match[1]+match[2])] = false
	}
	return book
}

// words gives the variables and the arguments of the one command that has the phrase.
func (b *runbook) words(phrase string) (variables, args []string) {
	b.Helper()
	found := slices.DeleteFunc(slices.Collect(maps.Keys(b.ran)), func(line string) bool { return !strings.Contains(line, phrase) })
	b.must(unless(len(found) == 1, "the page's commands with %q are %q", phrase, found))
	b.ran[found[0]] = true
	words := strings.Fields(strings.NewReplacer(b.local...).Replace(found[0]))
	at := slices.Index(words, "mrnode")
	return words[:at], words[at+1:]
}

// follow runs a command until it succeeds.
func (b *runbook) follow(cli fleet.CLI, phrase string, more ...string) (stdout string) {
	b.Helper()
	_, args := b.words(phrase)
	b.await(func() (err error) {
		stdout, err = cli.Run(b.ctx, append(args, more...)...)
		return err
	})
	return stdout
}

// boot starts nodes with a command.
func (b *runbook) boot(phrase string, nodes ...*fleet.Node) {
	b.Helper()
	variables, args := b.words(phrase)
	for _, n := range nodes {
		n.Prefix, n.Verb = append([]string{"env"}, variables...), args
	}
	b.start(nodes...)
}

func TestTheCommandsOfTheOperationsPageWork(t *testing.T) {
	r := newRig(t)
	page := openRunbook(r, "../docs/operations.md")
	r.Token = strings.TrimSpace(page.follow(r.CLI(), "token --new"))
	token := filepath.Join(r.dir, "token")
	r.save(token, r.Token)
	for _, dir := range []string{"a", "b"} {
		r.must(os.Mkdir(filepath.Join(r.dir, dir), 0o755))
	}
	n1, n2, n3 := r.add(), r.add(), r.add()
	page.local = []string{
		"box1", n1.Addr, "box2", n2.Addr, "box3", n3.Addr, "NODE_", "NODE_", "NODE", "n4", "JOB", "1",
		"...", r.Token, "/etc/mrnode/token", token, "/var/log", r.shared, "/mnt", r.dir,
	}
	page.boot("--expect", n1, n2, n3)
	r.settle()
	for _, n := range r.Nodes {
		n.Kill()
		r.must(os.RemoveAll(n.Dir))
	}

	page.boot("mrnode start", n1)
	page.boot("MRNODE_TOKEN=", n2)
	page.boot("MRNODE_PEERS=", n3)
	n4 := r.add()
	page.boot("--scratch", n4)
	r.settle()
	r.mentions(page.follow(n1.CLI(), "mrnode nodes"), "zone=east", "bears the loss of any 1")
	r.mentions(page.follow(n1.CLI(), "mrnode doctor"), "4 of 4 answer")

	r.save(filepath.Join(r.shared, "input"), "line")
	r.fails("run", "-i", "shared:"+r.shared, "--map", "exit 3", "--set", "attempts=1")
	page.follow(n1.CLI(), "mrnode retry")
	page.follow(n1.CLI(), "mrnode kill")

	page.follow(n1.CLI(), "mrnode drain")
	r.must(n4.Stop(r.ctx))
	page.follow(n1.CLI(), "mrnode remove")

	survivor := r.leader()
	for _, n := range []*fleet.Node{n1, n2, n3} {
		n.Kill()
	}
	page.follow(r.CLI(), "mrnode recover", "--yes", "--dir", survivor.Dir)
	r.start(survivor)
	r.await(func() error { _, err := survivor.CLI().Status(r.ctx, "1"); return err })

	for command, ran := range page.ran {
		if !ran {
			t.Errorf("the page has %q, which was not run", command)
		}
	}
}
