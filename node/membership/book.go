package membership

import (
	"maps"
	"slices"
	"sync"

	"mrnode/gossip"
	"mrnode/mr/wire"
	"mrnode/mr/wire/trust"
)

// listing is what the peers file holds of a peer.
type listing struct {
	Name string `json:"name"`
	Addr string `json:"addr"`
}

// book knows where the other members are: from disk, from gossip, and from speaking to them.
type book struct {
	self wire.NodeID

	mu         sync.Mutex
	listings   map[wire.NodeID]listing
	unsaved    bool
	forgotten  map[wire.NodeID]bool           // not to be listed again on gossip's word alone
	incumbents map[wire.NodeID]trust.Greeting // the process that last spoke for each ID
	vetting    map[wire.NodeID]*sync.Mutex
}

func (m *Member) readPeers(stored record) *book {
	b := &book{
		self:       m.id(),
		listings:   map[wire.NodeID]listing{},
		forgotten:  map[wire.NodeID]bool{},
		incumbents: map[wire.NodeID]trust.Greeting{},
		vetting:    map[wire.NodeID]*sync.Mutex{},
	}
	if !stored.member() {
		return b
	}
	if listings, err := load[map[wire.NodeID]listing](m.dir, peersFile); err != nil {
		m.log.Warn("cannot read where the peers were; relying on the seeds and on their calls", "error", err)
	} else if listings != nil {
		maps.Copy(b.listings, *listings)
	}
	return b
}

// savePeers writes the peers file if it is out of date.
func (m *Member) savePeers() error {
	m.storing.Lock()
	defer m.storing.Unlock()
	b := m.book
	b.mu.Lock()
	listings, unsaved := maps.Clone(b.listings), b.unsaved
	b.mu.Unlock()
	if !unsaved {
		return nil
	}
	if err := save(m.dir, peersFile, listings); err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.unsaved = !maps.Equal(listings, b.listings)
	return nil
}

// list remembers a peer. The caller holds mu.
func (b *book) list(id wire.NodeID, l listing) {
	if b.listings[id] != l {
		b.listings[id], b.unsaved = l, true
	}
}

// peers remembers the processes that gossip finds alive, and lists every known peer, in no order.
func (b *book) peers(alive []gossip.Process) []gossip.Peer {
	b.mu.Lock()
	defer b.mu.Unlock()
	// While a node's old process fades out, trust the one that has spoken, or else the latest heard of.
	best := map[wire.NodeID]gossip.Process{}
	for _, p := range alive {
		if _, seen := best[p.ID]; p.ID != b.self && (!seen || p.Incarnation == b.incumbents[p.ID].Incarnation) {
			best[p.ID] = p
		}
	}
	var peers []gossip.Peer
	for id, p := range best {
		peers = append(peers, gossip.Peer{ID: id, Name: p.Name, Addr: p.Addr, Alive: true})
		if !b.forgotten[id] {
			b.list(id, listing{p.Name, p.Addr})
		}
	}
	for id, l := range b.listings {
		if _, isAlive := best[id]; !isAlive {
			peers = append(peers, gossip.Peer{ID: id, Name: l.Name, Addr: l.Addr})
		}
	}
	return peers
}

// disagrees reports whether the process that last spoke for a peer is absent from gossip.
func (b *book) disagrees(id wire.NodeID, alive []gossip.Process) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	incumbent, spoke := b.incumbents[id]
	return spoke && !gossiping(incumbent.Incarnation, alive)
}

// lookup gives a peer's name and every address that it may be at, which is one unless it has just moved.
func (b *book) lookup(id wire.NodeID, alive []gossip.Process) (name string, addrs []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	name, addrs = b.listings[id].Name, []string{b.listings[id].Addr, b.incumbents[id].Addr}
	for _, p := range alive {
		if p.ID == id {
			name, addrs = p.Name, append(addrs, p.Addr)
		}
	}
	slices.Sort(addrs)
	return name, slices.DeleteFunc(slices.Compact(addrs), func(addr string) bool { return addr == "" })
}

// admit makes peer the process that speaks for its ID, unless another did and stillRuns.
// It returns the one that speaks for the ID now, and whether that is news.
func (b *book) admit(peer trust.Greeting, stillRuns func(trust.Greeting) bool) (incumbent trust.Greeting, news bool) {
	b.mu.Lock()
	if b.vetting[peer.Node] == nil {
		b.vetting[peer.Node] = &sync.Mutex{}
	}
	turn := b.vetting[peer.Node]
	b.mu.Unlock()
	turn.Lock()
	defer turn.Unlock()

	b.mu.Lock()
	incumbent, known := b.incumbents[peer.Node]
	b.mu.Unlock()
	if known && (incumbent.Incarnation == peer.Incarnation || stillRuns(incumbent)) {
		return incumbent, false
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.forgotten, peer.Node)
	b.incumbents[peer.Node] = peer
	b.list(peer.Node, listing{peer.Name, peer.Addr})
	return peer, true
}

func (b *book) forget(id wire.NodeID) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	_, known := b.listings[id]
	b.forgotten[id] = true
	delete(b.listings, id)
	delete(b.incumbents, id)
	delete(b.vetting, id)
	b.unsaved = b.unsaved || known
	return known
}
