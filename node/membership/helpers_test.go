package membership

import (
	"bytes"
	"cmp"
	"context"
	"flag"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"mrnode/gossip"
	"mrnode/mr/wire"
	"mrnode/mr/wire/testkit"
	"mrnode/mr/wire/trust"
)

const (
	testPatience = defaultPatience // with less, a busy machine makes live peers look dead
	testTimeout  = 2 * time.Minute
	anyPort      = "127.0.0.1:0"
)

func TestMain(m *testing.M) {
	// The tests mostly wait for timers, so more of them fit than there are cores. -parallel overrides this.
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	m.Run()
}

// box is a machine: a directory, and the member that runs in it, if any.
type box struct {
	*Member
	t    *testing.T
	name string
	dir  string
	log  logBuffer
}

func newBox(t *testing.T, name string) *box {
	return &box{t: t, name: name, dir: filepath.Join(t.TempDir(), "node", "state")}
}

// open starts the box. A first start listens on loopback, and later ones as that one did.
func (b *box) open(ctx context.Context, config Config) error {
	config.Dir, config.Patience = b.dir, cmp.Or(config.Patience, testPatience)
	config.Log = slog.New(slog.NewTextHandler(&b.log, nil))
	if _, err := os.Stat(filepath.Join(b.dir, identityFile)); err != nil {
		config.Name = b.name
		if config.Listen == "" {
			config.Listen = anyPort
		}
	}
	ctx, cancel := context.WithTimeout(ctx, testTimeout)
	defer cancel()
	m, err := Open(ctx, config)
	if err != nil {
		return err
	}
	b.Member = m
	b.t.Cleanup(func() { m.Close() })
	go func() {
		listener := m.Listener(trust.Raft)
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			_, _ = io.WriteString(conn, m.Identity().Name)
			conn.Close()
		}
	}()
	return nil
}

// start opens a box that must run. A busy machine can outlast the short wait for a seed, so that alone is tried again.
func (b *box) start(config Config) *box {
	b.t.Helper()
	for deadline := time.Now().Add(testTimeout); ; {
		err := b.open(b.t.Context(), config)
		if err == nil {
			return b
		}
		if !strings.Contains(err.Error(), "no answer in time") || time.Now().After(deadline) {
			b.t.Fatalf("start %s: %v", b.name, err)
		}
	}
}

// via gives the settings that join through b.
func (b *box) via() Config { return Config{Tokens: b.Tokens(), Seeds: []string{b.Addr()}} }

// crash stops the box without a goodbye.
func (b *box) crash() {
	b.transport.Close()
	b.Close()
}

func (b *box) wipe() {
	b.t.Helper()
	b.crash()
	must(b.t, os.RemoveAll(b.dir))
}

func (b *box) clone(name string) *box {
	b.t.Helper()
	copied := newBox(b.t, name)
	must(b.t, os.MkdirAll(copied.dir, 0o700))
	for _, file := range []string{identityFile, tokenFile, peersFile} {
		if data, err := os.ReadFile(filepath.Join(b.dir, file)); err == nil {
			must(b.t, os.WriteFile(filepath.Join(copied.dir, file), data, 0o600))
		}
	}
	return copied
}

// ask gives the name of the node that answers a call for id.
func (b *box) ask(id wire.NodeID) (string, error) {
	conn, err := b.Dial(b.t.Context(), id, trust.Raft)
	if err != nil {
		return "", err
	}
	defer conn.Close()
	name, err := io.ReadAll(conn)
	return string(name), err
}

func (b *box) asPeer(alive bool) gossip.Peer {
	return gossip.Peer{ID: b.id(), Name: b.Identity().Name, Addr: b.Addr(), Alive: alive}
}

func (b *box) awaitPeer(peer gossip.Peer) {
	b.t.Helper()
	testkit.Eventually(b.t, b.name+" sees "+peer.Name, func() bool { return slices.Contains(b.Peers(), peer) })
}

func (b *box) awaitFatal() error {
	b.t.Helper()
	select {
	case err := <-b.Fatal():
		return err
	case <-time.After(testTimeout):
		b.t.Fatalf("%s never stopped", b.name)
		return nil
	}
}

// refusal starts a box that must not run. On a slow machine it learns that only after it has opened.
func (b *box) refusal(config Config) error {
	b.t.Helper()
	if err := b.open(b.t.Context(), config); err != nil {
		return err
	}
	defer b.Close()
	return b.awaitFatal()
}

func newCluster(t *testing.T, names ...string) []*box {
	t.Helper()
	boxes := []*box{newBox(t, names[0]).start(Config{Found: true})}
	for _, name := range names[1:] {
		boxes = append(boxes, newBox(t, name).start(boxes[0].via()))
	}
	awaitWhole(t, boxes...)
	return boxes
}

// awaitWhole waits until each box sees and reaches every other, and none has had to stop.
func awaitWhole(t *testing.T, boxes ...*box) {
	t.Helper()
	for _, from := range boxes {
		for _, to := range boxes {
			from.awaitPeer(to.asPeer(true))
			testkit.Eventually(t, from.name+" reaches "+to.name, func() bool {
				name, _ := from.ask(to.id())
				if name != "" && name != to.Identity().Name {
					t.Fatalf("%s answered a call for %s", name, to.name)
				}
				return name != ""
			})
		}
		if len(from.Fatal()) > 0 {
			t.Fatalf("%s stopped: %v", from.name, <-from.Fatal())
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantError checks an error's code, that it has a remedy, and that its words hold each phrase.
func wantError(t *testing.T, err error, code wire.Code, phrases ...string) {
	t.Helper()
	if !wire.HasCode(err, code) || wire.AsError(err).Remedy == "" {
		t.Fatalf("got %#v, want code %d and a remedy", err, code)
	}
	words := err.Error() + "\n" + wire.AsError(err).Remedy
	for _, phrase := range phrases {
		if !strings.Contains(words, phrase) {
			t.Errorf("%q does not mention %q", words, phrase)
		}
	}
}

// reserved holds a loopback port on which nothing is served, until the test needs it.
type reserved struct {
	addr    string
	release func()
}

// reserve finds a free port. Holding only its UDP side refuses callers, yet keeps other nodes off it.
func reserve(t *testing.T) reserved {
	t.Helper()
	for {
		tcp, err := net.Listen("tcp", anyPort)
		must(t, err)
		udp, err := net.ListenPacket("udp", tcp.Addr().String())
		tcp.Close()
		if err == nil {
			t.Cleanup(func() { udp.Close() })
			return reserved{udp.LocalAddr().String(), func() { udp.Close() }}
		}
	}
}

func (r reserved) take() string {
	r.release()
	return r.addr
}

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *logBuffer) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logBuffer) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

func (l *logBuffer) count(phrase string) int { return strings.Count(l.String(), phrase) }
