// Package dashboard serves web pages about a cluster and its jobs.
//
// It is a client of the cluster like any other, and keeps nothing. Pages are rendered here, charts
// included, and a small script fetches them again to keep them live.
package dashboard

import (
	"cmp"
	"context"
	"crypto/rand"
	"html/template"
	"net"
	"net/http"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/netutil"
	"golang.org/x/sync/singleflight"

	"mrnode/mr/client"
	"mrnode/mr/wire"
	"mrnode/mr/wire/rpc"
)

// DefaultAddress has the port of Hadoop's JobTracker pages.
const DefaultAddress = "127.0.0.1:50030"

const (
	maxConnections = 128
	maxHeaderBytes = 64 << 10 // a browser also sends the cookies of whatever else is served on this host
	readTimeout    = 10 * time.Second

	// patience is how long a page waits for the cluster before it says that it is waiting.
	patience = 2 * time.Second
	// callLimit is how long the call behind it goes on. The client needs that long to get past a frozen node.
	callLimit = time.Minute
)

// Cluster is what the dashboard needs of a [client.Client].
type Cluster interface {
	Nodes(context.Context) (wire.ClusterStatus, error)
	Pools(context.Context) (wire.Sharing, error)
	Jobs(context.Context) ([]wire.JobStatus, error)
	Detail(context.Context, wire.JobID) (wire.JobDetail, error)
	Kill(context.Context, wire.JobID) (wire.JobStatus, error)
	Logs(ctx context.Context, job wire.JobID, task string) (client.Logs, error)
	ReadLog(ctx context.Context, log client.Log, stream rpc.Stream, offset int64) (rpc.LogExcerpt, error)
}

// Server is a dashboard that is listening.
type Server struct {
	cluster   Cluster
	listener  net.Listener
	guard     guard
	templates *template.Template
	patience  time.Duration
	loading   singleflight.Group // pages, by their address
}

// CheckAddress refuses an address that is not HOST:PORT or, unless expose is set, not on loopback.
func CheckAddress(address string, expose bool) error {
	host, port, err := net.SplitHostPort(address)
	if _, badPort := strconv.ParseUint(port, 10, 16); err != nil || badPort != nil {
		return wire.Errorf(wire.Misused, "--listen cannot be %q", address).Fix("Give HOST:PORT, such as %s.", DefaultAddress)
	}
	if !expose && !isLoopback(host) {
		return wire.Errorf(wire.Misused, "other machines could reach %s, and the dashboard is not encrypted", address).
			Fix(`Run "mrnode ui --addr NODE" where your browser is, or forward the port with "ssh -L". On a network that you trust, add --expose.`)
	}
	return nil
}

func isLoopback(host string) bool {
	ip, err := netip.ParseAddr(host)
	return err == nil && ip.IsLoopback() || strings.EqualFold(host, "localhost")
}

// Listen binds an address that [CheckAddress] accepts, and makes a new key.
func Listen(cluster Cluster, address string, expose bool) (*Server, error) {
	if err := CheckAddress(address, expose); err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, wire.Errorf(wire.Unavailable, "cannot serve the dashboard: %v", err).
			Fix(`Choose another address with --listen. "--listen 127.0.0.1:0" picks a free port.`)
	}
	bound := listener.Addr().(*net.TCPAddr)
	host, _, _ := net.SplitHostPort(address)
	if bound.IP.IsUnspecified() {
		name, _ := os.Hostname()
		host = cmp.Or(name, "localhost")
	}
	return &Server{
		cluster: cluster, listener: netutil.LimitListener(listener, maxConnections), templates: parseTemplates(), patience: patience,
		guard: guard{key: rand.Text(), host: host, port: strconv.Itoa(bound.Port), exposed: expose},
	}, nil
}

// Link gives the address to open, with the key.
func (s *Server) Link() string {
	return "http://" + net.JoinHostPort(s.guard.host, s.guard.port) + "/?key=" + s.guard.key
}

// Serve answers requests until ctx ends.
func (s *Server) Serve(ctx context.Context) error {
	mux := http.NewServeMux()
	mux.Handle("GET /assets/{file}", http.FileServerFS(files))
	mux.Handle("GET /{$}", s.handler(ctx, s.overviewPage))
	mux.Handle("GET /jobs", s.handler(ctx, s.jobsPage))
	mux.Handle("GET /jobs/{job}", s.handler(ctx, s.jobPage))
	mux.Handle("GET /jobs/{job}/logs", s.handler(ctx, s.logsPage))
	mux.HandleFunc("POST /jobs/{job}/kill", s.kill)
	server := &http.Server{
		Handler: s.guard.wrap(mux), MaxHeaderBytes: maxHeaderBytes,
		ReadTimeout: readTimeout, WriteTimeout: callLimit + readTimeout, IdleTimeout: callLimit,
	}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.Serve(s.listener); ctx.Err() == nil {
		return err
	}
	return nil
}

// handler serves the page that load makes. Requests for one address share a load, which outlasts those that tire of it.
func (s *Server) handler(serving context.Context, load func(context.Context, *http.Request) (page, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		loaded := s.loading.DoChan(r.URL.RequestURI(), func() (any, error) {
			ctx, cancel := context.WithTimeoutCause(serving, callLimit, errWaiting())
			defer cancel()
			return load(ctx, r)
		})
		select {
		case result := <-loaded:
			if result.Err != nil {
				s.render(w, errorPage(result.Err))
			} else {
				s.render(w, result.Val.(page))
			}
		case <-time.After(s.patience):
			s.render(w, errorPage(errWaiting()))
		}
	}
}

func errWaiting() error {
	return wire.Errorf(wire.Unavailable, "no answer yet, as when a new leader is being elected")
}

func (s *Server) kill(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeoutCause(r.Context(), callLimit, errWaiting())
	defer cancel()
	id, err := wire.ParseJobID(r.PathValue("job"))
	if err == nil {
		_, err = s.cluster.Kill(ctx, id)
	}
	if err != nil {
		cause := wire.AsError(err)
		failed := errorPage(wire.Errorf(cause.Code, "the job may not have been killed: %s", cause.Message).Fix("%s", cause.Remedy))
		failed.Refresh = 0
		s.render(w, failed)
		return
	}
	http.Redirect(w, r, "/jobs/"+id.String(), http.StatusSeeOther)
}
