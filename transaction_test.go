package streamsql_test

import (
	"errors"
	"testing"
	"time"

	"github.com/streamsql/streamsql"
)

func TestDriverTransactionBelongsToItsConnection(t *testing.T) {
	db := openSQL(t, "")
	must := func(_ any, err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	must(db.Exec("CREATE TEMPORARY TABLE t (id INT PRIMARY KEY, n INT); INSERT INTO t VALUES (1, 0), (2, 0)"))
	first, err := db.Begin()
	must(nil, err)
	second, err := db.Begin()
	must(nil, err)
	must(first.Exec("UPDATE t SET n = 1"))
	must(second.Exec("UPDATE t SET n = 2 WHERE id = 2"))
	var inside, outside int
	must(nil, first.QueryRow("SELECT n FROM t").Scan(&inside))
	must(nil, db.QueryRow("SELECT n FROM t").Scan(&outside))
	if inside != 1 || outside != 0 {
		t.Errorf("the transaction reads %d and the pool %d", inside, outside)
	}
	must(nil, first.Commit())
	if err := second.Commit(); streamsql.SQLState(err) != "40001" {
		t.Errorf("the second commit gave %v", err)
	}
}

func TestATransactionOfTheDB(t *testing.T) {
	db := open(t, "", nil)
	exec(t, db, "CREATE TABLE t (n INT)")
	_, err := db.Exec(t.Context(), "BEGIN; INSERT INTO t VALUES (1); SELECT 1 / 0; COMMIT")
	expectError(t, err, "division by zero")
	exec(t, db, "BEGIN")
	exec(t, db, "INSERT INTO t VALUES (2)")
	expect(t, db, "SELECT * FROM t", "+I[2]")
	conn := db.Conn()
	if _, err := conn.Exec(t.Context(), "INSERT INTO t VALUES (3); BEGIN; INSERT INTO t VALUES (4)"); err != nil {
		t.Fatal(err)
	}
	if err := conn.Close(); err != nil {
		t.Fatal(err)
	}
	exec(t, db, "ROLLBACK")
	expect(t, db, "SELECT * FROM t", "+I[3]")
}

func TestDriverStatementsRunManyTimes(t *testing.T) {
	db := openSQL(t, "")
	if _, err := db.Exec("CREATE TABLE t (id INT PRIMARY KEY, price DECIMAL(6, 2), day DATE)"); err != nil {
		t.Fatal(err)
	}
	insert, err := db.Prepare("INSERT INTO t VALUES (?, ?, ?)")
	if err != nil {
		t.Fatal(err)
	}
	count, err := db.Prepare("SELECT COUNT(day) FROM t WHERE price > $1")
	if err != nil {
		t.Fatal(err)
	}
	day := time.Date(2024, 1, 2, 0, 0, 0, 0, time.UTC)
	for id, c := range []struct {
		price, day, above any
		want              int
	}{
		{"1.50", day, 1, 1}, {2, "2024-01-03", "1.499", 2}, {"2.25", nil, "1.501", 1},
		{nil, day, nil, 0}, {3.5, day, 2.1, 1},
	} {
		var got int
		_, err := insert.Exec(id, c.price, c.day)
		if err := errors.Join(err, count.QueryRow(c.above).Scan(&got)); err != nil || got != c.want {
			t.Errorf("%v: counted %d, with error %v", c, got, err)
		}
	}
	_, err = insert.Exec(int64(1)<<40, nil, nil)
	expectError(t, err, "INT")
}
