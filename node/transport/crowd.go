package transport

import (
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"
)

// leastStay is how long a connection keeps its place in a full crowd, so that a burst of honest callers still gets through.
const leastStay = 100 * time.Millisecond

// crowd bounds a set of connections without ever turning a newcomer away, which would let idle callers keep
// others out. It makes room by closing the oldest connection of the host that has the most.
type crowd struct {
	limit int

	mu     sync.Mutex
	guests []guest // oldest first
}

type guest struct {
	conn  net.Conn
	host  netip.Addr
	since time.Time
}

// admit adds conn, after at most [leastStay] unless others are being admitted too.
func (c *crowd) admit(conn net.Conn) {
	for !c.tryAdmit(conn) {
		time.Sleep(leastStay / 20)
	}
}

func (c *crowd) tryAdmit(conn net.Conn) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.guests) >= c.limit {
		i := c.victim()
		if time.Since(c.guests[i].since) < leastStay {
			return false
		}
		c.guests[i].conn.Close()
		c.guests = slices.Delete(c.guests, i, i+1)
	}
	remote, _ := netip.ParseAddrPort(conn.RemoteAddr().String())
	c.guests = append(c.guests, guest{conn, remote.Addr(), time.Now()})
	return true
}

func (c *crowd) victim() int {
	counts, most := map[netip.Addr]int{}, 0
	for _, g := range c.guests {
		counts[g.host]++
		most = max(most, counts[g.host])
	}
	return slices.IndexFunc(c.guests, func(g guest) bool { return counts[g.host] == most })
}

func (c *crowd) leave(conn net.Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.guests = slices.DeleteFunc(c.guests, func(g guest) bool { return g.conn == conn })
}

// seated is a connection that gives up its place in a crowd, if it has one, when it is closed.
type seated struct {
	net.Conn
	crowd *crowd
}

func (s seated) Close() error {
	s.crowd.leave(s.Conn)
	return s.Conn.Close()
}

// Bound keeps at most limit of a listener's connections open. A newcomer displaces the oldest of the host that has the most.
func Bound(listener net.Listener, limit int) net.Listener {
	return bounded{listener, &crowd{limit: limit}}
}

type bounded struct {
	net.Listener
	crowd *crowd
}

func (b bounded) Accept() (net.Conn, error) {
	conn, err := b.Listener.Accept()
	if err != nil {
		return nil, err
	}
	b.crowd.admit(conn)
	return seated{conn, b.crowd}, nil
}
