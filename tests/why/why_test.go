// Package why tests EXPLAIN WHY on jobs and views, and the notice for a join that matches little.
package why

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/tests/internal/harness"
)

// line is a row of EXPLAIN WHY.
type line struct{ source, place, operator, verdict, detail string }

func tryAsking(t *testing.T, db *harness.Database, statement string) (lines []line, err error) {
	rows, err := db.Query(t.Context(), statement)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var fields [5]string
		for i, value := range rows.Change().Values {
			fields[i], _ = value.(string) // NULL is left empty
		}
		lines = append(lines, line{fields[0], fields[1], fields[2], fields[3], fields[4]})
	}
	return lines, rows.Err()
}

// expect asks about one row, and checks its verdict and some parts of its line.
func expect(t *testing.T, db *harness.Database, statement, verdict string, parts ...string) line {
	t.Helper()
	lines, err := tryAsking(t, db, statement)
	harness.Must(t, err)
	isMissing := func(part string) bool { return !strings.Contains(fmt.Sprint(lines), part) }
	if len(lines) != 1 || lines[0].verdict != verdict || slices.ContainsFunc(parts, isMissing) {
		t.Fatalf("%s\ngives %v, want one line that is %q and has %q", statement, lines, verdict, parts)
	}
	return lines[0]
}

