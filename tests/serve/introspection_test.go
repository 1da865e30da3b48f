package serve

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/tests/internal/harness"
)

// described means the same here and in PostgreSQL.
const described = `
CREATE TABLE orders (
  id BIGINT PRIMARY KEY, item TEXT NOT NULL, quantity INT DEFAULT 1, price DECIMAL(10, 2), placed TIMESTAMP(3),
  paid TIMESTAMPTZ, day DATE, weight DOUBLE PRECISION, gift BOOLEAN, label BYTEA, tags TEXT[], sizes INT[]);
CREATE INDEX by_item ON orders (item, price);
CREATE VIEW cheap AS SELECT id, item FROM orders WHERE price < 5;
CREATE SCHEMA archive;
CREATE TABLE archive."Old lines" (line SMALLINT, "order" BIGINT, "Note" TEXT, PRIMARY KEY ("order", line));
CREATE UNIQUE INDEX by_note ON archive."Old lines" ("Note");
INSERT INTO orders (id, item, price, placed, gift, tags, sizes) VALUES
  (1, 'tea', 2.50, '2024-01-01 10:00:00', TRUE, '{hot,"a b"}', '{1,2}'), (2, 'pot', 30, NULL, FALSE, '{}', NULL);
CREATE MATERIALIZED VIEW totals AS SELECT item, COUNT(*) AS n FROM orders GROUP BY item;
`

const psqlListings = `
\d
\dt
\dv
\dm
\di
\dt archive.*
\dt ord*
\dn arch*
\l shop
\d orders
\d+ orders
\d cheap
\d totals
\d+ by_item
\d archive."Old lines"
\d nosuch
\df
\dT
\dp
`

// Each client prints what it finds out about the same database, here and in PostgreSQL.
func TestClientsSeeWhatTheySeeInPostgreSQL(t *testing.T) {
	needClients(t)
	postgres := harness.StartPostgres(t)
	t.Cleanup(func() { postgres.Stop(os.Interrupt) })
	admin := postgres.NewDatabase(t, "CREATE USER streamsql PASSWORD '"+password+"'")
	admin.Run("CREATE DATABASE shop OWNER streamsql")
	ours, theirs := startServer(t), &server{t: t, folder: t.TempDir(), host: "127.0.0.1", port: postgres.Port}
	for _, s := range []*server{ours, theirs} {
		s.output(s.psql(described, "--set", "ON_ERROR_STOP=1"))
	}
	clients := map[string]func(*server) *exec.Cmd{
		"psql":       func(s *server) *exec.Cmd { return s.psql(psqlListings) },
		"JDBC":       func(s *server) *exec.Cmd { return s.program("DescribeJdbc.java") },
		"SQLAlchemy": func(s *server) *exec.Cmd { return s.program("describe_sqlalchemy.py") },
		"asyncpg":    func(s *server) *exec.Cmd { return s.program("describe_types.py") },
	}
	for name, client := range clients {
		got, want := ours.output(client(ours)), theirs.output(client(theirs))
		if got != want || !strings.Contains(want, "item") {
			t.Errorf("%s shows\n%s\nand with PostgreSQL\n%s", name, got, want)
		}
	}
}
