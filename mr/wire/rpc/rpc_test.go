package rpc

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"mrnode/mr/wire"
)

func TestCallsCarryRepliesRefusalsAndAbsence(t *testing.T) {
	const half Method[int, int] = "/half"
	mux := http.NewServeMux()
	half.Handle(mux, func(_ context.Context, n int) (int, error) {
		if n%2 != 0 {
			return 0, wire.Errorf(wire.Invalid, "%d is odd", n).Fix("Add one.")
		}
		return n / 2, nil
	})
	server := httptest.NewServer(mux)
	client := NewClient(func(ctx context.Context, host string) (net.Conn, error) {
		if host != "n1" {
			t.Errorf("dialed %q, want the host as it was given", host)
		}
		return new(net.Dialer).DialContext(ctx, "tcp", server.Listener.Addr().String())
	})
	defer client.Close()

	if got, err := half.Call(t.Context(), client, "n1", 8); got != 4 || err != nil {
		t.Errorf("got %d, %v", got, err)
	}
	_, err := half.Call(t.Context(), client, "n1", 7)
	if err == nil || *wire.AsError(err) != (wire.Error{Code: wire.Invalid, Message: "7 is odd", Remedy: "Add one."}) {
		t.Errorf("the refusal came back as %#v", err)
	}
	server.Close()
	if _, err := half.Call(t.Context(), client, "n1", 8); !wire.HasCode(err, wire.Unavailable) {
		t.Errorf("with the server gone: got %#v", err)
	}
}
