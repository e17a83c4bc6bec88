package dashboard

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"mrnode/mr/wire"
)

const get, post = http.MethodGet, http.MethodPost

func everyPage() []string {
	return []string{"/", "/jobs", "/jobs/1", "/jobs/1/logs", "/jobs/1/logs?task=map-3"}
}

func TestNothingIsServedWithoutTheKey(t *testing.T) {
	cluster := newStage(30, 3)
	s := serve(t, cluster, time.Minute)
	for _, path := range append(everyPage(), "/assets/style.css", "/?key=", "/?key="+s.guard.key[1:]) {
		for _, cookie := range []string{"", s.guard.cookie() + "=", s.guard.cookie() + "=" + serve(t, cluster, 0).guard.key} {
			s.expect(http.StatusUnauthorized, get, path, "Cookie", cookie)
		}
	}
	s.expect(http.StatusUnauthorized, post, "/jobs/1/kill", "Cookie", "", "Origin", s.base)

	entry := s.expect(http.StatusSeeOther, get, strings.TrimPrefix(s.Link(), s.base), "Cookie", "")
	cookie, err := http.ParseSetCookie(entry.header.Get("Set-Cookie"))
	if err != nil || !cookie.HttpOnly || cookie.SameSite != http.SameSiteLaxMode || entry.header.Get("Location") != "/" {
		t.Fatalf("the link gave %v: %v", entry.header, err)
	}
	if page := s.expect(http.StatusOK, get, "/", "Cookie", cookie.Name+"="+cookie.Value); strings.Contains(page.body, s.guard.key) || cluster.killed.Load() {
		t.Error("the page has the key, or the job was killed")
	}
}

func TestOnlyItsOwnPagesCanKill(t *testing.T) {
	cluster := newStage(30, 3)
	s := serve(t, cluster, time.Minute)
	s.expect(http.StatusMethodNotAllowed, get, "/jobs/1/kill")
	for _, origin := range []string{"", "null", "http://other.example", "http://127.0.0.1:1"} {
		s.expect(http.StatusForbidden, post, "/jobs/1/kill", "Origin", origin)
	}
	s.expect(http.StatusForbidden, get, "/", "Origin", "http://other.example")
	for _, host := range []string{"other.example", "localhost.other.example", "192.0.2.1:80"} {
		s.expect(http.StatusMisdirectedRequest, get, "/", "Host", host)
		s.expect(http.StatusMisdirectedRequest, post, "/jobs/1/kill", "Host", host, "Origin", "http://"+host)
	}
	if cluster.killed.Load() {
		t.Fatal("a refused request killed the job")
	}
	s.expect(http.StatusSeeOther, post, "/jobs/1/kill", "Host", "localhost:8080", "Origin", "http://localhost:8080") // as through a tunnel
	if !cluster.killed.Load() {
		t.Error("the job was not killed")
	}
}

func TestOnlyLoopbackUnlessExposed(t *testing.T) {
	for address, allowed := range map[string]bool{
		DefaultAddress: true, "localhost:0": true, "[::1]:80": true, ":50030": false, "0.0.0.0:80": false, "[::]:80": false, "192.0.2.1:80": false, "box1:80": false,
	} {
		if err := CheckAddress(address, false); (err == nil) != allowed || CheckAddress(address, true) != nil {
			t.Errorf("%s gave %v", address, err)
		}
	}
	for _, address := range []string{"", "50030", "localhost", "localhost:99999"} {
		if !wire.HasCode(CheckAddress(address, true), wire.Misused) {
			t.Errorf("%q was taken for an address", address)
		}
	}
	if g := (guard{host: "box1", exposed: true}); !g.answersTo("BOX1:80") || !g.answersTo("192.0.2.1:80") || g.answersTo("other.example:80") {
		t.Error("an exposed dashboard must answer to its name and to addresses, and to nothing else")
	}
}

func TestUsersTextStaysText(t *testing.T) {
	s := serve(t, newStage(30, 3), time.Minute)
	for _, path := range append(everyPage(), "/jobs/%22%27%3E%3Cimg%20src=x%1b") {
		page := s.ask(get, path)
		if !strings.Contains(page.body, "&lt;img src=x") || strings.Contains(page.body, "<img src=x") || strings.ContainsAny(page.body, "\x1b\u202e") {
			t.Errorf("%s gave %d:\n%s", path, page.status, page.body)
		}
		if policy := page.header.Get("Content-Security-Policy"); !strings.HasPrefix(policy, "default-src 'none'") || strings.Contains(policy, "unsafe") {
			t.Errorf("%s has the policy %q", path, policy)
		}
	}
}

func TestPagesShowTheirSubjects(t *testing.T) {
	cluster := newStage(30, 3)
	cluster.printed = "first" + strings.Repeat("line\n", maxTail) + "last"
	s := serve(t, cluster, time.Minute)
	for path, phrases := range map[string][]string{
		"/": {"leader", "3.0GiB free", "1/4", "30/30", "2/3", "Pools"},
		"/jobs/1": {
			"Stages", "1,234,567", "merge-factor", "map-3: failed after 1s", "map-7: a backup, succeeded in 1s", "was elected leader", "reduce-2: running for 5s",
			"reduce-0: 10MiB", `class="skewed"`, "Straggler", "Left: about 5s", `href="/jobs/1/logs?task=map-3"`,
		},
		"/jobs/1/logs?task=map-3": {"after its first 128KiB", "line\nlast"},
	} {
		page := s.expect(http.StatusOK, get, path)
		for _, phrase := range phrases {
			if !strings.Contains(page.body, phrase) {
				t.Errorf("%s lacks %q", path, phrase)
			}
		}
	}
	if page := s.expect(http.StatusNotFound, get, "/jobs/2"); !strings.Contains(page.body, "there is no job 2") {
		t.Error(page.body)
	}
	s.expect(http.StatusBadRequest, get, "/jobs/two")
}

func TestALargeJobHasASmallPage(t *testing.T) {
	page := serve(t, newStage(100_000, 20), time.Minute).expect(http.StatusOK, get, "/jobs/1")
	if failures := strings.Count(page.body, ": failed after"); len(page.body) > 400<<10 || failures != 101 {
		t.Errorf("the page has %d bytes and %d of 101 failures", len(page.body), failures)
	}
}

func BenchmarkJobPageOf100000Maps(b *testing.B) {
	s := serve(b, newStage(100_000, 20), time.Minute)
	for b.Loop() {
		b.ReportMetric(float64(len(s.expect(http.StatusOK, get, "/jobs/1").body)), "bytes/page")
	}
}