func appendTo(t *testing.T, path string, lines ...string) {
	t.Helper()
	file, err := os.OpenFile(path, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	harness.Must(t, err)
	defer file.Close()
	_, err = file.WriteString(strings.Join(lines, "\n") + "\n")
	harness.Must(t, err)
}

// declare writes a stream of (id, k, ts) to a file. A row is its id, its k and its second of the year 2025.
func declare(t *testing.T, folder, name, options string, rows ...[3]any) string {
	t.Helper()
	lines := make([]string, len(rows))
	for i, row := range rows {
		second := row[2].(int)
		lines[i] = fmt.Sprintf("%v,%v,2025-01-01 %02d:%02d:%02d", row[0], row[1], second/3600, second/60%60, second%60)
	}
	path := filepath.Join(folder, name+".csv")
	appendTo(t, path, lines...)
	return fmt.Sprintf("CREATE STREAM %s (id BIGINT, k STRING, ts TIMESTAMP(3), WATERMARK FOR ts AS ts) "+
		"WITH ('path' = '%s'%s);", name, path, options)
}

const (
	followed    = ", 'follow' = 'true'"
	leastMemory = "SET 'memory.limit' = '64MiB';"
)

// shop has three followed streams. Their watermarks end at 10:00, 9:30 and 9:45.
func shop(t *testing.T) string {
	folder := t.TempDir()
	return declare(t, folder, "o", followed, [3]any{1, "a", 0}, [3]any{2, "b", 560}, [3]any{3, "c", 590},
		[3]any{4, "b", 600}) +
		declare(t, folder, "s", followed, [3]any{1, "a", 5}, [3]any{3, "C", 565}, [3]any{2, "b", 570}) +
		declare(t, folder, "p", followed, [3]any{2, "b", 585}) +
		"CREATE TABLE sink (id BIGINT) WITH ('connector' = 'blackhole');"
}

// startJob runs a job named j until it has read its files. It returns the function that stops it.
func startJob(t *testing.T, db *harness.Database, query string, rows int) (stop func()) {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() {
		_, err := db.Exec(ctx, "SET 'pipeline.name' = 'j'; INSERT INTO sink "+query)
		ended <- err
	}()
	harness.Await(t, "the job to read its files", func() bool {
		if len(ended) > 0 {
			t.Fatal(<-ended)
		}
		return db.Select("SELECT COALESCE(SUM(rows_read), 0) FROM system.sources").Take() == fmt.Sprintf("+I[%d]", rows)
	})
	return func() {
		cancel()
		<-ended
	}
}

type question struct {
	condition, verdict string
	parts              []string
}

func asks(condition, verdict string, parts ...string) question {
	return question{condition, verdict, parts}
}

func tumbled(table string) string {
	return "TABLE(TUMBLE(TABLE " + table + ", DESCRIPTOR(ts), INTERVAL '5' MINUTE)) AS " + table
}

const within = " WITHIN INTERVAL '1' MINUTE "

var jobs = []struct {
	name, query string
	rows        int
	questions   []question
}{
	{"interval", "SELECT o.id FROM o JOIN s" + within + "ON o.k = s.k", 7, []question{
		asks("o.id = 2", "matched", "SymmetricHashJoin", "1 stored partner in s"),
		asks("o.id = 3", "waiting", "reaches 2025-01-01 00:10:50", "s holds the watermark back at 2025-01-01 00:09:30",
			"one has s.k = 'C'"),
		asks("o.id = 1", "cannot tell", "freed", "EXPLAIN WHY (o.id = 1) INSERT INTO"),
		asks("s.k = 'b'", "matched", "2 stored partners in o"),
		asks("s.id = 2", "cannot tell", "s.id is not stored"),
	}},
	{"outer", "SELECT o.id FROM o LEFT JOIN s" + within + "ON o.k = s.k WHERE COALESCE(s.id, 0) <> o.id", 7, []question{
		asks("o.id = 2", "filtered", "Filter", "s.id = 2, o.id = 2"),
		asks("o.id = 4", "matched"),
	}},
	{"chain", "SELECT o.id FROM o JOIN s" + within + "ON o.k = s.k JOIN p" + within + "ON p.id = o.id", 8, []question{
		asks("o.id = 2", "matched"),
		asks("o.id = 4", "waiting", "p.id = 4"),
	}},
	{"multi-way", "SELECT /*+ MULTI_JOIN(o, s, p) */ o.id FROM o JOIN s" + within + "ON o.k = s.k JOIN p" + within +
		"ON p.id = o.id", 8, []question{
		asks("o.id = 2", "matched", "MultiJoin"),
		asks("o.id = 4", "waiting", "MultiJoin", "p.id = 4"),
		asks("p.id = 2", "matched"),
	}},
	{"unbounded", "SELECT o.id FROM o JOIN s ON o.k = s.k", 7, []question{
		asks("o.id = 1", "matched"),
		asks("o.id = 3", "waiting"),
	}},
	{"window", "SELECT o.id FROM " + tumbled("o") + " JOIN " + tumbled("s") +
		" ON o.k = s.k AND o.window_start = s.window_start AND o.window_end = s.window_end", 7, []question{
		asks("o.id = 4", "waiting", "its window to close, until the watermark reaches 2025-01-01 00:15:00"),
	}},
	{"backward ASOF", "SELECT o.id FROM o ASOF JOIN s ON o.k = s.k AND o.ts >= s.ts", 7, []question{
		asks("o.id = 3", "waiting", "AsofJoin", "passes 2025-01-01 00:09:50"),
	}},
	{"forward ASOF", "SELECT o.id FROM o ASOF JOIN s ON o.k = s.k AND o.ts <= s.ts" + within, 7, []question{
		asks("o.id = 3", "waiting", "AsofJoin", "reaches 2025-01-01 00:10:50"),
	}},
	{"deduplication", "SELECT COUNT(*) FROM (SELECT id FROM o " +
		"QUALIFY ROW_NUMBER() OVER (PARTITION BY k ORDER BY ts DESC) = 1) WHERE id > 1", 4, []question{
		asks("id = 4", "matched", "the row that its partition keeps"),
		asks("id = 1", "filtered"),
		asks("id = 2", "cannot tell", "Rank", "replaced"),
	}},
}

func TestJobsAnswerFromTheirStateRunningOrStopped(t *testing.T) {
	for _, job := range jobs {
		t.Run(job.name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			db := harness.Open(t, dir, shop(t))
			ask := func() {
				for _, q := range job.questions {
					expect(t, db, "EXPLAIN WHY ("+q.condition+") FOR JOB j", q.verdict, q.parts...)
				}
			}
			stop := startJob(t, db, job.query, job.rows)
			ask()
			stop()
			ask()
			harness.Must(t, db.Close())
			db = harness.Open(t, dir, "")
			ask()
		})
	}
}

func TestViewsAnswerFromTheirState(t *testing.T) {
	db := harness.Open(t, t.TempDir(), shop(t))
	for i, job := range jobs {
		db.Run(fmt.Sprintf("CREATE MATERIALIZED VIEW v%d (c) AS %s; SELECT * FROM v%[1]d", i, job.query))
		for _, q := range job.questions {
			isOfJob := func(part string) bool { return strings.Contains(part, "INSERT") }
			parts := slices.DeleteFunc(slices.Clone(q.parts), isOfJob)
			expect(t, db, fmt.Sprintf("EXPLAIN WHY (%s) FOR VIEW v%d", q.condition, i), q.verdict, parts...)
		}
	}
	db.Run("CREATE MATERIALIZED VIEW nearest AS SELECT o.id FROM o ASOF JOIN s ON o.k = s.k AND o.id <= s.id;" +
		"SELECT * FROM nearest")
	expect(t, db, "EXPLAIN WHY (o.id = 2) FOR VIEW nearest", "matched", "a partner in s")
	expect(t, db, "EXPLAIN WHY (o.id = 4) FOR VIEW nearest", "waiting", "o.id = 4, s.id = 2")
}

