package rpc

import (
	"context"
	"io"
	"net/http"

	"mrnode/mr/wire"
)

// RelayPath is followed by a node's ID and a path, and has any node pass a call on to that one.
// If it can't, the error is [wire.NotFound], since to ask a third node would be no use.
const RelayPath = "/relay/"

// Via gives the method that has any node pass m on to the node with that ID.
func (m Method[Request, Reply]) Via(node wire.NodeID) Method[Request, Reply] {
	return RelayPath + Method[Request, Reply](node) + m
}

// Carrier is as [Client.Stream].
type Carrier func(ctx context.Context, host, path string, body []byte) (io.ReadCloser, error)

// Client gives a client that has no connections of its own, and hands every call to carry.
func (carry Carrier) Client() *Client { return &Client{http.Client{Transport: carry}} }

// RoundTrip makes a carrier an [http.RoundTripper].
func (carry Carrier) RoundTrip(request *http.Request) (*http.Response, error) {
	defer request.Body.Close()
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return nil, err
	}
	reply, err := carry(request.Context(), request.URL.Host, request.URL.Path, body)
	if err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: http.StatusOK, Body: reply, ContentLength: -1}, nil
}
