package itest

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"mrnode/itest/fleet"
	"mrnode/mr/wire/trust"
)

// hangUp sends SIGHUP, and waits for the node to log that outcome once more.
func (r *rig) hangUp(n *fleet.Node, outcome string) {
	r.Helper()
	before := strings.Count(n.Log(), outcome)
	r.signal(syscall.SIGHUP, n)
	r.await(func() error {
		return unless(strings.Count(n.Log(), outcome) > before, "%s has not logged %q", n.Name, outcome)
	})
}

func (r *rig) save(path string, lines ...string) {
	r.Helper()
	r.must(os.WriteFile(path, []byte(strings.Join(lines, "\n")+"\n"), 0o600))
}

func TestTheTokenRotatesUnderARunningJob(t *testing.T) {
	r := newRig(t)
	old, fresh, file := r.Token, trust.NewToken().Reveal(), filepath.Join(r.dir, "token")
	r.save(file, old)
	for range 3 {
		r.join("--token-file", file)
	}
	r.settle()
	j := r.prepare(trial{maps: 6, reducers: 2, rules: []string{"wait=go task=reduce-*"}})
	running := r.begin(r.CLI(), j.run("--token-file", file)...)
	r.awaitEvents(2, "wait", "reduce-*", "*")

	r.save(file, old, fresh[:30])
	r.hangUp(r.Nodes[0], "changed nothing")
	for _, step := range [][]string{{old, fresh}, {fresh, old}, {fresh}} {
		r.save(file, step...)
		for _, n := range r.Nodes {
			r.hangUp(n, "msg=reloaded")
		}
	}
	r.mentions(r.fails("jobs"), "wrong token")
	r.Token = fresh
	r.open("go")
	running.succeeds()
	j.checkOutput()
	r.await(func() error { _, err := r.CLI().Run(r.ctx, "doctor"); return err })

	for _, n := range r.Nodes {
		if stored, err := os.ReadFile(filepath.Join(n.Dir, "state", "token")); string(stored) != fresh+"\n" {
			t.Errorf("%s does not keep just the new token: %v", n.Name, err)
		}
		if log := n.Log(); strings.Contains(log, old[5:25]) || strings.Contains(log, fresh[5:25]) || strings.Contains(log, "not secret") {
			t.Errorf("the log of %s has a token, or warns without cause", n.Name)
		}
	}
	r.must(os.Chmod(file, 0o644))
	r.hangUp(r.Nodes[0], "open to every user")
}

func (r *rig) fetch(url string) (string, error) {
	response, err := http.Get(url)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), errors.Join(err, unless(response.StatusCode == http.StatusOK, "%s: %s", response.Status, body))
}

func TestANodeAsAServiceRunsIt(t *testing.T) {
	r := newCluster(t, 1)
	logs, allowFile := filepath.Join(r.dir, "logs"), filepath.Join(r.dir, "allow")
	r.must(os.Mkdir(logs, 0o755))
	r.save(filepath.Join(logs, "file"), "word")
	r.save(allowFile, "# nothing yet")
	n := r.add()
	n.Verb = []string{"join"}
	n.Prefix = []string{"env", "MRNODE_PEERS=" + r.Nodes[0].Addr, "MRNODE_ALLOW_FILE=" + allowFile, "MRNODE_LOG_FORMAT=json", "MRNODE_METRICS=127.0.0.1:0"}
	r.start(n)

	count := []string{"run", binaries.Path("wordcount"), "-i", "shared:" + logs}
	r.mentions(r.fails(count...), "--allow")
	r.save(allowFile, "read "+logs)
	r.hangUp(n, `"reloaded"`)
	r.save(allowFile, "reed "+logs)
	r.hangUp(n, "line 1")
	r.await(func() error {
		output, err := r.CLI().Run(r.ctx, count...)
		return errors.Join(err, unless(output == "word\t1\n", "got %q", output))
	})

	base := "http://" + regexp.MustCompile(`"addr":"(.*?)"`).FindStringSubmatch(n.Log())[1]
	r.await(func() error { _, err := r.fetch(base + "/healthz"); return err })
	scraped, err := r.fetch(base + "/metrics")
	r.must(err)
	r.mentions(scraped, `name="n2"`, "\nmrnode_slots 2\n", "\nmrnode_reload_failed 1\n", "\nmrnode_is_leader 0\n")
	if strings.Contains(scraped, `{ending="succeeded"} 0`) {
		t.Errorf("no attempt was counted:\n%s", scraped)
	}

	r.save(allowFile)
	r.hangUp(n, `"reloaded"`)
	r.mentions(r.fails(count...), "--allow")

	r.Nodes[0].Kill()
	r.await(func() error {
		body, _ := r.fetch(base + "/healthz")
		return unless(strings.Contains(body, "no leader"), "the health check says %q", body)
	})
	doctor := r.begin(n.CLI(), "doctor")
	doctor.again = nil
	doctor.fails()
	r.mentions(doctor.stdout.String(), "no majority", "mrnode recover", "n1 does not answer", "connection refused")

	r.must(n.Stop(r.ctx))
	for line := range strings.Lines(n.Log()) {
		if !json.Valid([]byte(line)) {
			t.Errorf("the log has %q", line)
		}
	}
}
