package s3store

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
	"time"
)

// maxReply bounds a reply that is not an object's bytes. A page of 1,000 keys, escaped, takes about 3 MiB at most.
const maxReply = 16 << 20

// transport turns two failures that the library would wait on for ever, or give up on, into ones that it retries:
// a connection that stalls, and a listing or other document that is cut short.
type transport struct{ http.RoundTripper }

func newTransport(stall time.Duration) transport {
	dialer := net.Dialer{Timeout: stall}
	return transport{&http.Transport{
		Proxy: http.ProxyFromEnvironment,
		DialContext: func(ctx context.Context, network, addr string) (net.Conn, error) {
			conn, err := dialer.DialContext(ctx, network, addr)
			if err != nil {
				return nil, err
			}
			return watchedConn{conn, stall}, nil
		},
		MaxIdleConnsPerHost: 64,
		IdleConnTimeout:     stall / 2,
		DisableCompression:  true, // an object's bytes are wanted as they are stored
	}}
}

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.RoundTripper.RoundTrip(request)
	if err != nil || request.Header.Get("Range") != "" && response.StatusCode < http.StatusMultipleChoices {
		return response, err
	}
	defer response.Body.Close()
	document, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxReply))
	if err != nil {
		return nil, err
	}
	response.Body = io.NopCloser(bytes.NewReader(document))
	return response, nil
}

// watchedConn fails once no byte has moved for a while. A transfer may take any time as long as it moves.
type watchedConn struct {
	net.Conn
	stall time.Duration
}

func (c watchedConn) Read(p []byte) (int, error) {
	c.extend()
	return c.Conn.Read(p)
}

func (c watchedConn) Write(p []byte) (int, error) {
	c.extend()
	return c.Conn.Write(p)
}

// extend moves both deadlines, since the read of the reply is waiting all through an upload.
func (c watchedConn) extend() { _ = c.SetDeadline(time.Now().Add(c.stall)) }
