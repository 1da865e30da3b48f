package engine

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"
)

func TestAViewOutlastsAFileThatIsMissingForAMoment(t *testing.T) {
	u := newUser(t)
	const names = "id,name\n1,one\n2,two\n"
	u.write("names.csv", names)
	u.run(`CREATE TABLE names WITH ('path' = 'names.csv'); CREATE TABLE t (id BIGINT); INSERT INTO t VALUES (1);
		CREATE MATERIALIZED VIEW v AS SELECT name FROM t JOIN names USING (id)`)
	u.reopen()
	u.must(os.Remove("names.csv"))
	u.run("INSERT INTO t VALUES (2)")
	u.expectError("SELECT * FROM v", "names.csv")
	u.write("names.csv", names)
	u.expect("SELECT * FROM v ORDER BY name", "one", "two")
}

func TestAViewOverAFollowedFileIsReadOnceItHasCaughtUp(t *testing.T) {
	u := newUser(t)
	u.write("in.csv", "1\n")
	u.expect(`CREATE STREAM i (n INT) WITH ('path' = 'in.csv', 'follow' = 'true'); CREATE TABLE factor (f INT);
		CREATE MATERIALIZED VIEW v AS SELECT SUM(n * f) AS n FROM i, factor;
		INSERT INTO factor VALUES (2); SELECT * FROM v`, "2")
	u.must(u.db.Close())
	u.appendTo("in.csv", strings.Repeat("1\n", 50_000))
	u.reopen()
	u.expect("INSERT INTO factor VALUES (1); SELECT * FROM v", "150003")
}

func TestAReplacedViewKeepsItsReadersAcrossARestart(t *testing.T) {
	u := newUser(t)
	u.run(`CREATE TABLE t (k INT, n INT); INSERT INTO t VALUES (1, 1), (1, 2), (2, 5);
		CREATE MATERIALIZED VIEW sums AS SELECT k, SUM(n) AS n FROM t GROUP BY k;
		CREATE MATERIALIZED VIEW most AS SELECT MAX(n) AS n FROM sums; CREATE TABLE bonus (k INT, n INT)`)
	earlier := u.another()
	earlier.expect("BEGIN; SELECT * FROM most", "5")
	u.run(`CREATE MATERIALIZED VIEW later AS SELECT * FROM t UNION ALL SELECT * FROM bonus;
		CREATE OR REPLACE MATERIALIZED VIEW sums AS SELECT k, SUM(n * 10) AS n FROM later GROUP BY k`)
	earlier.expect("SELECT MAX(n) FROM sums; COMMIT; SELECT * FROM most", "5", "50")
	u.reopen()
	u.expect("INSERT INTO bonus VALUES (1, 4); SELECT * FROM most", "70")
	u.expectMessages()
}

func TestAnIdleTimeoutMovesAViewOverAStoredStream(t *testing.T) {
	u := newUser(t)
	u.run(`SET 'table.exec.source.idle-timeout' = '10 ms'; CREATE STREAM s (ts TIMESTAMP(3), WATERMARK FOR ts AS ts);
		CREATE MATERIALIZED VIEW v AS SELECT COUNT(*) AS n FROM TUMBLE(TABLE s, DESCRIPTOR(ts), INTERVAL '1' SECOND)
		GROUP BY window_start, window_end;
		INSERT INTO s VALUES (TIMESTAMP '2024-01-01 00:00:00.900')`)
	u.reopen()
	u.await("SELECT * FROM v", "1")
}

func TestAnIdleViewGivesMemoryBack(t *testing.T) {
	u := newUser(t)
	u.run(`SET 'memory.limit' = '64MiB'; CREATE TABLE t (k BIGINT); INSERT INTO t VALUES (1);
		CREATE TABLE numbers (k BIGINT) WITH ('connector' = 'datagen', 'fields.k.kind' = 'sequence',
			'fields.k.start' = '1', 'fields.k.end' = '20000');
		CREATE TABLE wide AS SELECT k, REPEAT('x', 400) || CAST(k AS STRING) AS note FROM numbers;
		CREATE MATERIALIZED VIEW v AS SELECT COUNT(DISTINCT note) AS n FROM wide JOIN t USING (k)`)
	held := u.db.memory.Used()
	others, running := u.db.memory.Reserve(), u.db.memory.Reserve()
	others.Set(u.db.memory.Budget())
	running.Set(1 << 20)
	for u.db.memory.Used()-others.Held() > held-6<<20 {
		running.Allowance()
		time.Sleep(10 * time.Millisecond)
	}
	others.Release()
	running.Release()
	u.expect("INSERT INTO t VALUES (2), (20000), (20001); SELECT * FROM v", "3")
}

func TestOnlyAViewOverAStreamWarnsOfUnboundedState(t *testing.T) {
	u := newUser(t)
	u.run(`CREATE TABLE t (k INT); CREATE STREAM s (k INT);
		CREATE MATERIALIZED VIEW of_tables AS SELECT k FROM t a JOIN t b USING (k)`)
	u.expectMessages()
	u.run("CREATE MATERIALIZED VIEW of_stream AS SELECT k FROM s JOIN t USING (k)")
	u.expectMessages("warning: this join's state is unbounded")
}

// Each version of a file that is reloaded is one transaction of its source.
func TestAViewPublishesOnlyWholeSourceTransactions(t *testing.T) {
	u := newUser(t)
	version := func(n int) {
		u.write("next.csv", strings.Repeat(fmt.Sprintln(n), 3000)+strings.Repeat(fmt.Sprintln(-n), 3000))
		u.must(os.Rename("next.csv", "in.csv"))
	}
	version(1)
	u.run(`SET 'debug.step-rows' = '500'; CREATE TABLE i (n INT) WITH ('path' = 'in.csv', 'reload' = 'true');
		CREATE MATERIALIZED VIEW v AS SELECT SUM(n) AS total, MAX(n) AS most FROM i;
		DECLARE c CURSOR FOR SELECT * FROM v`)
	version(20)
	u.await("SELECT most FROM v", "20")
	u.expect("CREATE TABLE later (n INT); FETCH ALL FROM c", "+I 0 1", "-U 0 1", "+U 0 20")
}
