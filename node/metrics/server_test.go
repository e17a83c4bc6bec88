package metrics

import (
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"testing"

	"mrnode/mr/wire"
)

type fixed Reading

func (f fixed) Read() Reading { return Reading(f) }
func (fixed) Health() error   { return nil }

func TestServer(t *testing.T) {
	server, err := Listen("127.0.0.1:0", slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	for range 2 * maxConnections {
		idle, err := net.Dial("tcp", server.Addr())
		if err != nil {
			t.Fatal(err)
		}
		defer idle.Close()
	}
	want := func(path string, status int, phrase string) {
		t.Helper()
		response, err := http.Get("http://" + server.Addr() + path)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		if body, _ := io.ReadAll(response.Body); response.StatusCode != status || !strings.Contains(string(body), phrase) {
			t.Errorf("%s: want %d and %q, got %d and\n%s", path, status, phrase, response.StatusCode, body)
		}
	}
	want("/healthz", http.StatusServiceUnavailable, "looking for its cluster")
	want("/metrics", http.StatusOK, "go_goroutines")

	server.Watch(fixed{Cluster: &wire.ClusterStatus{}, Jobs: []wire.JobStatus{{ID: 7, State: wire.JobRunning, Name: "a\"} 1\nforged\x1b\xff\\"}}})
	want("/healthz", http.StatusOK, "ok")
	want("/metrics", http.StatusOK, `mrnode_job_progress_ratio{id="7",name="a\"} 1\\nforged\\x1b\\xff\\",phase="map",pool=""} 0`)
}
