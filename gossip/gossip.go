// Package gossip tells which nodes seem to be alive, and at which addresses. It only ever suggests.
//
// What gossips is a process, named by its node's ID and a random incarnation. So a node that restarts or
// moves is heard at once, while its old process fades out, and two processes with one ID are both seen.
package gossip

import (
	"context"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"

	"mrnode/mr/wire"
)

// Peer is what is known of a node.
type Peer struct {
	ID         wire.NodeID
	Name, Addr string
	Alive      bool
}

// Process is one run of a node.
type Process struct {
	ID          wire.NodeID `msgpack:"id"`
	Incarnation uint64      `msgpack:"incarnation"`
	Name        string      `msgpack:"name"`
	Addr        string      `msgpack:"addr"` // as advertised, so perhaps a host name
}

// Config says who gossips, and over what.
type Config struct {
	Self     Process
	Endpoint netip.AddrPort // Self.Addr, resolved
	Keys     [][]byte       // of 32 bytes each: the first encrypts every message, and any decrypts
	Patience time.Duration
	Log      *slog.Logger

	// Packets and Streams are closed with the gossip.
	Packets net.PacketConn
	Streams net.Listener
	// Dial opens a stream to a node, or with an empty ID to whichever member is at addr.
	Dial func(ctx context.Context, id wire.NodeID, addr string) (net.Conn, error)

	// Changed is called when [Gossip.Alive] has changed. It must not block.
	Changed func()
}

// Gossip is one process's part in its cluster's gossip.
type Gossip struct {
	list     *memberlist.Memberlist
	keyring  *memberlist.Keyring
	view     *view
	patience time.Duration
	closing  sync.Once
}

// Start gossips with whoever calls or is named to [Gossip.Join].
func Start(config Config) (*Gossip, error) {
	meta := wire.Marshal(config.Self)
	if len(meta) > memberlist.MetaMaxSize {
		return nil, fmt.Errorf("start gossip: the node's name and address take %d bytes, and %d fit", len(meta), memberlist.MetaMaxSize)
	}
	keyring := &memberlist.Keyring{}
	if err := install(keyring, config.Keys); err != nil {
		return nil, fmt.Errorf("start gossip: %w", err)
	}
	view := &view{changed: config.Changed}
	network := newNetwork(config)

	settings := timings(config.Patience)
	settings.Name = fmt.Sprintf("%s@%x", config.Self.ID, config.Self.Incarnation)
	settings.Keyring = keyring
	settings.EnableCompression = false // the messages are too small to gain
	settings.Transport = network
	settings.Delegate = metadata(meta)
	settings.Events = view
	settings.Logger = slog.NewLogLogger(config.Log.Handler(), slog.LevelDebug)
	list, err := memberlist.Create(settings)
	if err != nil {
		_ = network.Shutdown() // cannot fail
		return nil, fmt.Errorf("start gossip: %w", err)
	}
	return &Gossip{list: list, keyring: keyring, view: view, patience: config.Patience}, nil
}

// timings has a silent process declared dead after 10 to 14 times the patience, a little
// later in a large cluster. Until then any sign of life, by UDP, TCP or a third node, clears it.
func timings(patience time.Duration) *memberlist.Config {
	c := memberlist.DefaultLANConfig()
	c.ProbeTimeout = patience
	c.ProbeInterval = 2 * patience
	c.SuspicionMult = 4
	c.SuspicionMaxTimeoutMult = 3 // for a suspicion that no other node confirms
	c.GossipInterval = patience / 2
	c.RetransmitMult = 6 // some copies go to processes that have just ended
	c.GossipToTheDeadTime = 60 * patience
	c.PushPullInterval = 120 * patience // each costs a TLS handshake
	c.TCPTimeout = 10 * patience
	return c
}

// nodeOf gives the ID within a process's name.
func nodeOf(name string) wire.NodeID {
	id, _, _ := strings.Cut(name, "@")
	return wire.NodeID(id)
}

// Join trades views with the member at addr.
func (g *Gossip) Join(addr netip.AddrPort) error {
	_, err := g.list.Join([]string{addr.String()})
	return err
}

// Ping reports whether the member at addr answers a packet in time, whatever gossip thinks of it.
func (g *Gossip) Ping(addr netip.AddrPort) bool {
	_, err := g.list.Ping("", net.UDPAddrFromAddrPort(addr))
	return err == nil
}

// Alive lists the processes that seem to be running, this one included, the latest heard of first.
func (g *Gossip) Alive() []Process {
	g.view.mu.Lock()
	defer g.view.mu.Unlock()
	return slices.Clone(g.view.alive)
}

// Close says goodbye, briefly, and stops.
func (g *Gossip) Close() {
	g.closing.Do(func() {
		_ = g.list.Leave(g.patience) // peers that miss it notice the silence
		_ = g.list.Shutdown()        // cannot fail
	})
}

// view copies memberlist's events, since its own records change under a reader.
type view struct {
	changed func()

	mu    sync.Mutex
	alive []Process
}

func (v *view) NotifyJoin(node *memberlist.Node)   { v.set(node, true) }
func (v *view) NotifyUpdate(node *memberlist.Node) { v.set(node, true) }
func (v *view) NotifyLeave(node *memberlist.Node)  { v.set(node, false) }

func (v *view) set(node *memberlist.Node, alive bool) {
	process, err := wire.Unmarshal[Process](node.Meta)
	if err != nil {
		return // not an mrnode, whatever key it has
	}
	v.mu.Lock()
	v.alive = slices.DeleteFunc(v.alive, func(p Process) bool { return p.ID == process.ID && p.Incarnation == process.Incarnation })
	if alive {
		v.alive = slices.Insert(v.alive, 0, process)
	}
	v.mu.Unlock()
	v.changed()
}

// metadata is a delegate that describes this process and has nothing else to say.
type metadata []byte

func (m metadata) NodeMeta(int) []byte           { return m }
func (metadata) NotifyMsg([]byte)                {}
func (metadata) GetBroadcasts(int, int) [][]byte { return nil }
func (metadata) LocalState(bool) []byte          { return nil }
func (metadata) MergeRemoteState([]byte, bool)   {}
