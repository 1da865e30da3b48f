// Package status serves, over HTTP, a read-only page about a database's jobs and views, and its metrics.
package status

import (
	"cmp"
	"crypto/tls"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/streamsql/streamsql/engine"
	"github.com/streamsql/streamsql/server/metrics"
)

// patience is how long a client may take to send a request, or to stay without one.
const patience = 10 * time.Second

// Server listens at an address, and answers once it has been told what to serve.
type Server struct {
	listener net.Listener
	// host is the name or address that Listen was given.
	host string
	// OnLoopback says that only this machine can reach the server.
	OnLoopback bool
	scheme     string
	server     http.Server
	// stop, unless nil, ends the page's own work.
	stop func()
}

// Listen listens at HOST:PORT, :PORT or PORT. Without a host that is on loopback.
func Listen(address string) (*Server, error) {
	if !strings.Contains(address, ":") {
		address = ":" + address
	}
	host, port, err := net.SplitHostPort(address)
	s := &Server{host: cmp.Or(host, "127.0.0.1"), scheme: "http"}
	if err == nil {
		s.listener, err = net.Listen("tcp", net.JoinHostPort(s.host, port))
	}
	if err != nil {
		return nil, fmt.Errorf("cannot serve HTTP: %w", err)
	}
	s.OnLoopback = s.listener.Addr().(*net.TCPAddr).IP.IsLoopback()
	return s, nil
}

// URL is that of the server's root, without the last slash.
func (s *Server) URL() string { return s.scheme + "://" + s.listener.Addr().String() }

// ServeMetrics answers at /metrics alone, to anyone.
func (s *Server) ServeMetrics(db *engine.DB) {
	routes := http.NewServeMux()
	routes.Handle("GET /metrics", metrics.Handler(db.Activities))
	s.serve(routes, nil)
}

func (s *Server) serve(handler http.Handler, certificate *tls.Certificate) {
	s.server.Handler, s.server.ReadTimeout, s.server.ErrorLog = handler, patience, log.New(io.Discard, "", 0)
	if certificate != nil {
		s.scheme = "https"
		s.listener = tls.NewListener(s.listener, &tls.Config{Certificates: []tls.Certificate{*certificate}})
	}
	go func() { _ = s.server.Serve(s.listener) }() // it ends at Close
}

// Close stops listening, and ends the requests under way.
func (s *Server) Close() error {
	if s.stop != nil {
		s.stop()
	}
	if s.server.Handler == nil {
		return s.listener.Close()
	}
	return s.server.Close()
}
