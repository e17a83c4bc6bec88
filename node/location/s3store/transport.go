package s3store

import (
	"bytes"
	"context"
	"encoding/xml"
	"errors"
	"io"
	"net"
	"net/http"
	"sync"
	"time"
)

// maxReply bounds a reply that is not an object's bytes. A page of 1,000 keys, escaped, takes about 3 MiB at most.
const maxReply = 16 << 20

// transport turns failures that the library would wait on for ever, give up on or overlook into ones that it retries:
// a connection that stalls, a document that is cut short, and one that is not what was asked for.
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
	if request.Body != nil && request.Body != http.NoBody {
		body := &lentBody{ReadCloser: request.Body}
		defer body.takeBack()
		request = request.Clone(request.Context())
		request.Body = body
	}
	response, err := t.RoundTripper.RoundTrip(request)
	if err != nil || request.Header.Get("Range") != "" && response.StatusCode < http.StatusMultipleChoices {
		return response, err
	}
	defer response.Body.Close()
	document, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxReply))
	if err != nil {
		return nil, err
	}
	if want := expectedRoot(request); want != "" && response.StatusCode == http.StatusOK && rootOf(document) != want {
		return nil, errors.New("what answers is not S3, or it keeps failing: its reply is no " + want)
	}
	response.Body = io.NopCloser(bytes.NewReader(document))
	return response, nil
}

// expectedRoot names the element that must answer a request. The library would take any other document,
// such as a proxy's page of apology, for a listing that is at its end or an upload with no ID.
func expectedRoot(request *http.Request) string {
	switch query := request.URL.Query(); {
	case query.Has("list-type"):
		return "ListBucketResult"
	case query.Has("uploadId") && request.Method == http.MethodGet:
		return "ListPartsResult"
	case query.Has("uploads"):
		return "InitiateMultipartUploadResult"
	}
	return ""
}

func rootOf(document []byte) string {
	for decoder := xml.NewDecoder(bytes.NewReader(document)); ; {
		token, err := decoder.Token()
		if root, ok := token.(xml.StartElement); ok || err != nil {
			return root.Name.Local
		}
	}
}

// lentBody cannot be read once its request has been answered. After an early refusal net/http may
// go on reading a body, while the library rewinds the same reader for its next try.
type lentBody struct {
	io.ReadCloser
	mu   sync.Mutex
	gone bool
}

func (b *lentBody) Read(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.gone {
		return 0, io.EOF
	}
	return b.ReadCloser.Read(p)
}

func (b *lentBody) takeBack() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.gone = true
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
