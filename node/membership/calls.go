package membership

import (
	"context"
	"maps"
	"net/netip"
	"slices"
	"sync"

	"mrnode/mr/wire"
	"mrnode/mr/wire/trust"
)

// request is the one message that a caller sends on a membership connection. An empty one just asks.
type request struct {
	Motion *motion `msgpack:"motion"`
	Claim  *claim  `msgpack:"claim"` // between twins

	CallBack bool `msgpack:"call_back"` // try the address that the caller advertises
}

// reply says where a node stands.
type reply struct {
	Charter *charter `msgpack:"charter"` // from a member

	Elector  bool     `msgpack:"elector"` // from a node that waits to found a cluster, with the fields below
	NoVote   bool     `msgpack:"no_vote"`
	Granted  bool     `msgpack:"granted"`
	Pledge   pledge   `msgpack:"pledge"`
	Contacts []string `msgpack:"contacts"`

	Claim    *claim    `msgpack:"claim"`
	CallBack *callBack `msgpack:"call_back"` // if that failed
}

// target is somewhere to call.
type target struct {
	addr string
	to   wire.NodeID // empty for whoever is there
	seed bool
}

// response is how a call to one of a target's endpoints went.
type response struct {
	target
	endpoint netip.AddrPort
	peer     trust.Greeting // may be set despite an error
	reply    reply
	err      error
}

// call makes one request at one address.
func (m *Member) call(ctx context.Context, to wire.NodeID, addr string, req request) (trust.Greeting, reply, error) {
	ctx, cancel := context.WithTimeout(ctx, callPatience*m.patience)
	defer cancel()
	conn, peer, err := m.connect(ctx, to, addr, trust.Membership)
	if err != nil {
		return peer, reply{}, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	var rep reply
	if err = wire.WriteFrame(conn, req); err == nil {
		rep, err = wire.ReadFrame[reply](conn)
	}
	if err != nil {
		err = wire.Errorf(wire.Unavailable, "%s did not reply: %v", describe(peer), err)
	}
	return peer, rep, err
}

// survey asks every endpoint of every target where it stands, all at once, and confronts any twin that it finds.
// It passes over the endpoints that skip names, and gives each response to handle, which must bear concurrent calls.
func (m *Member) survey(ctx context.Context, targets []target, skip func(target, netip.AddrPort) bool, handle func(response)) {
	var calls sync.WaitGroup
	for _, t := range targets {
		calls.Go(func() {
			lookup, cancel := context.WithTimeout(ctx, callPatience*m.patience)
			defer cancel()
			endpoints, err := resolve(lookup, t.addr)
			if err != nil {
				handle(response{target: t, err: err})
			}
			for _, endpoint := range endpoints {
				if skip != nil && skip(t, endpoint) {
					continue
				}
				calls.Go(func() {
					r := response{target: t, endpoint: endpoint}
					r.peer, r.reply, r.err = m.call(ctx, t.to, endpoint.String(), request{})
					if r.peer.Twin != "" {
						m.confront(ctx, r.peer.Twin)
					} else if twins(m.greeting(""), r.peer) {
						m.confront(ctx, endpoint.String())
					}
					handle(r)
				})
			}
		})
	}
	calls.Wait()
}

// collect is survey for a caller who wants all the responses, in a stable order.
// After one that is enough, the others get only a moment more.
func (m *Member) collect(ctx context.Context, targets []target, enough func(response) bool) []response {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var mu sync.Mutex
	var responses []response
	hurry := sync.OnceFunc(func() { m.tasks.Go(func() { pause(ctx, m.patience, nil); cancel() }) })
	m.survey(ctx, targets, nil, func(r response) {
		mu.Lock()
		defer mu.Unlock()
		if responses = append(responses, r); enough(r) {
			hurry()
		}
	})
	slices.SortStableFunc(responses, func(a, b response) int { return a.endpoint.Compare(b.endpoint) })
	return responses
}

// answerCalls serves the membership protocol until the node is closed.
func (m *Member) answerCalls() {
	listener := m.Listener(trust.Membership)
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		m.tasks.Go(func() {
			ctx, cancel := context.WithTimeout(m.running, callPatience*m.patience)
			defer cancel()
			context.AfterFunc(ctx, func() { conn.Close() })
			secure, remote := conn.(*trust.Conn)
			if req, err := wire.ReadFrame[request](conn); remote && err == nil {
				_ = wire.WriteFrame(conn, m.answer(secure.Peer, req)) // the caller will try again
			}
		})
	}
}

func (m *Member) answer(caller trust.Greeting, req request) reply {
	if req.Claim != nil && twins(m.greeting(""), caller) {
		return reply{Claim: m.contend(caller, *req.Claim)}
	}
	if req.CallBack {
		return reply{CallBack: m.tryCallBack(caller)}
	}
	granted := req.Motion != nil && m.vote(*req.Motion)
	switch r := m.current(); {
	case r.member():
		return reply{Charter: &r.Charter}
	case r.Expect > 0:
		return reply{Elector: true, NoVote: m.noVote, Granted: granted, Pledge: r.Pledge, Contacts: m.contacts.list()}
	}
	return reply{}
}

// contacts are addresses worth a call that are neither seeds nor members: nodes
// met while looking for a cluster, and places where a twin may be.
type contacts struct {
	mu    sync.Mutex
	addrs map[string]bool
}

// add reports whether addr is new.
func (c *contacts) add(addr string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.addrs == nil {
		c.addrs = map[string]bool{}
	}
	known := c.addrs[addr]
	c.addrs[addr] = true
	return !known
}

func (c *contacts) remove(addr string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.addrs, addr)
}

func (c *contacts) list() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Collect(maps.Keys(c.addrs))
}
