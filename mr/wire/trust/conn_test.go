package trust

import (
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"net"
	"testing"
	"time"

	"mrnode/mr/wire"
)

func credentials(t *testing.T, token Token) *Credentials {
	t.Helper()
	c, err := NewCredentials(token)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// serveOne gives the address of a server that handles one connection, and how that went.
func serveOne(t *testing.T, handle func(net.Conn) error) (string, <-chan error) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	done := make(chan error, 1)
	go func() {
		conn, err := listener.Accept()
		if err == nil {
			defer conn.Close()
			err = handle(conn)
		}
		done <- err
	}()
	return listener.Addr().String(), done
}

func serveNode(t *testing.T, token Token, answer Greeting) (string, <-chan error) {
	c := credentials(t, token)
	return serveOne(t, func(raw net.Conn) error {
		conn, err := c.Accept(t.Context(), raw, func(Protocol, Greeting) Greeting { return answer })
		if err == nil {
			_, err = io.WriteString(conn, string(conn.Protocol)+" from "+conn.Peer.Name)
			conn.Close()
		}
		return err
	})
}

func TestGreetingsAreExchanged(t *testing.T) {
	token := NewToken()
	addr, _ := serveNode(t, token, Greeting{Name: "server"})
	conn, answer, err := credentials(t, token).Dial(t.Context(), &net.Dialer{}, addr, Raft, Greeting{Name: "caller"})
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if heard, _ := io.ReadAll(conn); string(heard) != "mrnode/raft from caller" || answer.Name != "server" {
		t.Errorf("%q says %q", answer.Name, heard)
	}
}

func TestDialClientWordsItsErrors(t *testing.T) {
	token := NewToken()
	client := credentials(t, token)
	drain := func(conn net.Conn) error {
		_, err := io.Copy(io.Discard, conn)
		return err
	}

	addr, _ := serveNode(t, NewToken(), Greeting{})
	_, err := client.DialClient(t.Context(), addr)
	wantError(t, err, wire.Denied, "wrong token")

	addr, _ = serveNode(t, token, Greeting{Refusal: wire.Errorf(wire.Unavailable, "not now").Fix("Wait.")})
	_, err = client.DialClient(t.Context(), addr)
	wantError(t, err, wire.Unavailable, "not now")

	addr, _ = serveOne(t, func(conn net.Conn) error {
		_, _ = io.WriteString(conn, "HTTP/1.1 400 Bad Request\r\n\r\n")
		return drain(conn)
	})
	_, err = client.DialClient(t.Context(), addr)
	wantError(t, err, wire.Unavailable, "not an mrnode node")

	addr, _ = serveOne(t, func(conn net.Conn) error {
		secure := tls.Server(conn, client.calls)
		_ = wire.WriteFrame(secure, Greeting{Version: greetingVersion + 1})
		return drain(secure)
	})
	_, err = client.DialClient(t.Context(), addr)
	wantError(t, err, wire.Unavailable, "version 2")
	if !IsOtherVersion(err) {
		t.Errorf("%v is not known for another version", err)
	}

	addr, _ = serveOne(t, drain)
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err = client.DialClient(ctx, addr)
	wantError(t, err, wire.Unavailable, "no answer in time")
}

func TestAcceptRefusesCallers(t *testing.T) {
	token := NewToken()
	for name, spoil := range map[string]func(*tls.Config){
		"no certificate": func(c *tls.Config) { c.Certificates = nil },
		"another token":  func(c *tls.Config) { c.Certificates = credentials(t, NewToken()).calls.Certificates },
		"no protocol":    func(c *tls.Config) { c.NextProtos = nil },
	} {
		addr, accepted := serveNode(t, token, Greeting{})
		config := credentials(t, token).calls
		spoil(config)
		conn, err := tls.Dial("tcp", addr, config)
		if err != nil {
			t.Fatal(err)
		}
		_ = send(conn, Greeting{})
		if <-accepted == nil {
			t.Errorf("accepted a caller with %s", name)
		}
		conn.Close()
	}
}

func TestClocksDoNotMatter(t *testing.T) {
	token := NewToken()
	for _, year := range []int{1970, 2200} {
		addr, _ := serveNode(t, token, Greeting{})
		client := credentials(t, token)
		client.calls.Time = func() time.Time { return time.Date(year, 1, 1, 0, 0, 0, 0, time.UTC) }
		conn, err := client.DialClient(t.Context(), addr)
		if err != nil {
			t.Fatalf("in %d: %v", year, err)
		}
		conn.Close()
	}
}

func TestGossipKeys(t *testing.T) {
	token := NewToken()
	c := credentials(t, token)
	key := c.GossipKeys("x", 1)[0]
	if !bytes.Equal(key, credentials(t, token).GossipKeys("x", 1)[0]) {
		t.Error("one token gives two keys")
	}
	for _, other := range [][]byte{c.GossipKeys("y", 1)[0], c.GossipKeys("x", 2)[0], credentials(t, NewToken()).GossipKeys("x", 1)[0]} {
		if bytes.Equal(key, other) {
			t.Error("another cluster, epoch or token gives the same key")
		}
	}
}

func TestWithDefaultPort(t *testing.T) {
	for addr, want := range map[string]string{
		"mast7": "mast7:7450", "mast7:\r\n": "mast7:7450", "mast7:80": "mast7:80", "": ":7450",
		"::1": "[::1]:7450", "[::1]": "[::1]:7450", "[::1]:80": "[::1]:80",
	} {
		if got := WithDefaultPort(addr); got != want {
			t.Errorf("WithDefaultPort(%q) = %q, want %q", addr, got, want)
		}
	}
}
