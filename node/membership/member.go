// Package membership settles which cluster a node is in, and connects it to the other members.
package membership

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"net"
	"slices"
	"sync"
	"time"

	"mrnode/gossip"
	"mrnode/mr/wire"
	"mrnode/mr/wire/trust"
	"mrnode/node/transport"
	"mrnode/node/wake"
)

// Times, as multiples of the node's patience.
const (
	callPatience    = 6  // for a peer to answer a call
	probePatience   = 3  // for a node's old process to show that it still runs; a call may wait for this
	joinPatience    = 16 // for a seed to turn up, without --expect
	surveyPatience  = 4  // at most, between looks for a cluster
	rejoinPatience  = 20 // at most, between calls to missing peers
	warningPatience = 120
)

// Member is a node's place in its cluster.
type Member struct {
	patience    time.Duration
	noVote      bool
	log         *slog.Logger
	warnings    *warnings
	incarnation uint64
	started     time.Time

	dir         *stateDir
	credentials *trust.Credentials
	transport   *transport.Transport
	gossip      *gossip.Gossip // nil until the node knows its cluster
	book        *book
	contacts    *contacts
	firstMet    []response // whom it found as it started

	changed wake.Signal // for the caller
	wake    wake.Signal // for the loop that looks for the cluster, and then for missing peers
	fatal   chan error

	// running ends when the node is closed or may not go on, and its cause says which.
	running context.Context
	stop    context.CancelCauseFunc
	tasks   sync.WaitGroup
	closed  func() error

	storing      sync.Mutex // orders changes to the directory, and is taken before mu
	storedTokens []trust.Token

	mu       sync.Mutex
	record   record
	verdicts map[uint64]bool // by a twin's incarnation: whether this process stays
}

// Open locks the directory, listens, and founds, joins or returns to a cluster. It returns once the node knows
// which, and ctx bounds only that. If a first start fails before the node has promised anything, it leaves no trace.
func Open(ctx context.Context, config Config) (*Member, error) {
	config, err := config.normalized()
	if err != nil {
		return nil, err
	}
	dir, err := makeDir(config.Dir)
	if err != nil {
		return nil, err
	}
	m := &Member{
		patience:    config.Patience,
		noVote:      config.NoVote,
		log:         config.Log,
		warnings:    newWarnings(config.Log, warningPatience*config.Patience),
		incarnation: rand.Uint64(),
		started:     time.Now(),
		dir:         dir,
		contacts:    &contacts{},
		changed:     wake.New(),
		wake:        wake.New(),
		fatal:       make(chan error, 1),
		verdicts:    map[uint64]bool{},
	}
	m.running, m.stop = context.WithCancelCause(context.Background())
	m.closed = sync.OnceValue(func() error {
		m.halt()
		return errors.Join(m.savePeers(), m.dir.release())
	})
	if err := m.open(ctx, config); err != nil {
		m.halt()
		if r := m.current(); !r.member() && r.Pledge == (pledge{}) {
			dir.undo()
		}
		_ = dir.release() // err is the one to report
		return nil, err
	}
	return m, nil
}

func (m *Member) open(ctx context.Context, config Config) error {
	stored, err := m.dir.readRecord()
	if err != nil {
		return err
	}
	m.record = stored.with(config)
	founding := !stored.member() && len(m.record.Seeds) == 0
	if founding && (!config.Found || config.Expect > 0) {
		return wire.Errorf(wire.Invalid, "this node is in no cluster, and no peer was named").
			Fix(`Run "mrnode join PEER", or "mrnode start" on the first node of a cluster.`)
	}
	if err := m.loadTokens(config.Tokens, founding); err != nil {
		return err
	}
	m.book = m.readPeers(stored)
	if err := m.listen(); err != nil {
		return err
	}
	m.locate(ctx)
	if _, err := m.endpoint(ctx); err != nil {
		return err
	}
	m.transport.Serve(gate{m})
	m.tasks.Go(m.answerCalls)

	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(m.running, cancel)()
	switch {
	case founding:
		err = m.adopt(charter{Cluster: randomID(), Epoch: 1, Founders: []wire.NodeID{m.id()}})
	case stored.member():
		err = m.comeBack(ctx, stored)
	default:
		err = m.seek(ctx)
	}
	if err := cmp.Or(context.Cause(m.running), err); err != nil {
		return err
	}
	return m.startGossip(ctx)
}

