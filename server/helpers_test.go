package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/streamsql/streamsql/engine"
	"github.com/streamsql/streamsql/internal/settings"
)

const patience = 3 * time.Minute

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func await(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// testServer serves a new database on loopback until its test ends.
type testServer struct {
	*Server
	t       testing.TB
	address string
}

func startServer(t testing.TB, config Config) *testServer {
	db, err := engine.Open(engine.Options{Settings: settings.Default()})
	must(t, err)
	config.Password, config.ReaderPassword = "secret", "peek"
	config.MemoryLimit = cmp.Or(config.MemoryLimit, settings.Default().MemoryLimit)
	config.LoginTimeout = cmp.Or(config.LoginTimeout, patience)
	s, err := New(db, config)
	must(t, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	s.Start(listener)
	t.Cleanup(func() { must(t, errors.Join(s.Close(), db.Close())) })
	return &testServer{Server: s, t: t, address: listener.Addr().String()}
}

func (s *testServer) connections() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.admitted)
}

// client is a connection whose methods end the test at an unexpected answer.
type client struct {
	*pgx.Conn
	t       testing.TB
	ctx     context.Context
	notices []string
}

// logIn takes user:password, and the URL's parameters.
func (s *testServer) logIn(credentials, parameters string) (*client, error) {
	config, err := pgx.ParseConfig(fmt.Sprintf("postgres://%s@%s/any?%s", credentials, s.address, parameters))
	must(s.t, err)
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	s.t.Cleanup(cancel)
	c := &client{t: s.t, ctx: ctx}
	config.OnNotice = func(_ *pgconn.PgConn, n *pgconn.Notice) {
		c.notices = append(c.notices, n.Severity+" "+n.Message)
	}
	c.Conn, err = pgx.ConnectConfig(ctx, config)
	if err == nil {
		s.t.Cleanup(func() { _ = c.PgConn().Conn().Close() })
	}
	return c, err
}

func (s *testServer) connect() *client {
	s.t.Helper()
	c, err := s.logIn("streamsql:secret", "")
	must(s.t, err)
	return c
}

// ask sends a simple query. It returns each result's rows, with | between values, or else its tag; and last the
// state of any error. They are separated by semicolons.
func (c *client) ask(query string) string {
	results, err := c.PgConn().Exec(c.ctx, query).ReadAll()
	var answers []string
	for _, result := range results {
		if result.FieldDescriptions == nil && result.Err == nil {
			answers = append(answers, result.CommandTag.String())
		}
		for _, row := range result.Rows {
			answers = append(answers, spellRow(row))
		}
	}
	if err != nil {
		answers = append(answers, stateOf(err))
	}
	return strings.Join(answers, "; ")
}

func spellRow(row [][]byte) string {
	values := make([]string, len(row))
	for i, value := range row {
		values[i] = string(value)
		if value == nil {
			values[i] = "NULL"
		}
	}
	return strings.Join(values, "|")
}

func stateOf(err error) string {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refusal.Code
	}
	return fmt.Sprint(err)
}

func (c *client) run(query string) {
	c.t.Helper()
	_, err := c.PgConn().Exec(c.ctx, query).ReadAll()
	must(c.t, err)
}

func (c *client) expect(query, want string) {
	c.t.Helper()
	if got := c.ask(query); got != want {
		c.t.Errorf("%s\n got %s\nwant %s", query, got, want)
	}
}

// exchange sends messages, and expects answers that are spelled as below and separated by spaces.
func (c *client) exchange(want string, messages ...pgproto3.FrontendMessage) {
	c.t.Helper()
	frontend := c.PgConn().Frontend()
	for _, message := range messages {
		frontend.Send(message)
	}
	must(c.t, frontend.Flush())
	expectMessages(c.t, c.PgConn().Conn(), frontend, want)
}

// expectMessages spells a row as its values in brackets, an error as its state, a command as its tag with
// underscores, ReadyForQuery as its status, the end of the input as EOF, and any other message by its name.
func expectMessages(t testing.TB, socket net.Conn, frontend *pgproto3.Frontend, want string) {
	t.Helper()
	must(t, socket.SetReadDeadline(time.Now().Add(patience)))
	for i, wanted := range strings.Fields(want) {
		message, err := frontend.Receive()
		got := strings.TrimPrefix(fmt.Sprintf("%T", message), "*pgproto3.")
		switch message := message.(type) {
		case nil:
			got = strings.TrimPrefix(err.Error(), "unexpected ")
		case *pgproto3.DataRow:
			got = "[" + spellRow(message.Values) + "]"
		case *pgproto3.ErrorResponse:
			got = message.Code
		case *pgproto3.CommandComplete:
			got = strings.ReplaceAll(string(message.CommandTag), " ", "_")
		case *pgproto3.ReadyForQuery:
			got = string(message.TxStatus)
		}
		if got != wanted {
			t.Fatalf("message %d of %s is %s: %+v", i+1, want, got, message)
		}
	}
}
