package transport

import (
	"context"
	"errors"
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"mrnode/mr/wire"
	"mrnode/mr/wire/trust"
)

type openGate struct{}

func (openGate) Respond(context.Context, trust.Protocol, trust.Greeting) trust.Greeting {
	return trust.Greeting{}
}
func (openGate) Failed(net.Addr, error) {}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func serve(t *testing.T, patience time.Duration) *Transport {
	t.Helper()
	credentials, err := trust.NewCredentials(trust.NewToken())
	must(t, err)
	transport, err := Listen("127.0.0.1:0", credentials, patience)
	must(t, err)
	t.Cleanup(func() { transport.Close() })
	transport.Serve(openGate{})
	return transport
}

func TestProtocolsShareAPortThatSilentCallersCannotBlock(t *testing.T) {
	transport := serve(t, time.Minute)
	silent, err := net.Dial("tcp", transport.Addr().String())
	must(t, err)
	defer silent.Close()

	for _, protocol := range []trust.Protocol{trust.Raft, trust.Orders} {
		conn, _, err := transport.Dial(t.Context(), transport.Addr().String(), protocol, trust.Greeting{Name: string(protocol)})
		must(t, err)
		defer conn.Close()
	}
	for _, protocol := range []trust.Protocol{trust.Orders, trust.Raft} {
		conn, err := transport.Local().Listener(protocol).Accept()
		must(t, err)
		defer conn.Close()
		if caller := conn.(*trust.Conn).Peer.Name; caller != string(protocol) {
			t.Errorf("the listener for %s got %s", protocol, caller)
		}
	}
}

func TestSilentAndUnacceptedConnectionsAreClosed(t *testing.T) {
	transport := serve(t, 100*time.Millisecond)
	silent, err := net.Dial("tcp", transport.Addr().String())
	must(t, err)
	unaccepted, _, err := transport.Dial(t.Context(), transport.Addr().String(), trust.Raft, trust.Greeting{})
	must(t, err)
	for _, conn := range []net.Conn{silent, unaccepted} {
		must(t, conn.SetDeadline(time.Now().Add(30*time.Second)))
		if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
			t.Errorf("%T: got %v", conn, err)
		}
		conn.Close()
	}
}

func TestLocalBoundsWaitingConnections(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		local := NewLocal()
		failures := make(chan error, backlog+1)
		for range backlog + 1 {
			go func() {
				_, err := local.Dial(t.Context(), "", trust.API)
				failures <- err
			}()
		}
		if synctest.Wait(); len(failures) != 1 {
			t.Errorf("%d callers were turned away at once, want 1", len(failures))
		}
		for range backlog + 1 {
			if err := <-failures; !wire.HasCode(err, wire.Unavailable) {
				t.Fatalf("got %v", err)
			}
		}
	})
}

func TestAClosedListenerMakesWayForAnother(t *testing.T) {
	local := NewLocal()
	first := local.Listener(trust.Raft)
	must(t, first.Close())
	if _, err := first.Accept(); !errors.Is(err, net.ErrClosed) {
		t.Fatalf("got %v", err)
	}
	second := local.Listener(trust.Raft)
	go func() {
		if conn, err := second.Accept(); err == nil {
			_, _ = io.WriteString(conn, "second")
			conn.Close()
		}
	}()
	conn, err := local.Dial(t.Context(), "", trust.Raft)
	must(t, err)
	if heard, _ := io.ReadAll(conn); string(heard) != "second" {
		t.Errorf("heard %q", heard)
	}
	must(t, local.Close())
	if _, err := second.Accept(); !errors.Is(err, net.ErrClosed) {
		t.Errorf("after closing, got %v", err)
	}
}
