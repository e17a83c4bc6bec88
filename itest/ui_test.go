package itest

import (
	"bufio"
	"io"
	"net/http"
	"net/http/cookiejar"
	"strings"
	"testing"
)

func TestDashboardOutlivesItsNodeAndTheLeader(t *testing.T) {
	r := newCluster(t, 3)
	leader := r.leader()
	cli := r.CLI()
	cli.Addrs = []string{leader.Addr}
	ui := cli.Command(r.ctx, "ui", "--listen", "127.0.0.1:0")
	stdout, err := ui.StdoutPipe()
	r.must(err)
	r.must(ui.Start())
	defer ui.Wait()         //nolint:errcheck // it is killed
	defer ui.Process.Kill() //nolint:errcheck // it may have ended
	link, err := bufio.NewReader(stdout).ReadString('\n')
	r.must(err)
	base, entry, _ := strings.Cut(strings.TrimSpace(link), "/?")

	jar, err := cookiejar.New(nil)
	r.must(err)
	browser := http.Client{Jar: jar}
	shows := func(method, path string, phrases ...string) {
		t.Helper()
		r.await(func() error {
			request, err := http.NewRequestWithContext(r.ctx, method, base+path, nil)
			r.must(err)
			request.Header.Set("Origin", base)
			response, err := browser.Do(request)
			r.must(err)
			defer response.Body.Close()
			page, err := io.ReadAll(response.Body)
			for _, phrase := range phrases {
				if err == nil {
					err = unless(strings.Contains(string(page), phrase), "%s lacks %q:\n%s", path, phrase, page)
				}
			}
			return err
		})
	}
	shows(http.MethodGet, "/?"+entry, "n1", "n2", "n3", "B free")

	ended := r.submit(trial{maps: 1, reducers: 2, output: "ended"})
	ended.succeeds()
	j := r.submit(trial{maps: 4, reducers: 1, rules: []string{"panic task=map-1 first", "wait=go task=map-3"}})
	j.awaitDone(3, 0)
	leader.Kill()
	page := "/jobs/" + j.id
	shows(http.MethodGet, page, "map-1: failed after", "was elected leader", "map-3: running for")
	shows(http.MethodGet, "/jobs/"+ended.id, "reduce-1: succeeded in", "Partition sizes")
	shows(http.MethodGet, page+"/logs?task=map-1", "state failed")
	r.await(func() error {
		status := r.mrnode("status", j.id)
		return unless(strings.Contains(status, "map-3 on n") && strings.Contains(status, "Time left"), "the status is\n%s", status)
	})
	r.mentions(r.mrnode("status", j.id, "--json"), `"diagnosis"`, `"stragglers"`)
	shows(http.MethodPost, page+"/kill", "state killed")
	shows(http.MethodGet, page, "map-1: failed after", "was elected leader", "map-3: stopped after")
}
