package serve

import (
	"context"
	"net"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/streamsql/streamsql/tests/internal/harness"
)

// client is a connection of pgx whose methods end the test at an unexpected answer.
type client struct {
	*pgx.Conn
	t   *testing.T
	ctx context.Context
}

// logIn takes user:password, and the URL's parameters.
func (s *server) logIn(credentials, parameters string) (client, error) {
	ctx, cancel := context.WithTimeout(s.t.Context(), harness.Patience)
	s.t.Cleanup(cancel)
	conn, err := pgx.Connect(ctx, "postgres://"+credentials+"@"+net.JoinHostPort(s.host, s.port)+"/shop?"+parameters)
	if err == nil {
		s.t.Cleanup(func() { _ = conn.PgConn().Conn().Close() }) // the test may have closed it
	}
	return client{conn, s.t, ctx}, err
}

func (s *server) connect() client {
	s.t.Helper()
	c, err := s.logIn("streamsql:"+password, "")
	harness.Must(s.t, err)
	return c
}

// try runs statements. It returns the last one's rows, with a line for each and | between the values.
func (c client) try(sql string) (string, error) {
	results, err := c.PgConn().Exec(c.ctx, sql).ReadAll()
	if err != nil {
		return "", err
	}
	var lines []string
	for _, row := range results[len(results)-1].Rows {
		values := make([]string, len(row))
		for i, value := range row {
			values[i] = string(value)
		}
		lines = append(lines, strings.Join(values, "|"))
	}
	return strings.Join(lines, "\n"), nil
}

func (c client) run(sql string) string {
	c.t.Helper()
	rows, err := c.try(sql)
	if err != nil {
		c.t.Fatalf("%s: %v", sql, err)
	}
	return rows
}

func (c client) expect(sql, want string) {
	c.t.Helper()
	if got := c.run(sql); got != want {
		c.t.Errorf("%s gave\n%s\nwant\n%s", sql, got, want)
	}
}

func (c client) expectState(sql, want string) {
	c.t.Helper()
	if rows, err := c.try(sql); stateOf(err) != want {
		c.t.Errorf("%s gave %q and %v, want the state %s", sql, rows, err, want)
	}
}

// await runs a query until its result has some text in it.
func (c client) await(sql, text string) {
	c.t.Helper()
	harness.Await(c.t, text+" from "+sql, func() bool { return strings.Contains(c.run(sql), text) })
}
