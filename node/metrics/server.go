// Package metrics serves a node's figures to Prometheus, and its health to whatever watches it.
package metrics

import (
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"mrnode/mr/wire"
	"mrnode/node/transport"
)

// Callers need no token, so each gets little.
const (
	maxConnections = 64
	maxScrapes     = 4 // at once
	maxHeader      = 8 << 10
	readTimeout    = 5 * time.Second
	writeTimeout   = 10 * time.Second
	idleTimeout    = 2 * time.Minute // outlasts the usual time between scrapes
)

// Source is a running node.
type Source interface {
	Read() Reading
	Health() error
}

// Server answers /metrics and /healthz. It is up before its node is, and until then reports ill health.
type Server struct {
	http   http.Server
	addr   net.Addr
	source atomic.Pointer[Source]
}

// Listen serves at HOST:PORT until the server is closed.
func Listen(addr string, log *slog.Logger) (*Server, error) {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, wire.Errorf(wire.Invalid, "cannot serve metrics: %v", err).Fix("Give --metrics a free HOST:PORT of this machine, such as 127.0.0.1:7451.")
	}
	s := &Server{addr: listener.Addr()}
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), collector{s})
	errorLog := slog.NewLogLogger(log.Handler(), slog.LevelDebug)
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes, DisableCompression: true, ErrorLog: errorLog}))
	mux.HandleFunc("GET /healthz", s.health)
	s.http = http.Server{
		Handler: mux, ErrorLog: errorLog,
		MaxHeaderBytes: maxHeader, ReadTimeout: readTimeout, WriteTimeout: writeTimeout, IdleTimeout: idleTimeout,
	}
	go s.http.Serve(transport.Bound(listener, maxConnections)) //nolint:errcheck // it ends only when closed
	return s, nil
}

// Addr gives the address that is bound.
func (s *Server) Addr() string { return s.addr.String() }

// Watch has the server report on a node.
func (s *Server) Watch(source Source) { s.source.Store(&source) }

// Close frees the port and ends every connection.
func (s *Server) Close() error { return s.http.Close() }

func (s *Server) health(w http.ResponseWriter, _ *http.Request) {
	var err error = wire.Errorf(wire.Unavailable, "this node is still looking for its cluster")
	if source := s.source.Load(); source != nil {
		err = (*source).Health()
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}