// listen binds the port. For port 0 it prefers the one that it had, which is where peers will look.
func (m *Member) listen() (err error) {
	r := &m.record
	if host, port, _ := splitAddr(r.Listen); port == 0 && r.Bound.IsValid() {
		m.transport, _ = transport.Listen(joinAddr(host, r.Bound.Port()), m.credentials, m.patience)
	}
	if m.transport == nil {
		if m.transport, err = transport.Listen(r.Listen, m.credentials, m.patience); err != nil {
			return err
		}
	}
	r.Bound = m.transport.Addr()
	r.Name = cmp.Or(r.Name, defaultName(r.Bound.Port()))
	return nil
}

// locate works out the address to advertise.
func (m *Member) locate(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, m.patience)
	defer cancel()
	r := m.current()
	toward := slices.Clone(r.Seeds)
	for _, peer := range m.book.peers(nil) {
		toward = append(toward, peer.Addr)
	}
	addr := advertised(ctx, r.Advertise, r.Bound, toward)

	m.storing.Lock()
	defer m.storing.Unlock()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.record.Addr = addr
}

func (m *Member) startGossip(ctx context.Context) error {
	endpoint, err := m.endpoint(ctx)
	if err != nil {
		return err
	}
	r := m.current()
	m.gossip, err = gossip.Start(gossip.Config{
		Self:     gossip.Process{ID: r.ID, Incarnation: m.incarnation, Name: r.Name, Addr: r.Addr},
		Endpoint: endpoint,
		Keys:     m.credentials.GossipKeys(r.Charter.Cluster, r.Charter.Epoch),
		Patience: m.patience,
		Log:      m.log,
		Packets:  m.transport.Packets(),
		Streams:  m.Listener(trust.Gossip),
		Dial: func(ctx context.Context, id wire.NodeID, addr string) (net.Conn, error) {
			return m.dialMember(ctx, id, addr, trust.Gossip)
		},
		Changed: m.notify,
	})
	if err != nil {
		return err
	}
	m.tasks.Go(m.rejoin)
	m.tasks.Go(func() { m.checkPaths(m.firstMet) })
	return nil
}

func (m *Member) notify() {
	m.changed.Raise()
	m.wake.Raise()
}

func (m *Member) current() record {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.record
}

func (m *Member) id() wire.NodeID { return m.current().ID }

// store changes the record. Nobody sees the change before it is on disk.
func (m *Member) store(change func(*record)) error {
	m.storing.Lock()
	defer m.storing.Unlock()
	if err := m.storeTokens(m.Tokens()); err != nil {
		return err
	}
	r := m.current()
	change(&r)
	if err := save(m.dir, identityFile, r); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.record = r
	return nil
}

// adopt makes this node a member.
func (m *Member) adopt(c charter) error {
	return m.store(func(r *record) { r.Charter, r.Pledge, r.Expect = c, pledge{}, 0 })
}

// fail takes the node out of its cluster: from now on it neither makes nor takes connections.
func (m *Member) fail(err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.running.Err() == nil {
		m.stop(err)
		m.fatal <- err
	}
}

// Identity says who this node is.
func (m *Member) Identity() Identity { return m.current().identity() }

// Incarnation is random, and tells this process from every other run of the node.
func (m *Member) Incarnation() uint64 { return m.incarnation }

// Addr gives the address that the node advertises.
func (m *Member) Addr() string { return m.current().Addr }

// Listener accepts a protocol's connections. Those that nobody accepts are closed after a few seconds.
func (m *Member) Listener(protocol trust.Protocol) net.Listener {
	return m.transport.Local().Listener(protocol)
}

// Peers lists this node and every other that is alive or remembered, sorted by ID.
func (m *Member) Peers() []gossip.Peer {
	r := m.current()
	peers := append(m.book.peers(m.gossip.Alive()), gossip.Peer{ID: r.ID, Name: r.Name, Addr: r.Addr, Alive: true})
	slices.SortFunc(peers, func(a, b gossip.Peer) int { return cmp.Compare(a.ID, b.ID) })
	return peers
}

// Changed tells its one reader that [Member.Peers] may have changed.
func (m *Member) Changed() <-chan struct{} { return m.changed }

// Forget stops remembering and calling a peer. If it speaks to this node again, it is remembered anew.
func (m *Member) Forget(id wire.NodeID) {
	if m.book.forget(id) {
		m.notify()
	}
}

// Fatal delivers the reason, if one arises, why this node must stop: it is a clone, or its epoch is over.
func (m *Member) Fatal() <-chan error { return m.fatal }

// Close says goodbye to the peers, and frees the port and the directory.
func (m *Member) Close() error { return m.closed() }

func (m *Member) halt() {
	m.stop(wire.Errorf(wire.Unavailable, "the node is stopping"))
	if m.gossip != nil {
		m.gossip.Close()
	}
	if m.transport != nil {
		m.transport.Close()
	}
	m.tasks.Wait()
}
