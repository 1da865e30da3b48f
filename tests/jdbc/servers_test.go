// Package jdbc tests the jdbc connector on real servers of PostgreSQL and MariaDB.
package jdbc

import (
	"database/sql"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	_ "github.com/go-sql-driver/mysql"

	"github.com/streamsql/streamsql/tests/internal/harness"
)

var (
	postgres                        *harness.Postgres
	maria                           harness.Process
	mariaPort                       string
	mariaDatabases                  atomic.Int64
	startingPostgres, startingMaria sync.Once
)

func TestMain(m *testing.M) {
	harness.Main(m, func() {
		maria.Stop(os.Kill)
		if postgres != nil {
			postgres.Stop(os.Interrupt)
		}
	})
}

// database is one test's own, on either server.
type database struct {
	*testing.T
	isPostgres bool
	// login has the options that reach it.
	login string
	// run gives a line for each row, with commas between the values. Names are quoted with ".
	run     func(sql string) string
	restart func()
}

func (d database) declare(table, columns, options string) string {
	return fmt.Sprintf("CREATE TABLE %s %s WITH ('connector' = 'jdbc', 'table-name' = '%[1]s', %[3]s %s);",
		table, columns, d.login, options)
}

func (d database) expect(query, want string) {
	d.Helper()
	if got := d.run(query); got != want {
		d.Fatalf("%s gave\n%s\nwant\n%s", query, got, want)
	}
}

func (d database) await(query, want string) {
	d.Helper()
	harness.Await(d, want+" from "+query, func() bool { return d.run(query) == want })
}

func onBoth(t *testing.T, test func(database)) {
	t.Run("PostgreSQL", func(t *testing.T) { test(onPostgres(t)) })
	t.Run("MariaDB", func(t *testing.T) { test(onMaria(t)) })
}

func newPostgresDatabase(t *testing.T) harness.PostgresDatabase {
	harness.SkipWithoutPostgres(t)
	startingPostgres.Do(func() { postgres = harness.StartPostgres(t, "fsync=off") })
	return postgres.NewDatabase(t, "")
}

func onPostgres(t *testing.T) database {
	db := newPostgresDatabase(t)
	login := fmt.Sprintf("'url' = 'jdbc:postgresql://127.0.0.1:%s/%s', 'username' = '%s', 'password' = '%s'",
		postgres.Port, db.Name, harness.PostgresUser, harness.PostgresPassword)
	return database{t, true, login, db.Run, func() { postgres.Restart(t, os.Interrupt) }}
}

func onMaria(t *testing.T) database {
	if os.Getenv("STREAMSQL_MARIADB") == "" {
		t.Skip("set STREAMSQL_MARIADB=1 to test on a real MariaDB, which must be installed")
	}
	startingMaria.Do(func() {
		mariaPort = harness.FreePort(t)
		maria.Args = []string{"../../scripts/mariadb-server", filepath.Join(harness.Folder, "maria"), mariaPort}
		maria.Start(t)
	})
	name := fmt.Sprint("test", mariaDatabases.Add(1))
	runOnMaria(t, "", "CREATE DATABASE "+name)
	login := fmt.Sprintf("'url' = 'jdbc:mysql://127.0.0.1:%s/%s?user=maria&password=maria'", mariaPort, name)
	restart := func() {
		maria.Stop(syscall.SIGTERM)
		maria.Start(t)
	}
	return database{t, false, login, func(sql string) string { return runOnMaria(t, name, sql) }, restart}
}

func runOnMaria(t *testing.T, name, statements string) string {
	t.Helper()
	db, err := sql.Open("mysql", fmt.Sprintf(
		"maria:maria@tcp(127.0.0.1:%s)/%s?multiStatements=true&sql_mode='ANSI_QUOTES,NO_BACKSLASH_ESCAPES'", mariaPort,
		name))
	harness.Must(t, err)
	defer db.Close()
	harness.Await(t, "MariaDB", func() bool { return db.Ping() == nil })
	rows, err := db.Query(statements)
	harness.Must(t, err)
	columns, err := rows.Columns()
	harness.Must(t, err)
	var lines []string
	for rows.Next() {
		values, targets := make([]sql.NullString, len(columns)), make([]any, len(columns))
		for i := range targets {
			targets[i] = &values[i]
		}
		harness.Must(t, rows.Scan(targets...))
		texts := make([]string, len(values))
		for i, value := range values {
			texts[i] = value.String
		}
		lines = append(lines, strings.Join(texts, ","))
	}
	harness.Must(t, rows.Err())
	harness.Must(t, rows.Close())
	return strings.Join(lines, "\n")
}
