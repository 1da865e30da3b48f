// Package postgres tests the postgres-cdc connector on a real server.
package postgres

import (
	"fmt"
	"os"
	"slices"
	"sync"
	"testing"

	"github.com/streamsql/streamsql/tests/internal/harness"
)

var (
	server   *harness.Postgres
	starting sync.Once
)

func TestMain(m *testing.M) {
	harness.Main(m, func() {
		if server != nil {
			server.Stop(os.Interrupt)
		}
	})
}

// source is a database to capture. Its slot has its name.
type source struct{ harness.PostgresDatabase }

func newSource(t *testing.T, setup string) source {
	harness.SkipWithoutPostgres(t)
	starting.Do(func() { server = harness.StartPostgres(t, "fsync=off") })
	return source{server.NewDatabase(t, setup)}
}

// declare captures a table under its own name. Columns may be empty, and options come in pairs.
func (s source) declare(table, columns string, options ...string) string {
	all := map[string]string{
		"hostname": "127.0.0.1", "port": s.Server.Port, "database-name": s.Name, "table-name": table,
		"username": harness.PostgresUser, "password": harness.PostgresPassword, "slot.name": s.Name,
	}
	for pair := range slices.Chunk(options, 2) {
		all[pair[0]] = pair[1]
	}
	declaration := fmt.Sprintf("CREATE TABLE %s %s WITH ('connector' = 'postgres-cdc'", table, columns)
	for key, value := range all {
		declaration += fmt.Sprintf(", '%s' = '%s'", key, value)
	}
	return declaration + ");"
}

// capture starts a query of one table, with its own columns, in a temporary database.
func (s source) capture(t *testing.T, table, query string) harness.Result {
	return harness.Open(t, "", s.declare(table, "")).Select(query)
}

func (s source) awaitSlots(count int) {
	s.Await("SELECT count(*) FROM pg_replication_slots WHERE database = current_database()", fmt.Sprint(count))
}

// expectInAnyOrder reads as many changes as are wanted.
func expectInAnyOrder(t *testing.T, result harness.Result, want ...string) {
	t.Helper()
	var got []string
	for range want {
		got = append(got, result.Take())
	}
	slices.Sort(got)
	if !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Fatalf("got %v, want %v", got, want)
	}
}
