package membership

import (
	"errors"
	"io/fs"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"mrnode/mr/wire"
	"mrnode/mr/wire/testkit"
	"mrnode/mr/wire/trust"
)

func TestFoundAndJoin(t *testing.T) {
	t.Parallel()
	boxes := newCluster(t, "a", "b", "c")
	a, b := boxes[0].Identity(), boxes[1].Identity()
	if !slices.Equal(a.Founders, []wire.NodeID{a.ID}) || b.Founders != nil {
		t.Errorf("founders are %v on a and %v on b", a.Founders, b.Founders)
	}
	if a.Cluster != b.Cluster || b.Epoch != 1 || a.ID == b.ID {
		t.Errorf("a is %+v and b is %+v", a, b)
	}
	if len(boxes[0].Changed()) == 0 {
		t.Error("a was not told of its new peers")
	}
	for _, each := range boxes {
		if text := each.log.String(); text != "" {
			t.Errorf("healthy %s logged %s", each.name, text)
		}
	}
	for path, want := range map[string]fs.FileMode{"..": 0o711, ".": 0o700, tokenFile: 0o600} {
		info, err := os.Stat(filepath.Join(boxes[1].dir, path))
		must(t, err)
		if info.Mode().Perm() != want {
			t.Errorf("%s has mode %v, want %v", path, info.Mode().Perm(), want)
		}
	}
}

func TestHoldsMember(t *testing.T) {
	t.Parallel()
	a := newBox(t, "a")
	if HoldsMember(a.dir) {
		t.Error("an empty directory is a member's")
	}
	if a.start(Config{Found: true}); !HoldsMember(a.dir) {
		t.Error("a founder's directory is not a member's")
	}
}

// snapshot gives every file of a directory, with enough to tell whether it was rewritten.
func snapshot(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	entries, err := os.ReadDir(dir)
	must(t, err)
	for _, entry := range entries {
		info, err := entry.Info()
		must(t, err)
		data, _ := os.ReadFile(filepath.Join(dir, entry.Name()))
		files[entry.Name()] = info.ModTime().String() + string(data)
	}
	return files
}

func TestRestartNeedsNoArgumentsAndWritesNothing(t *testing.T) {
	t.Parallel()
	boxes := newCluster(t, "a", "b")
	a, b := boxes[0], boxes[1]
	identity, addr, join := b.Identity(), b.Addr(), a.via()
	must(t, a.Close())
	must(t, b.Close())
	before := snapshot(t, b.dir)

	for _, config := range []Config{{Found: true}, join} {
		must(t, b.Close())
		b.start(config)
		if !reflect.DeepEqual(b.Identity(), identity) || b.Addr() != addr {
			t.Fatalf("came back as %+v at %s, was %+v at %s", b.Identity(), b.Addr(), identity, addr)
		}
		if !slices.Contains(b.Peers(), a.asPeer(false)) {
			t.Fatalf("a is not remembered: %v", b.Peers())
		}
	}
	_, err := b.ask(a.id())
	wantError(t, err, wire.Unavailable, "a is unavailable", "refused")

	awaitWhole(t, a.start(Config{Found: true}), b)
	must(t, b.Close())
	if after := snapshot(t, b.dir); !maps.Equal(before, after) {
		t.Errorf("the directory changed from %v to %v", before, after)
	}
}

func TestFailedFirstStartLeavesNothing(t *testing.T) {
	t.Parallel()
	a := newBox(t, "a").start(Config{Found: true})
	token, other := a.Tokens(), []trust.Token{trust.NewToken()}
	foreign := newBox(t, "foreign").start(Config{Found: true, Tokens: token})
	seed, nobody := []string{a.Addr()}, []string{reserve(t).addr}
	for name, c := range map[string]struct {
		config Config
		code   wire.Code
		phrase string
	}{
		"no token":                {Config{Seeds: seed}, wire.Invalid, "MRNODE_TOKEN"},
		"wrong token":             {Config{Seeds: seed, Tokens: other}, wire.Denied, "wrong token"},
		"wrong token with expect": {Config{Seeds: seed, Tokens: other, Expect: 3}, wire.Denied, "wrong token"},
		"unreachable seed":        {Config{Seeds: nobody, Tokens: token}, wire.Unavailable, "connection refused\nCheck"},
		"seeds of two clusters":   {Config{Seeds: []string{a.Addr(), foreign.Addr()}, Tokens: token}, wire.Conflict, "foreign ("},
		"port in use":             {Config{Found: true, Listen: a.Addr()}, wire.Conflict, "in use"},
		"UDP port in use":         {Config{Found: true, Listen: nobody[0]}, wire.Conflict, "in use"},
		"no peer":                 {Config{Tokens: token}, wire.Invalid, "no peer"},
		"port out of range":       {Config{Found: true, Listen: "127.0.0.1:70000"}, wire.Invalid, "--listen"},
		"advertising port 0":      {Config{Found: true, Advertise: anyPort}, wire.Invalid, "--advertise"},
		"URL as seed":             {Config{Seeds: []string{"http://" + a.Addr()}, Tokens: token}, wire.Invalid, "HOST:PORT"},
		"token as seed":           {Config{Seeds: []string{token[0].Reveal()}, Tokens: token}, wire.Invalid, "in place of a peer"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBox(t, "b")
			wantError(t, b.open(t.Context(), c.config), c.code, c.phrase)
			if _, err := os.Stat(filepath.Dir(b.dir)); !errors.Is(err, fs.ErrNotExist) {
				t.Errorf("the node's directory was left behind: %v", err)
			}
		})
	}
}

