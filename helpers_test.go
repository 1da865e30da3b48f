package streamsql_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/streamsql/streamsql"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func open(t testing.TB, dir string, options *streamsql.Options) *streamsql.DB {
	t.Helper()
	db, err := streamsql.Open(dir, options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := db.Close(); err != nil {
			t.Error(err)
		}
	})
	return db
}

func exec(t testing.TB, db *streamsql.DB, sql string, args ...any) int64 {
	t.Helper()
	changed, err := db.Exec(t.Context(), sql, args...)
	if err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	return changed
}

func query(t *testing.T, db *streamsql.DB, sql string, args ...any) (changes []streamsql.Change) {
	t.Helper()
	rows, err := db.Query(t.Context(), sql, args...)
	if err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	for rows.Next() {
		changes = append(changes, rows.Change())
	}
	if err := rows.Err(); err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	return changes
}

// expect compares a result with rows spelled as `+I[1 a]`.
func expect(t *testing.T, db *streamsql.DB, sql string, want ...string) {
	t.Helper()
	var got []string
	for _, change := range query(t, db, sql) {
		got = append(got, fmt.Sprint(change.Op, change.Values))
	}
	if !slices.Equal(got, want) {
		t.Errorf("%s: got %q, want %q", sql, got, want)
	}
}

func expectError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("got error %v, want one with %q", err, want)
	}
}