func TestAViewAnswersAfterARestart(t *testing.T) {
	dir := t.TempDir()
	db := harness.Open(t, dir, `CREATE STREAM o (id INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts);
		CREATE STREAM s (id BIGINT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts);
		CREATE MATERIALIZED VIEW v AS SELECT s.id FROM o JOIN s`+within+`ON o.id = s.id;
		INSERT INTO o VALUES (1, '2025-01-01 00:00:00')`)
	harness.Must(t, db.Close())
	db = harness.Open(t, dir, "")
	expect(t, db, "EXPLAIN WHY (o.id = 1) FOR VIEW v", "waiting", "s holds the watermark back, and has given no row")
	db.Run("INSERT INTO s VALUES (1, '2025-01-01 00:00:30')")
	expect(t, db, "EXPLAIN WHY (o.id = 1) FOR VIEW v", "matched")
	db.Select("SELECT * FROM v").Expect("+I[1]").ExpectEnd()
}

func TestARowThatMatchedSaysSoAfterItsPartnerIsFreed(t *testing.T) {
	dir := t.TempDir()
	db := harness.Open(t, dir, `CREATE STREAM o (id INT, v INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts);
		CREATE STREAM s (id INT, v INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts);
		CREATE MATERIALIZED VIEW v AS SELECT o.id FROM o JOIN s
			ON o.id = s.id AND o.v < s.v AND s.ts BETWEEN o.ts AND o.ts + INTERVAL '1' HOUR;
		INSERT INTO s VALUES (1, 1, '2025-01-01 00:00:10');
		INSERT INTO o VALUES (1, 0, '2025-01-01 00:00:00'), (2, 0, '2025-01-01 00:00:01'),
			(3, 5, '2025-01-01 00:00:02');
		INSERT INTO s VALUES (2, 1, '2025-01-01 00:00:20'), (3, 1, '2025-01-01 00:00:30'),
			(9, 1, '2025-01-01 00:05:00');
		INSERT INTO o VALUES (8, 0, '2025-01-01 00:05:00')`)
	for range 2 {
		expect(t, db, "EXPLAIN WHY (o.id = 1) FOR VIEW v", "matched", "has been freed")
		expect(t, db, "EXPLAIN WHY (o.id = 2) FOR VIEW v", "matched", "has been freed")
		expect(t, db, "EXPLAIN WHY (o.id = 3) FOR VIEW v", "waiting")
		harness.Must(t, db.Close())
		db = harness.Open(t, dir, "")
	}
}

func TestAFilterThatFollowsTheClockShowsItsValues(t *testing.T) {
	db := harness.Open(t, "", `CREATE TABLE sales (id INT, ts TIMESTAMP_LTZ(3));
		CREATE MATERIALIZED VIEW v AS SELECT id FROM sales WHERE ts > NOW() - INTERVAL '1' HOUR;
		INSERT INTO sales VALUES (1, TIMESTAMP '2001-01-01 00:00:00')`)
	expect(t, db, "EXPLAIN WHY (id = 1) FOR VIEW v", "filtered", "is not true for sales.ts = 2001-01-01")
}

func TestAJoinWithoutAKeySpeaksOfNone(t *testing.T) {
	db := harness.Open(t, "", declare(t, t.TempDir(), "o", "", [3]any{1, "a", 0}))
	expect(t, db, "EXPLAIN WHY (a.id = 1) SELECT 1 FROM o a JOIN o b ON a.id < b.id", "condition",
		"no row of b passes the condition", "a.id = 1, b.id = 1")
}

func TestARowDoesNotWaitForAnInputThatHasEnded(t *testing.T) {
	db := harness.Open(t, "", shop(t)+declare(t, t.TempDir(), "ended", "", [3]any{1, "a", 0})+
		"CREATE MATERIALIZED VIEW v AS SELECT o.id FROM o JOIN ended e ON o.k = e.k; SELECT * FROM v")
	expect(t, db, "EXPLAIN WHY (o.id = 2) FOR VIEW v", "no partner")
	expect(t, db, "EXPLAIN WHY (o.id = 2) SELECT 1 FROM o JOIN ended e ON o.k = e.k", "no partner")
}

func TestTheStatementThatAJobSuggestsAnswers(t *testing.T) {
	db := harness.Open(t, t.TempDir(), shop(t))
	defer startJob(t, db, jobs[0].query, jobs[0].rows)()
	freed := expect(t, db, "EXPLAIN WHY (o.id = 1) FOR JOB j", "cannot tell")
	suggested := freed.detail[strings.Index(freed.detail, "EXPLAIN WHY"):]
	expect(t, db, suggested, "matched", "o.csv, line 1")
	expect(t, db, strings.Replace(suggested, "= 1", "= 3", 1), "waiting", "reaches 2025-01-01 00:10:50")
}