func TestFailedRestartTouchesNothing(t *testing.T) {
	t.Parallel()
	a := newBox(t, "a").start(Config{Found: true})
	foreign := newBox(t, "foreign").start(Config{Found: true, Tokens: a.Tokens()})
	before := snapshot(t, a.dir)

	wantError(t, a.open(t.Context(), Config{Found: true}), wire.Conflict, "in use", "--dir")
	must(t, a.Close())
	wantError(t, a.open(t.Context(), Config{Tokens: []trust.Token{trust.NewToken()}}), wire.Denied, "differs")
	wantError(t, a.open(t.Context(), Config{Listen: foreign.Addr()}), wire.Conflict, "port is in use")
	wantError(t, a.open(t.Context(), Config{Name: "red\x1b[31m"}), wire.Invalid, `red\x1b`)
	wantError(t, a.open(t.Context(), foreign.via()), wire.Conflict, "another cluster", "foreign (")
	if after := snapshot(t, a.dir); !maps.Equal(before, after) {
		t.Errorf("the directory changed from %v to %v", before, after)
	}
}

func TestDamagedDirectory(t *testing.T) {
	t.Parallel()
	a := newBox(t, "a").start(Config{Found: true})
	must(t, a.Close())
	must(t, os.WriteFile(filepath.Join(a.dir, peersFile), []byte("{"), 0o600))
	must(t, a.start(Config{}).Close()) // the peers file holds only hints

	identity := filepath.Join(a.dir, identityFile)
	for content, phrase := range map[string]string{`{"version": 2}`: "format version 2", `{"vers`: "damaged"} {
		must(t, os.WriteFile(identity, []byte(content), 0o600))
		wantError(t, a.open(t.Context(), Config{Found: true, Listen: anyPort}), wire.Invalid, phrase)
	}
	must(t, os.Remove(identity))
	must(t, os.MkdirAll(filepath.Join(a.dir, "raft", "snapshots"), 0o700))
	wantError(t, a.open(t.Context(), Config{Found: true}), wire.Invalid, "missing")
}

func TestJoinWaitsForASeedThatStartsLater(t *testing.T) {
	t.Parallel()
	port, token := reserve(t), []trust.Token{trust.NewToken()}
	a, b := newBox(t, "a"), newBox(t, "b")
	own := reserve(t).take()
	joined := make(chan error, 1)
	// The wait for a seed must outlast its start on a busy machine.
	config := Config{Listen: own, Tokens: token, Seeds: []string{port.addr}, Patience: 4 * testPatience}
	go func() { joined <- b.open(t.Context(), config) }()

	credentials, err := trust.NewCredentials(token...)
	must(t, err)
	testkit.Eventually(t, "b tells a user that it is looking", func() bool {
		_, err := credentials.DialClient(t.Context(), own)
		return strings.Contains(err.Error(), "still looking")
	})
	a.start(Config{Found: true, Tokens: token, Listen: port.take()})
	must(t, <-joined)
	awaitWhole(t, a, b)
}

func TestAdvertised(t *testing.T) {
	specific, wildcard := netip.MustParseAddrPort("127.0.0.5:9000"), netip.MustParseAddrPort("[::]:9000")
	for _, c := range []struct {
		setting string
		bound   netip.AddrPort
		want    string
	}{
		{"", specific, "127.0.0.5:9000"},
		{"", wildcard, "127.0.0.1:9000"},
		{"mast7", wildcard, "mast7:9000"},
		{"mast7:80", specific, "mast7:80"},
		{"fd00::1", wildcard, "[fd00::1]:9000"},
	} {
		if got := advertised(t.Context(), c.setting, c.bound, []string{reserve(t).addr}); got != c.want {
			t.Errorf("with %q on %v, advertised %s, want %s", c.setting, c.bound, got, c.want)
		}
	}
}

func TestBestOwn(t *testing.T) {
	var own []netip.Addr
	for _, better := range []string{"127.0.0.1", "2001:db8::1", "fd00::1", "203.0.113.9", "10.0.0.2"} {
		own = append(own, netip.MustParseAddr("fe80::1"), netip.MustParseAddr(better))
		if got := bestOwn(own); got.String() != better {
			t.Errorf("bestOwn(%v) = %v", own, got)
		}
	}
}

func TestDefaultName(t *testing.T) {
	if host := defaultName(trust.DefaultPort); defaultName(9000) != host+"-9000" || !plain(host) {
		t.Errorf("the names are %q and %q", host, defaultName(9000))
	}
}
