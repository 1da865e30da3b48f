package engine

import (
	"sync"
	"testing"
)

func TestAlteredTablesOutlastTheProcess(t *testing.T) {
	u := newUser(t)
	u.run(`CREATE TABLE t (a INT PRIMARY KEY, b STRING); INSERT INTO t VALUES (1, 'x');
		CREATE MATERIALIZED VIEW total AS SELECT SUM(a) AS s FROM t;
		ALTER TABLE t ADD c INT DEFAULT 5; INSERT INTO t (a) VALUES (2);
		ALTER TABLE t RENAME b TO d, ALTER c SET DEFAULT 6;
		CREATE TABLE old (a INT); INSERT INTO old VALUES (9); ALTER TABLE old RENAME TO new`)
	u.reopen()
	u.expect(`INSERT INTO t (a, d) VALUES (3, 'z'); SELECT a, c FROM t ORDER BY a; SELECT * FROM total, new`,
		"1 5", "2 5", "3 6", "6 9")
}

func TestAScriptThatAltersCanBeRunAgain(t *testing.T) {
	u := newUser(t)
	u.write("b.csv", "a\n1\n2\n")
	const script = `CREATE TABLE src (a INT) WITH ('path' = 'a.csv');
		ALTER TABLE src SET ('path' = 'b.csv'); ALTER TABLE src RENAME TO input;
		CREATE TABLE sink (b INT) WITH ('path' = 'out', 'format' = 'json'); ALTER TABLE sink RENAME b TO a;
		INSERT INTO sink SELECT * FROM input; SELECT SUM(a) FROM sink`
	u.expect(script, "3")
	u.reopen()
	u.expect(script, "3")
}

func TestCopyingATableLosesNoWrite(t *testing.T) {
	u := newUser(t)
	u.run(`CREATE TABLE t (a INT)`)
	var written int64
	var writer sync.WaitGroup
	writer.Go(func() {
		other := u.db.NewSession()
		for range 50 {
			rows, _ := other.Exec(t.Context(), Script{Text: `INSERT INTO t (a) VALUES (1)`}) // it may conflict
			written += rows
		}
	})
	for range 5 {
		u.run(`ALTER TABLE t ADD b INT; ALTER TABLE t DROP b`)
	}
	writer.Wait()
	kept, err := u.Exec(t.Context(), Script{Text: `DELETE FROM t`})
	if err != nil || kept != written {
		t.Errorf("the table has %d of %d rows: %v", kept, written, err)
	}

	u.run(`BEGIN; ALTER TABLE t ADD b INT`)
	_, err = u.db.NewSession().Exec(t.Context(), Script{Text: `INSERT INTO t VALUES (1)`})
	u.must(err)
	u.expectError(`COMMIT`, "has written to table t")
}
