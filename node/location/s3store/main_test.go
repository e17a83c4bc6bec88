package s3store

import (
	"errors"
	"math/rand/v2"
	"net/http"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"mrnode/mr/wire"
	"mrnode/mr/wire/taskwire"
	"mrnode/node/location/s3store/s3test"
)

var server s3test.Server

func TestMain(m *testing.M) {
	defer server.Close()
	m.Run()
}

const (
	patience = time.Second           // no test waits it out
	hasty    = 50 * time.Millisecond // for those that sit through stalls
)

// needServer makes the test parallel, and gives it a store that reaches the server directly.
func needServer(t *testing.T) *Store {
	t.Helper()
	t.Parallel()
	server.Need(t)
	return storeAt(server.URL, patience)
}

func storeAt(endpoint string, patience time.Duration, env ...string) *Store {
	return New(configOf(server.Env(endpoint, env...)...), "n1", patience)
}

func configOf(env ...string) Config {
	values := map[string]string{}
	for _, variable := range env {
		name, value, _ := strings.Cut(variable, "=")
		values[name] = value
	}
	return FromEnvironment(func(name string) string { return values[name] })
}

func inBucket(key string) string { return s3test.Bucket + "/" + key }

func noPulse() {}

type memoryHost struct{}

func (memoryHost) Spool() (*os.File, error) { return taskwire.AnonymousFile(0) }

func (memoryHost) Pulse() {}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, code wire.Code, phrase string) {
	t.Helper()
	if !wire.HasCode(err, code) || !strings.Contains(err.Error(), phrase) {
		t.Errorf("got %v, want code %d and %q", err, code, phrase)
	}
}

func isFault(err error) bool {
	_, ok := errors.AsType[Fault](err)
	return ok
}

func randomText(size int, seed byte) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return string(data)
}

// once does each mishap once to each kind of request, and after that lets them pass. It fails the test unless it saw that many kinds.
func once(t *testing.T, kinds int, kind func(*http.Request) string, mishaps ...s3test.Mishap) func(*http.Request) s3test.Mishap {
	var mu sync.Mutex
	seen := map[string]int{}
	t.Cleanup(func() {
		if mu.Lock(); len(seen) != kinds {
			t.Errorf("want %d kinds of request, got %v", kinds, seen)
		}
		mu.Unlock()
	})
	return func(r *http.Request) s3test.Mishap {
		mu.Lock()
		defer mu.Unlock()
		k := kind(r)
		if k == "" || seen[k] == len(mishaps) {
			return s3test.None
		}
		seen[k]++
		return mishaps[seen[k]-1]
	}
}
