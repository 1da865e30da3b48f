package streamsql_test

import (
	"database/sql"
	"fmt"
	"testing"
	"time"
)

func openSQL(t *testing.T, dir string) *sql.DB {
	t.Helper()
	db, err := sql.Open("streamsql", dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	return db
}

func TestDriverKeepsRowsInItsFolder(t *testing.T) {
	dir := t.TempDir()
	db := openSQL(t, dir)
	at := time.Date(2024, 5, 6, 7, 8, 9, 0, time.UTC)
	result, err := db.Exec(`CREATE TABLE t (id INT, price DECIMAL(6, 2), note STRING, ts TIMESTAMP(3), clock TIME(0));
		INSERT INTO t VALUES (?, 1.5, ?, ?, TIME '10:30:00')`, 7, sql.NullString{}, at)
	if err != nil {
		t.Fatal(err)
	}
	if changed, _ := result.RowsAffected(); changed != 1 {
		t.Errorf("%d rows affected, want 1", changed)
	}
	if err := db.Close(); err != nil {
		t.Fatal(err)
	}

	var got struct {
		id    int
		price float64
		note  sql.NullString
		ts    time.Time
		clock string
	}
	row := openSQL(t, dir).QueryRow("SELECT * FROM t WHERE ts = ?", at)
	if err := row.Scan(&got.id, &got.price, &got.note, &got.ts, &got.clock); err != nil {
		t.Fatal(err)
	}
	if got.id != 7 || got.price != 1.5 || got.note.Valid || !got.ts.Equal(at) || got.clock != "10:30:00" {
		t.Errorf("got %+v", got)
	}
}

func TestDriverConnectionsShareASession(t *testing.T) {
	db := openSQL(t, "")
	db.SetMaxIdleConns(0)
	for _, statement := range []string{
		"CREATE TEMPORARY TABLE t (n DECIMAL(4, 1))", "DECLARE c CURSOR FOR SELECT n FROM t",
		"INSERT INTO t VALUES (1)", "DELETE FROM t",
	} {
		if _, err := db.Exec(statement); err != nil {
			t.Fatal(err)
		}
	}
	rows, err := db.Query("FETCH ALL FROM c")
	if err != nil {
		t.Fatal(err)
	}
	columns, _ := rows.ColumnTypes()
	got := fmt.Sprintln(columns[0].Name(), columns[1].Name(), columns[1].DatabaseTypeName())
	for rows.Next() {
		var op, n string
		if err := rows.Scan(&op, &n); err != nil {
			t.Fatal(err)
		}
		got += fmt.Sprintln(op, n)
	}
	if want := "op n DECIMAL\n+I 1.0\n-D 1.0\n"; got != want || rows.Err() != nil {
		t.Errorf("got %q and error %v, want %q", got, rows.Err(), want)
	}
}

func TestDriverRefuses(t *testing.T) {
	db := openSQL(t, "")
	_, err := db.BeginTx(t.Context(), &sql.TxOptions{Isolation: sql.LevelSerializable})
	expectError(t, err, "less than Serializable")
	_, err = db.Exec("SELECT ?", sql.Named("n", 1))
	expectError(t, err, "only ? is supported")
}
