package s3test

import (
	"io"
	"log"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"
)

// Mishap is what a proxy does to one request.
type Mishap int

// The mishaps.
const (
	None      Mishap = iota
	Fail             // answer 500, and do not pass it on
	Refuse           // answer 403, and do not pass it on
	Apologize        // answer 200 with a page of its own, and do not pass it on
	Stall            // neither answer nor pass it on
	LoseReply        // pass it on, and hang up
	CutBody          // hang up half-way through the reply
	StallBody        // fall silent half-way through the reply
)

// Proxy starts a proxy to the server for the length of a test, and gives its URL.
// It asks choose what to do to each request; choose may block, and is called concurrently.
func (s *Server) Proxy(t testing.TB, choose func(*http.Request) Mishap) string {
	target, err := url.Parse(s.URL)
	check(t, err)
	forward := httputil.NewSingleHostReverseProxy(target) // which keeps the Host header, as the signature needs
	forward.Transport = &http.Transport{MaxIdleConnsPerHost: 32, DisableCompression: true}
	forward.ErrorLog = log.New(io.Discard, "", 0)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mishap := choose(r)
		switch mishap {
		case None:
			forward.ServeHTTP(w, r)
			return
		case Fail, Refuse:
			_, _ = io.Copy(io.Discard, r.Body)
			w.WriteHeader(map[Mishap]int{Fail: http.StatusInternalServerError, Refuse: http.StatusForbidden}[mishap])
			return
		case Apologize:
			_, _ = io.WriteString(w, "<html><body>Back soon</body></html>")
			return
		case Stall:
			_, _ = io.Copy(io.Discard, r.Body) // or the server would not notice the client's going
		case LoseReply:
			forward.ServeHTTP(httptest.NewRecorder(), r)
		case CutBody, StallBody:
			reply := httptest.NewRecorder()
			forward.ServeHTTP(reply, r)
			maps.Copy(w.Header(), reply.Header())
			w.WriteHeader(reply.Code)
			_, _ = w.Write(reply.Body.Next(reply.Body.Len() / 2))
			_ = http.NewResponseController(w).Flush()
		}
		if mishap == Stall || mishap == StallBody {
			<-r.Context().Done()
		}
		panic(http.ErrAbortHandler)
	}))
	t.Cleanup(func() {
		proxy.CloseClientConnections()
		proxy.Close()
	})
	return proxy.URL
}