func TestAFinishedJobCannotTell(t *testing.T) {
	db := harness.Open(t, t.TempDir(), declare(t, t.TempDir(), "o", "", [3]any{1, "a", 0})+
		"CREATE TABLE sink (id BIGINT) WITH ('connector' = 'blackhole'); SET 'pipeline.name' = 'j';"+
		"INSERT INTO sink SELECT id FROM o")
	expect(t, db, "EXPLAIN WHY (id = 1) FOR JOB j", "cannot tell", "finished", "EXPLAIN WHY (id = 1) INSERT")
}

// Spilled state is read from its blocks, and the job goes on as if no one had asked.
func TestAskingLeavesASpilledJobAsItIs(t *testing.T) {
	const rows = 40_000
	folder, padding := t.TempDir(), strings.Repeat("x", 1000)
	var orders [][3]any
	for id := range rows {
		orders = append(orders, [3]any{id, fmt.Sprint(padding, id), 0})
	}
	output := filepath.Join(folder, "out.csv")
	db := harness.Open(t, t.TempDir(), leastMemory+declare(t, folder, "o", followed, orders...)+
		declare(t, folder, "s", followed, [3]any{7, "", 0})+
		"CREATE TABLE sink (id BIGINT, length INT) WITH ('path' = '"+output+"');")
	stop := startJob(t, db, "SELECT o.id, CHAR_LENGTH(o.k || COALESCE(s.k, '')) FROM o JOIN s ON o.id = s.id", rows+1)
	db.Select("SELECT SUM(spilled_bytes) > 0 FROM system.operators").Expect("+I[true]")
	expect(t, db, "EXPLAIN WHY (o.id = 7) FOR JOB j", "matched")
	expect(t, db, "EXPLAIN WHY (o.id = 8) FOR JOB j", "waiting")
	appendTo(t, filepath.Join(folder, "s.csv"), "8,,2025-01-01 00:00:00")
	harness.Await(t, "the second match", func() bool {
		lines, err := tryAsking(t, db, "EXPLAIN WHY (o.id = 8) FOR JOB j")
		return err == nil && lines[0].verdict == "matched"
	})
	stop()
	written, err := os.ReadFile(output)
	harness.Must(t, err)
	if want := "7,1001\n8,1001\n"; !strings.HasSuffix(string(written), want) {
		t.Errorf("the job wrote %q, want %q", written, want)
	}
}

func TestSourcesNameTheirRows(t *testing.T) {
	folder := t.TempDir()
	feed := filepath.Join(folder, "feed.json")
	appendTo(t, feed, `{"op":"c","after":{"id":1,"k":"a"}}`, `{"op":"c","after":{"id":2,"k":"b"}}`,
		`{"op":"u","before":{"id":1,"k":"a"},"after":{"id":1,"k":"z"}}`, `{"op":"d","before":{"id":2,"k":"b"}}`)
	db := harness.Open(t, "", declare(t, folder, "o", ", 'scan.watermark.max-jump' = '1 h'",
		[3]any{1, "a", 0}, [3]any{2, "b", 80_000}, [3]any{3, "b", 1}, [3]any{4, "z", 2})+
		"CREATE TABLE feed (id BIGINT, k STRING, PRIMARY KEY (id) NOT ENFORCED) "+
		"WITH ('format' = 'debezium-json', 'path' = '"+feed+"');")
	for _, mode := range []string{"batch", "automatic"} {
		db.Run("SET 'execution.runtime-mode' = '" + mode + "'")
		const query = " SELECT o.id FROM o JOIN feed f ON o.k = f.k"
		expect(t, db, "EXPLAIN WHY (f.id > 0)"+query, "matched", "feed id = 1")
		expect(t, db, "EXPLAIN WHY (o.id = 1)"+query, "no partner", "o.csv, line 1")
		expect(t, db, "EXPLAIN WHY (o.id = 3)"+query, "no partner")
	}
	expect(t, db, "EXPLAIN WHY (id = 2) SELECT k FROM o", "filtered", "o.csv, line 2", "scan.watermark.max-jump")
}

func TestTooManyRowsAreRefused(t *testing.T) {
	db := harness.Open(t, "", leastMemory+"CREATE TABLE n AS SELECT * FROM GENERATE_SERIES(1, 200000) AS g (n)")
	db.ExpectError("EXPLAIN WHY (n > 0) SELECT n FROM n WHERE n > 5", "pick fewer rows")
}
