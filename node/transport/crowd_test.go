package transport

import (
	"io"
	"net"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"mrnode/mr/wire/trust"
)

func wantClosed(t *testing.T, conn net.Conn) {
	t.Helper()
	must(t, conn.SetDeadline(time.Now().Add(time.Minute)))
	if _, err := conn.Read(make([]byte, 1)); err == nil || os.IsTimeout(err) {
		t.Fatalf("the connection is still open: %v", err)
	}
}

func TestIdleCallersKeepNoMemberOut(t *testing.T) {
	transport := serve(t, time.Hour) // so that no timeout makes the room
	addr := transport.Addr().String()
	const fewUsers = 16 // each costs a handshake
	transport.users.mu.Lock()
	transport.users.limit = fewUsers
	transport.users.mu.Unlock()
	for _, protocol := range []trust.Protocol{trust.API, trust.Raft} {
		go func() {
			listener := transport.Local().Listener(protocol)
			for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
				go func() { _, _ = io.Copy(conn, conn); conn.Close() }()
			}
		}()
	}
	dial := func(protocol trust.Protocol, hello trust.Greeting) net.Conn {
		conn, _, err := transport.Dial(t.Context(), addr, protocol, hello)
		must(t, err)
		t.Cleanup(func() { conn.Close() })
		_, err = conn.Write([]byte{1})
		must(t, err)
		_, err = conn.Read(make([]byte, 1))
		must(t, err)
		return conn
	}
	member := dial(trust.API, trust.Greeting{Node: "early"})

	var silent, users []net.Conn
	for range maxHandshakes + 50 {
		conn, err := net.Dial("tcp", addr)
		must(t, err)
		defer conn.Close()
		silent = append(silent, conn)
	}
	for range fewUsers + 1 {
		users = append(users, dial(trust.API, trust.Greeting{}))
	}
	dial(trust.Raft, trust.Greeting{Node: "late"})
	wantClosed(t, silent[0])
	wantClosed(t, users[0])
	for _, conn := range []net.Conn{member, users[1]} {
		_, _ = conn.Write([]byte{1})
		_, err := conn.Read(make([]byte, 1))
		must(t, err)
	}
}

type caller struct {
	net.Conn
	host   byte
	closed bool
}

func (c *caller) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4(192, 0, 2, c.host), Port: 1} }
func (c *caller) Close() error         { c.closed = true; return nil }

func TestTheBusiestHostMakesRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, began := &crowd{limit: 3}, time.Now()
		gone, modest, first, second := &caller{host: 1}, &caller{host: 1}, &caller{host: 2}, &caller{host: 2}
		c.admit(gone)
		must(t, seated{gone, c}.Close())
		for _, conn := range []*caller{modest, first, second, {host: 3}} {
			c.admit(conn)
		}
		if modest.closed || !first.closed || second.closed || time.Since(began) != leastStay {
			t.Errorf("after %v, closed are %v, %v and %v", time.Since(began), modest.closed, first.closed, second.closed)
		}
	})
}
