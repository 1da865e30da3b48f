package property

import (
	"fmt"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/engine"
	"github.com/streamsql/streamsql/internal/settings"
)

// keyedQueries take each keyed operator through rounds that are long enough to be shared among workers.
var keyedQueries = map[string]string{
	"few groups": `SELECT MOD(v, 3), COUNT(*) FILTER (WHERE k > 99), SUM(k), AVG(v), MIN(k), MAX(s), SUM(v / 7e0),
		COUNT(DISTINCT k), COUNT(DISTINCT k) FILTER (WHERE v < 9) FROM a GROUP BY 1`,
	"gathered":  "SELECT ARRAY[MOD(k, 999)], ARRAY_AGG(DISTINCT NULLIF(v / 9, 1)), COLLECT(v / 9) FROM a GROUP BY 1",
	"no groups": "SELECT COUNT(DISTINCT k), MAX(v) FROM a",
	"retracted groups": `SELECT n, COUNT(DISTINCT m), MIN(m), SUM(-m)
		FROM (SELECT MOD(k, 999), COUNT(*) AS n, MAX(v) AS m FROM a GROUP BY 1) GROUP BY n`,
	"one position": `SELECT a.v, COUNT(*), LAST_VALUE(a.id) FROM a, (SELECT * FROM b WHERE id > 19997) last
		GROUP BY a.v`,
	"top": `SELECT * FROM (SELECT id, v, ROW_NUMBER() OVER (PARTITION BY v ORDER BY s) AS n FROM a)
		WHERE n <= 3`,
	"interval join": "SELECT a.id, b.id FROM a JOIN b WITHIN INTERVAL '100' SECOND ON a.k = b.k",
	"outer join":    "SELECT a.id, b.id FROM a FULL JOIN b WITHIN INTERVAL '20' SECOND ON a.k = b.k AND a.v < b.v",
	"hot key":       "SELECT a.id, b.id FROM a JOIN b WITHIN INTERVAL '20' MILLISECOND ON a.v / 100 = b.v / 100",
	"updating join": `SELECT x.*, b.id FROM (SELECT MOD(k, 5000) AS k, MAX(v) FROM a GROUP BY k) x
		FULL JOIN b ON x.k = b.k`,
	"temporal join": `SELECT a.id, x.id FROM a LEFT JOIN
		(SELECT id, v, ts FROM b QUALIFY ROW_NUMBER() OVER (PARTITION BY v ORDER BY ts DESC) = 1)
		FOR SYSTEM_TIME AS OF a.ts x ON a.v = x.v`,
	"asof join": "SELECT a.id, b.id FROM a ASOF LEFT JOIN b WITHIN INTERVAL '1' SECOND ON a.v = b.v AND a.ts > b.ts",
	"next row":  "SELECT a.id, b.id FROM a ASOF LEFT JOIN b ON a.k = b.k AND a.ts <= b.ts",
	"asof that retracts": `SELECT a.id, x.k FROM a ASOF JOIN (SELECT v, k, COUNT(*) n FROM b GROUP BY v, k) x
		ON a.v = x.v AND a.k >= x.k + x.n`,
	"changing windows": `SELECT window_end, v, COUNT(*), SUM(id) FROM TUMBLE(
		(SELECT * FROM a QUALIFY ROW_NUMBER() OVER (PARTITION BY k ORDER BY ts DESC) = 1), DESCRIPTOR(ts),
		INTERVAL '30' SECOND) GROUP BY window_start, window_end, v`,
	"first": "SELECT id, k FROM a QUALIFY ROW_NUMBER() OVER (PARTITION BY k ORDER BY ts) = 1",
	"hop": `SELECT window_end, v, COUNT(DISTINCT k), MAX(s)
		FROM HOP(TABLE a, DESCRIPTOR(ts), INTERVAL '1' SECOND, INTERVAL '3' SECOND)
		GROUP BY window_start, window_end, v`,
	"folded hop": `SELECT window_end, MOD(v, 5), COUNT(k), AVG(k), MIN(s), SUM(v) FILTER (WHERE k > 999)
		FROM HOP(TABLE a, DESCRIPTOR(ts), INTERVAL '2' SECOND, INTERVAL '6' SECOND) GROUP BY window_start, 1, 2`,
	"folded windows": `SELECT window_end, MAX(v), COUNT(*)
		FROM CUMULATE(TABLE a, DESCRIPTOR(ts), INTERVAL '2' SECOND, INTERVAL '6' SECOND) GROUP BY window_start, 1`,
	"sessions": `SELECT v, window_start, window_end, COUNT(*), FIRST_VALUE(id)
		FROM SESSION(TABLE a PARTITION BY v, DESCRIPTOR(ts), INTERVAL '1' SECOND) GROUP BY v, window_start, window_end`,
	"over rows": `SELECT id, SUM(k) OVER w, MIN(s) OVER w, LEAD(s, 2) OVER w FROM a
		WINDOW w AS (PARTITION BY MOD(v, 7) ORDER BY ts ROWS 500 PRECEDING)`,
	"over range": `SELECT id, COUNT(DISTINCT k) OVER w, RANK() OVER w FROM a
		WINDOW w AS (PARTITION BY v ORDER BY ts RANGE INTERVAL '9' SECOND PRECEDING)`,
	"over windows": `SELECT v, SUM(COUNT(*)) OVER (PARTITION BY v ORDER BY window_time ROWS 2 PRECEDING)
		FROM TUMBLE(TABLE a, DESCRIPTOR(ts), INTERVAL '1' SECOND) GROUP BY window_time, v`,
	"pattern": `SELECT * FROM a MATCH_RECOGNIZE (PARTITION BY v ORDER BY ts MEASURES A.id AS a, MATCH_ROWTIME() AS at
		PATTERN (A B*? C) WITHIN INTERVAL '9' SECOND DEFINE C AS MOD(id, 7) = MOD(A.id, 7))`,
	"pattern with ties": `SELECT * FROM a MATCH_RECOGNIZE (PARTITION BY v ORDER BY ts, s MEASURES SUM(B.k) AS total
		AFTER MATCH SKIP PAST LAST ROW PATTERN (A B*? C) DEFINE C AS MOD(id, 40) = MOD(A.id, 40))`,
	"over arrival": "SELECT id, MAX(s) OVER (PARTITION BY k ROWS UNBOUNDED PRECEDING) FROM a",
	"over updating": `SELECT k, SUM(n) OVER (PARTITION BY MOD(k, 9) ORDER BY n, k ROWS 2 PRECEDING)
		FROM (SELECT MOD(k, 5000) AS k, MAX(v) AS n FROM a GROUP BY 1)`,
	"window top": `SELECT id, v FROM TUMBLE(TABLE a, DESCRIPTOR(ts), INTERVAL '5' SECOND)
		QUALIFY ROW_NUMBER() OVER (PARTITION BY window_start, window_end, v ORDER BY s) <= 2`,
}

