// Package server speaks PostgreSQL's protocol on behalf of a database.
//
// Each connection has one goroutine and one session of the engine. That goroutine reads a message, runs what it
// asks for, and writes the rows as the engine gives them, so a slow client holds up only itself. The connection
// carries out COPY and keeps PostgreSQL's parameters; every other statement is the engine's.
package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/streamsql/streamsql/engine"
	"github.com/streamsql/streamsql/internal/diag"
)

// The users.
const (
	Owner  = "streamsql"
	Reader = "reader"
)

// Config says who may connect, and what they may do.
type Config struct {
	// Password is that of Owner. Without a ReaderPassword there is no Reader.
	Password, ReaderPassword string
	// Certificate, unless nil, has every client use TLS.
	Certificate *tls.Certificate
	// Files is the folder whose files a client may name, or empty for none.
	Files string
	// MemoryLimit is the database's. It bounds the size of messages.
	MemoryLimit int64
	// Warn, unless nil, hears of what the operator should know and no client can be told. It is called from any
	// goroutine.
	Warn func(string)

	// The limits below have defaults.

	// MaxConnections may be logged in at once, and as many more may be logging in.
	MaxConnections int
	// LoginTimeout is the time from a connection's start in which it must log in.
	LoginTimeout time.Duration
	// StallTimeout ends a connection that reads nothing of its result, or sends no more of a message.
	StallTimeout time.Duration
}

// Server serves a database until it is closed.
type Server struct {
	db     *engine.DB
	config Config
	users  *users

	// ctx ends when the server closes, which then waits for running.
	ctx     context.Context
	cancel  context.CancelCauseFunc
	running sync.WaitGroup
	// messageBytes is the size of the long messages that all connections hold.
	messageBytes atomic.Int64

	mu sync.Mutex
	// arriving has the connections that have not logged in, oldest first, and admitted the others by their IDs.
	arriving []*connection
	admitted map[uint32]*connection
	lastID   uint32
}

var errShutdown = diag.Shutdown.Wrap(errors.New("the server is shutting down"))

// New returns a server that has yet to be given a listener.
func New(db *engine.DB, config Config) (*Server, error) {
	config.MaxConnections = cmp.Or(config.MaxConnections, 1000)
	config.LoginTimeout = cmp.Or(config.LoginTimeout, 10*time.Second)
	config.StallTimeout = cmp.Or(config.StallTimeout, 30*time.Second)
	known, err := newUsers(config)
	if err != nil {
		return nil, err
	}
	s := &Server{db: db, config: config, users: known, admitted: map[uint32]*connection{}}
	s.ctx, s.cancel = context.WithCancelCause(context.Background())
	return s, nil
}

// Start takes connections from a listener, which it closes when the server closes.
func (s *Server) Start(listener net.Listener) {
	context.AfterFunc(s.ctx, func() { _ = listener.Close() }) // nothing is lost if that fails
	s.running.Go(func() {
		for {
			socket, err := listener.Accept()
			switch {
			case err == nil:
				s.running.Go(s.arrive(socket).serve)
			case errors.Is(err, net.ErrClosed):
				return
			default: // such as too many open files, which passes
				s.warn("cannot take a connection: %v", err)
				time.Sleep(time.Second)
			}
		}
	})
}

// Close ends every connection, and so rolls back its transaction. It leaves the database open.
func (s *Server) Close() error {
	s.cancel(errShutdown)
	s.running.Wait()
	return nil
}

func (s *Server) warn(format string, args ...any) {
	if s.config.Warn != nil {
		s.config.Warn(fmt.Sprintf(format, args...))
	}
}

// arrive notes a new connection. If too many are logging in, the one that has been at it longest makes way, so
// that idle ones cannot keep others out.
func (s *Server) arrive(socket net.Conn) *connection {
	c := newConnection(s, socket)
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.arriving) >= s.config.MaxConnections {
		s.arriving[0].stop(diag.TooManyConnections.Errorf(0, "too many connections are logging in"))
		s.arriving = slices.Delete(s.arriving, 0, 1)
	}
	s.arriving = append(s.arriving, c)
	return c
}

// checkRoom fails if no more connections may log in.
func (s *Server) checkRoom() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.checkRoomLocked()
}

func (s *Server) checkRoomLocked() error {
	if len(s.admitted) < s.config.MaxConnections {
		return nil
	}
	return diag.TooManyConnections.Errorf(0, "too many connections: the limit is %d", s.config.MaxConnections).
		WithHint("close some, or use a connection pool")
}

// admit gives a connection that has logged in the key by which its statements can be cancelled.
func (s *Server) admit(c *connection) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.checkRoomLocked(); err != nil {
		return err
	}
	for c.key.ProcessID == 0 || s.admitted[c.key.ProcessID] != nil {
		s.lastID = s.lastID%math.MaxInt32 + 1
		c.key.ProcessID = s.lastID
	}
	c.key.SecretKey = make([]byte, 4)
	_, _ = rand.Read(c.key.SecretKey) // it never fails
	s.arriving = slices.DeleteFunc(s.arriving, func(other *connection) bool { return other == c })
	s.admitted[c.key.ProcessID] = c
	return nil
}

func (s *Server) leave(c *connection) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.arriving = slices.DeleteFunc(s.arriving, func(other *connection) bool { return other == c })
	delete(s.admitted, c.key.ProcessID)
}

// cancelStatement carries out a cancel request, which gets no answer.
func (s *Server) cancelStatement(request *pgproto3.CancelRequest) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.admitted[request.ProcessID]
	if c != nil && subtle.ConstantTimeCompare(c.key.SecretKey, request.SecretKey) == 1 {
		c.interrupt(errCancelled)
	}
}
