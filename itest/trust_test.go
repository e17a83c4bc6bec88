package itest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"mrnode/itest/fleet"
)

func TestTasksSeeNoSecretInTheirEnvironment(t *testing.T) {
	r := newRig(t)
	n := r.add()
	n.Prefix = []string{"env", "CLOUD_PASSWORD=swordfish", "TZ=UTC"}
	r.start(n)
	j := r.prepare(trial{maps: 1, reducers: 1, rules: []string{"describe task=map-0"}})
	r.mrnode(j.run()...)
	seen := r.readOutput(j.outputDir).contents[0]
	r.mentions(seen, "env:TZ=UTC\t", "cwd="+filepath.Join(n.Dir, "work")+"/")
	for _, secret := range []string{r.Token, "swordfish"} {
		if strings.Contains(seen, secret) || strings.Contains(n.Log(), secret) {
			t.Errorf("a task or the log shows the secret %q", secret)
		}
	}
	r.mentions(n.Log(), "mrnode join "+n.Addr)
	if token := r.begin(n.CLI(), "token", "--dir", n.Dir).succeeds(); token != r.Token+"\n" {
		t.Errorf("the token is %q, want %q", token, r.Token)
	}
}

func TestTasksOfARootNodeAreUnprivileged(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("only a node that runs as root can run tasks as another user")
	}
	r := newCluster(t, 1)
	n := r.Nodes[0]
	private := append(fleet.Files(filepath.Join(n.Dir, "state")), fmt.Sprintf("/proc/%d/environ", n.PID()))
	r.mentions(strings.Join(private, " "), "state/token")
	for _, dir := range []string{".", "state", "chunks", "shuffle", "logs"} {
		private = append(private, filepath.Join(n.Dir, dir))
	}
	rules := []string{"describe task=map-0", "read=. task=map-0"}
	for _, path := range private {
		rules = append(rules, "task=map-0 read="+path)
	}
	j := r.prepare(trial{maps: 1, reducers: 1, shared: true, rules: rules})
	r.must(os.Chmod(j.input, 0o600)) // it is the node that opens it
	r.mrnode(j.run()...)
	seen := r.readOutput(j.outputDir).contents[0]
	r.mentions(seen, "uid=", "read:.=ok")
	for _, path := range private {
		r.mentions(seen, "read:"+path+"=denied")
	}
	if strings.Contains(seen, "uid=0\t") {
		t.Error("a task ran as root")
	}

	local := r.prepare(trial{maps: 1, reducers: 1, output: "local", rules: rules[:1]})
	r.mrnode(local.run("--local")...)
	r.mentions(r.readOutput(local.outputDir).contents[0], "uid=0\t")
}

func TestSharedPathsAreConfined(t *testing.T) {
	r := newRig(t)
	readOnly, outside := filepath.Join(r.dir, "readonly"), filepath.Join(r.dir, "outside")
	n := r.add("--allow", readOnly)
	n.Dir = filepath.Join(r.shared, "node")
	for _, dir := range []string{readOnly, outside} {
		r.must(os.Mkdir(dir, 0o755))
		r.must(os.WriteFile(filepath.Join(dir, "file"), []byte("word\n"), 0o644))
	}
	r.must(os.Symlink("../outside", filepath.Join(r.shared, "link")))
	r.start(n)

	allowed := []string{"run", binaries.Path("wordcount"), "-i", "shared:" + readOnly}
	r.sameLines(splitLines(r.mrnode(allowed...)), []string{"word\t1"})
	for _, c := range []struct{ flag, path, want string }{
		{"-i", outside, "--allow"},
		{"-i", r.shared + "/../outside", "--allow"},
		{"-i", r.shared + "/link/file", "symbolic link"},
		{"-i", n.Dir + "/state/token", "directory of node n1"},
		{"-o", readOnly + "/out", "--allow-write"},
		{"-o", r.shared + "/link/out", "symbolic link"},
		{"-o", n.Dir + "/work/out", "directory of node n1"},
	} {
		r.mentions(r.fails(append(allowed, c.flag, "shared:"+c.path)...), c.want)
	}
	r.onlyJob()
	if files := fleet.Files(readOnly, outside); len(files) != 2 {
		t.Errorf("something was written: %v", files)
	}
}

func TestNothingWorksWithoutTheToken(t *testing.T) {
	r := newCluster(t, 1)
	wrong := strings.TrimSpace(r.mrnode("token", "--new"))
	cli := r.CLI()
	cli.Token = wrong
	for _, args := range [][]string{{"nodes"}, {"jobs"}, r.prepare(trial{maps: 1, reducers: 1}).run()} {
		r.mentions(r.begin(cli, args...).fails(), "token")
	}
	stranger := r.add()
	stranger.Prefix = []string{"env", "MRNODE_TOKEN=" + wrong}
	r.mentions(r.refused(stranger), "token")
	if list := r.roster(); len(list) != 1 {
		t.Errorf("the nodes are %+v", list)
	}
	r.started("*", 0)
}
