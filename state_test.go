package streamsql_test

import (
	"strings"
	"testing"

	"github.com/streamsql/streamsql"
)

// The codes are those that PostgreSQL gives for the same faults.
func TestErrorsHaveTheirSQLState(t *testing.T) {
	db, err := streamsql.Open("", nil)
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	_, err = db.Exec(t.Context(), "CREATE TABLE t (id INT PRIMARY KEY, n INT NOT NULL); INSERT INTO t VALUES (1, 0)")
	if err != nil {
		t.Fatal(err)
	}
	for statement, want := range map[string]string{
		"SELEC 1":                             "42601",
		"SELECT * FROM u":                     "42P01",
		"SELECT m FROM t":                     "42703",
		"SELECT nothing(n) FROM t":            "42883",
		"SELECT n FROM t a, t b":              "42702",
		"SELECT n FROM t GROUP BY id + 1":     "42803",
		"CREATE TABLE t (m INT)":              "42P07",
		"SELECT 1 / n FROM t":                 "22012",
		"SELECT id + 2147483647 FROM t":       "22003",
		"INSERT INTO t VALUES (1, 1)":         "23505",
		"INSERT INTO t VALUES (2, NULL)":      "23502",
		"SELECT " + strings.Repeat("(", 2000): "54000",
	} {
		if _, err := db.Exec(t.Context(), statement); streamsql.SQLState(err) != want {
			t.Errorf("%.40s: got %q for %v, want %s", statement, streamsql.SQLState(err), err, want)
		}
	}
}