// Shards leave out the same late rows as one operator does, and fail at the first of them.
func TestWorkersAgreeOnLateRows(t *testing.T) {
	t.Parallel()
	declarations := strings.ReplaceAll(declareLarge(t), "INTERVAL '1' SECOND", "INTERVAL '0.7' SECOND")
	for _, name := range []string{"folded hop", "sessions", "window top"} {
		t.Run(name, func(t *testing.T) {
			script := declarations + keyedQueries[name]
			one := newSession(t, oneWorker)
			many := newSession(t, func(s *settings.Settings) { s.Workers = 5 })
			many.expectSame(one.run(script), many.run(script))
			var failures [2]string
			for i, s := range []*session{one, many} {
				failing := engine.Script{Text: "SET 'late-rows' = 'fail';" + keyedQueries[name], Output: &collector{}}
				if _, err := s.engine.Exec(t.Context(), failing); err != nil {
					failures[i] = err.Error()
				}
			}
			if failures[0] != failures[1] || failures[0] == "" && name == "folded hop" {
				t.Errorf("one worker fails with %q, and many with %q", failures[0], failures[1])
			}
		})
	}
}

// A changelog is the same on one worker, on several, and on several whose rounds are cut short by memory.
func TestWorkersCannotBeSeen(t *testing.T) {
	t.Parallel()
	declarations := declareLarge(t)
	for name, query := range keyedQueries {
		t.Run(name, func(t *testing.T) {
			want := newSession(t, oneWorker).run(declarations + query)
			if len(want) == 0 {
				t.Fatal("the query gives nothing")
			}
			for workers, memory := range map[int]int64{2: 4 << 20, 7: 1 << 30} {
				s := newSession(t, func(s *settings.Settings) { s.Workers, s.MemoryLimit = workers, memory })
				s.expectSame(want, s.run(declarations+query))
			}
		})
	}
}

// Stored state knows nothing of shards: views go on rightly when their folder is opened with other workers.
func TestWorkersMayChangeOnResume(t *testing.T) {
	t.Parallel()
	views := []string{"few groups", "retracted groups", "top", "first", "hop", "sessions", "window top"}
	const declaration = `CREATE STREAM a (id BIGINT, k BIGINT, v INT, s STRING, ts TIMESTAMP(3),
		WATERMARK FOR ts AS ts - INTERVAL '1' SECOND);`
	scripts := []string{declaration}
	for i, name := range views {
		scripts[0] += fmt.Sprintf("CREATE MATERIALIZED VIEW v%d AS %s;", i, keyedQueries[name])
	}
	for part := range 4 {
		scripts = append(scripts, fmt.Sprintf(`INSERT INTO a SELECT i, MOD(i * 7919, 701), CAST(MOD(i * i, 97) AS INT),
			CAST(MOD(i * 31, 1009) AS STRING), TIMESTAMP '2024-01-01 00:00:00' + CAST(i AS INT) * INTERVAL '0.01' SECOND
			FROM GENERATE_SERIES(%d, %d) AS numbers(i)`, 730*part, 730*part+729))
	}
	steady, dir := newSession(t, oneWorker), t.TempDir()
	for turn, script := range scripts {
		steady.run(script)
		chosen := settings.Default()
		chosen.Workers = [...]int{1, 4, 3, 1, 5}[turn]
		db, err := engine.Open(engine.Options{Dir: dir, Settings: chosen})
		if err != nil {
			t.Fatal(err)
		}
		resumed := &session{t: t, engine: db.NewSession()}
		resumed.run(script)
		for i, name := range views {
			read := fmt.Sprint("SELECT * FROM v", i)
			resumed.expect(name, steady.apply(table{}, steady.run(read)), resumed.apply(table{}, resumed.run(read)))
		}
		if err := db.Close(); err != nil {
			t.Fatal(err)
		}
	}
}
