// Package rpc is the calls that nodes answer: msgpack over HTTP, on connections that the caller has already secured.
package rpc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"mrnode/mr/wire"
)

// Client makes calls over pooled connections.
type Client struct{ http http.Client }

// NewClient makes a client that reaches a host through dial. What names a host is up to dial:
// between nodes it is a node's ID, and for a user's client an address.
func NewClient(dial func(ctx context.Context, host string) (net.Conn, error)) *Client {
	return &Client{http.Client{Transport: &http.Transport{
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			host, _ := ctx.Value(hostKey{}).(string)
			return dial(ctx, host)
		},
		DisableCompression:  true,
		MaxIdleConnsPerHost: 8,
		IdleConnTimeout:     30 * time.Second,
	}}}
}

// hostKey carries the host to the dialer as it was given, without the port that net/http would add.
type hostKey struct{}

// Close drops the idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// Stream posts body and returns the reply for the caller to read and close. If the host can't be
// reached, the error has the code that the dialer gave it, or else [wire.Unavailable].
func (c *Client) Stream(ctx context.Context, host, path string, body []byte) (io.ReadCloser, error) {
	ctx = context.WithValue(ctx, hostKey{}, host)
	target := url.URL{Scheme: "http", Host: host, Path: path}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	// Every call is safe to repeat, so net/http may resend one that met a stale pooled connection.
	request.Header["Idempotency-Key"] = nil
	response, err := c.http.Do(request)
	if err != nil {
		return nil, unreachable(errors.Unwrap(err))
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusUnprocessableEntity {
		return nil, fmt.Errorf("call %s: %s", path, response.Status)
	}
	refusal, err := wire.ReadFrame[wire.Error](response.Body)
	if err != nil {
		return nil, unreachable(err)
	}
	return nil, &refusal
}

func unreachable(err error) error {
	if _, worded := errors.AsType[*wire.Error](err); worded {
		return err
	}
	return wire.Errorf(wire.Unavailable, "%v", err)
}

// Refuse answers a request with an error, which [Client.Stream] returns as a [wire.Error].
func Refuse(w http.ResponseWriter, err error) {
	w.WriteHeader(http.StatusUnprocessableEntity)
	_ = wire.WriteFrame(w, wire.AsError(err)) // the caller has gone
}

// Method is a call's path, with the types of its request and its reply. Every method is idempotent.
type Method[Request, Reply any] string

// Call makes the call on host.
func (m Method[Request, Reply]) Call(ctx context.Context, c *Client, host string, request Request) (Reply, error) {
	var none Reply
	body, err := c.Stream(ctx, host, string(m), wire.Marshal(request))
	if err != nil {
		return none, err
	}
	defer body.Close()
	data, err := io.ReadAll(io.LimitReader(body, wire.MaxMessage))
	if err != nil {
		return none, unreachable(err)
	}
	return wire.Unmarshal[Reply](data)
}

// Handle has mux answer the call with f.
func (m Method[Request, Reply]) Handle(mux *http.ServeMux, f func(context.Context, Request) (Reply, error)) {
	mux.HandleFunc("POST "+string(m), func(w http.ResponseWriter, r *http.Request) {
		request, err := ReadRequest[Request](w, r)
		if err != nil {
			Refuse(w, err)
			return
		}
		reply, err := f(r.Context(), request)
		if err != nil {
			Refuse(w, err)
			return
		}
		data := wire.Marshal(reply)
		if len(data) > wire.MaxMessage {
			Refuse(w, wire.Errorf(wire.Internal, "the reply to %s has %d MiB, and the limit is %d MiB", m, len(data)>>20, wire.MaxMessage>>20))
			return
		}
		_, _ = w.Write(data) // the caller has gone
	})
}

// ReadRequest decodes a request's body, for a handler that streams its reply.
func ReadRequest[Request any](w http.ResponseWriter, r *http.Request) (Request, error) {
	data, err := io.ReadAll(http.MaxBytesReader(w, r.Body, wire.MaxMessage))
	if err != nil {
		var none Request
		return none, err
	}
	return wire.Unmarshal[Request](data)
}
