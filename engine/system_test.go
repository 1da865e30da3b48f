package engine

import (
	"fmt"
	"strings"
	"testing"
)

const keyAndTime = "(k INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts)"

func TestSystemTablesDescribeAFinishedJob(t *testing.T) {
	u := newUser(t)
	u.write("a.csv", "k,ts\n7,2025-01-01 00:00:10\n7,2025-01-01 00:00:20\n8,2025-01-01 00:00:01\nx,y\n"+
		"9,2025-01-01 00:00:30\n7,2025-01-01 00:00:40\n")
	u.write("b.csv", "k,ts\n7,2025-01-01 00:00:11\n")
	u.run(`CREATE STREAM a ` + keyAndTime + ` WITH ('path' = 'a.csv', 'csv.ignore-parse-errors' = 'true');
		CREATE STREAM b ` + keyAndTime + ` WITH ('path' = 'b.csv');
		CREATE TABLE pairs (k INT) WITH ('connector' = 'blackhole');
		SET 'pipeline.name' = 'pair';
		INSERT INTO pairs SELECT a.k FROM a JOIN b WITHIN INTERVAL '5' SECOND ON a.k = b.k`)
	u.expect("SELECT name, kind, status, rows_in, rows_out, late_rows, unreadable_rows FROM system.jobs",
		"pair job finished 6 1 1 1")
	u.expect("SELECT source, rows_read, late_rows, lag, holds_watermark FROM system.sources ORDER BY source",
		"a 5 1 0 false", "b 1 0 0 false")
	u.expect("SELECT partition_name, status, records_read FROM system.partitions ORDER BY 1",
		"a.csv ended 6", "b.csv ended 1")
	u.expect("SELECT source, line, late, text FROM system.rejects",
		"a 4 true 8,2025-01-01 00:00:01", "a 5 false x,y")
	u.expect(`SELECT rows_in, rows_out, hot_keys, freed_by LIKE 'a: %watermark%'
		FROM system.operators WHERE operator LIKE '%inner join%'`, "5 1 a.k = 7 (75%) true")
	u.expect(`SELECT COUNT(*) FROM system.operators o WHERE parent_id IS NULL OR rows_in <> COALESCE(
		(SELECT SUM(rows_out) FROM system.operators i WHERE i.parent_id = o.id), rows_in)`, "1")

	u.run("DROP JOB pair")
	u.expect("SELECT name FROM system.jobs UNION ALL SELECT name FROM system.rejects")
}

func TestSystemTablesFollowAView(t *testing.T) {
	u := newUser(t)
	u.run(`CREATE STREAM a ` + keyAndTime + `; CREATE STREAM b ` + keyAndTime + `;
		CREATE MATERIALIZED VIEW v AS SELECT 1 / a.k AS n FROM a JOIN b WITHIN INTERVAL '5' SECOND ON a.k = b.k;
		INSERT INTO a VALUES (1, '2025-01-01 00:00:10'); INSERT INTO b VALUES (1, '2025-01-01 00:00:08')`)
	const holder = "SELECT source, watermark FROM system.sources WHERE holds_watermark"
	u.expect(holder, "b 2025-01-01 00:00:08.000")
	u.expect("SELECT SUM(state_rows) FROM system.operators", "2")
	u.run("INSERT INTO b VALUES (2, '2025-01-01 00:00:12')")
	u.expect(holder, "a 2025-01-01 00:00:10.000")
	u.expectError("CREATE MATERIALIZED VIEW w AS SELECT * FROM system.jobs", "system.jobs")
}

func TestAViewsLastErrorOutlastsIt(t *testing.T) {
	u := newUser(t)
	const health = "SELECT status, error IS NULL, last_error LIKE '%zero%' FROM system.jobs"
	u.run("CREATE TABLE t (k INT); CREATE MATERIALIZED VIEW v AS SELECT 1 / k AS n FROM t; INSERT INTO t VALUES (0)")
	u.expect(health, "failed false true")
	u.run("DELETE FROM t")
	u.expect(health, "running true true")
	u.run("DROP MATERIALIZED VIEW v; CREATE MATERIALIZED VIEW v AS SELECT k FROM t")
	u.expect("SELECT last_error IS NULL FROM system.jobs", "true")
}

func TestOnlyTheLatestRejectsAreKeptAndAReaderSeesNoneOfAQuery(t *testing.T) {
	u := newUser(t)
	var rows strings.Builder
	for k := range 1000 {
		fmt.Fprintf(&rows, "%d,2025-01-01 00:00:00\n", k)
	}
	u.db.host.LogRejectsTo(nil)
	u.write("a.csv", "k,ts\n0,2025-01-02 00:00:00\n"+rows.String())
	u.run(`CREATE STREAM a ` + keyAndTime + ` WITH ('path' = 'a.csv');
		SELECT COUNT(*) FROM TUMBLE(TABLE a, DESCRIPTOR(ts), INTERVAL '1' MINUTE) GROUP BY window_start, window_end`)
	u.expect("SELECT kind, COUNT(*), MAX(line) FROM system.rejects GROUP BY kind", "query 100 1002")
	u.expect("SELECT late_rows FROM system.sources", "1000")
	u.Session = u.db.NewSessionWith(SessionOptions{ReadOnly: true})
	u.expect("SELECT name FROM system.rejects UNION ALL SELECT name FROM system.operators")
}
