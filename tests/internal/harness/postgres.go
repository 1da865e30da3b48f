package harness

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
)

// The user that scripts/postgres-server makes.
const (
	PostgresUser     = "postgres"
	PostgresPassword = "postgres"
)

// Postgres is a server that scripts/postgres-server runs.
type Postgres struct {
	Process
	Port      string
	databases atomic.Int64
}

// SkipWithoutPostgres skips a test unless the suites for PostgreSQL are switched on.
func SkipWithoutPostgres(t testing.TB) {
	if os.Getenv("STREAMSQL_POSTGRES") == "" {
		t.Skip("set STREAMSQL_POSTGRES=1 to test on a real PostgreSQL, which must be installed")
	}
}

// StartPostgres makes a server with some settings, such as wal_level=replica. The suite must be in tests/.
func StartPostgres(t testing.TB, settings ...string) *Postgres {
	p := &Postgres{Port: FreePort(t)}
	// A server that root starts runs as another user, who must be able to reach the folder.
	Must(t, os.Chmod(Folder, 0o711))
	p.Args = append([]string{"../../scripts/postgres-server", filepath.Join(Folder, "postgres"+p.Port), p.Port},
		settings...)
	p.Start(t)
	return p
}

// Restart shuts the server down by a signal, and starts it again.
func (p *Postgres) Restart(t testing.TB, signal os.Signal) {
	p.Stop(signal)
	p.Start(t)
}

// PostgresDatabase is one test's own database.
type PostgresDatabase struct {
	Server *Postgres
	Name   string
	t      testing.TB
}

// NewDatabase creates a database and runs some statements in it.
func (p *Postgres) NewDatabase(t testing.TB, setup string) PostgresDatabase {
	t.Helper()
	db := PostgresDatabase{Server: p, Name: fmt.Sprint("test", p.databases.Add(1)), t: t}
	PostgresDatabase{Server: p, Name: "postgres", t: t}.Run("CREATE DATABASE " + db.Name)
	db.Run(setup)
	return db
}

// URL locates the database, with the user and the password.
func (db PostgresDatabase) URL() string {
	return fmt.Sprintf("postgres://%s:%s@127.0.0.1:%s/%s", PostgresUser, PostgresPassword, db.Server.Port, db.Name)
}

// Run runs statements as one transaction, once the server is up. It returns the last one's rows, with a line
// for each and commas between the values.
func (db PostgresDatabase) Run(sql string) string {
	db.t.Helper()
	var conn *pgconn.PgConn
	Await(db.t, "PostgreSQL", func() bool {
		var err error
		conn, err = pgconn.Connect(context.Background(), db.URL())
		return err == nil
	})
	defer conn.Close(context.Background())
	results, err := conn.Exec(context.Background(), sql).ReadAll()
	Must(db.t, err)
	var lines []string
	for _, result := range results[max(0, len(results)-1):] {
		for _, row := range result.Rows {
			values := make([]string, len(row))
			for i, value := range row {
				values[i] = string(value)
			}
			lines = append(lines, strings.Join(values, ","))
		}
	}
	return strings.Join(lines, "\n")
}

// Await runs a query until it gives the rows that are wanted.
func (db PostgresDatabase) Await(sql, want string) {
	db.t.Helper()
	Await(db.t, want+" from "+sql, func() bool { return db.Run(sql) == want })
}
