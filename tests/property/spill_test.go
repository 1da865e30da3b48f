package property

import (
	"bufio"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/settings"
	"github.com/streamsql/streamsql/internal/types"
)

// tinyMemory is far below what the command line accepts, so that small inputs spill.
func tinyMemory(s *settings.Settings) { s.MemoryLimit, s.Workers = 1<<20, 3 }

// declareLarge writes two streams, a and b, of several times tinyMemory each. Most keys occur once
// or twice, some are NULL, and one row in a thousand has the key 0.
func declareLarge(t *testing.T) string {
	const rows = 20_000
	var declarations strings.Builder
	for seed, name := range []string{"a", "b"} {
		path := filepath.Join(t.TempDir(), name+".csv")
		file, err := os.Create(path)
		if err != nil {
			t.Fatal(err)
		}
		random, out := rand.New(rand.NewPCG(uint64(seed), 0)), bufio.NewWriter(file)
		for id := range rows {
			key := fmt.Sprint(random.IntN(rows) * min(random.IntN(1000), 1))
			if random.IntN(50) == 0 {
				key = ""
			}
			at := time.UnixMilli(int64(10*id + random.IntN(900))).UTC().Format("2006-01-02 15:04:05.000")
			fmt.Fprintf(out, "%d,%s,%d,x%060d,%s\n", id, key, random.IntN(100), random.Uint64(), at)
		}
		if err := out.Flush(); err != nil || file.Close() != nil {
			t.Fatal(err)
		}
		fmt.Fprintf(&declarations, `CREATE STREAM %s (id BIGINT, k BIGINT, v INT, s STRING, ts TIMESTAMP(3),
			WATERMARK FOR ts AS ts - INTERVAL '1' SECOND) WITH ('path' = %s);`, name, types.QuoteText(path))
	}
	return declarations.String()
}

var largeJoins = map[string]string{
	"inner": "SELECT a.s, b.s FROM a JOIN b ON a.k = b.k",
	"full":  "SELECT a.s, b.s FROM a FULL JOIN b ON a.k = b.k AND a.v < b.v",
	"semi":  "SELECT s FROM a WHERE EXISTS (SELECT 1 FROM b WHERE a.k = b.k AND a.s < b.s)",
	"anti":  "SELECT s FROM a WHERE NOT EXISTS (SELECT 1 FROM b WHERE a.k = b.k AND a.s < b.s)",
	"timed": "SELECT a.s, b.s FROM a LEFT JOIN b WITHIN INTERVAL '100' SECOND ON a.k = b.k",
	"one key": "SELECT x.s, b.s FROM (SELECT * FROM a WHERE id < 3) x FULL JOIN b ON x.v / 100 = b.v / 100 AND x.s " +
		"< b.s",
}

var largeQueries = map[string]string{
	"one partition": `SELECT s, MIN(s) OVER w, SUM(v) OVER w, LEAD(s, 9000) OVER w FROM a
		WINDOW w AS (ORDER BY ts, id ROWS 15000 PRECEDING)`,
	"exploding pattern": `SELECT * FROM (SELECT * FROM a WHERE id < 150) MATCH_RECOGNIZE (ORDER BY ts, id
		MEASURES A.s AS a, B.s AS b, C.s AS c PATTERN (A B*? C*? D) DEFINE D AS id > 140 AND B.s < C.s AND s > B.s)`,
	"many patterns": `SELECT * FROM a MATCH_RECOGNIZE (PARTITION BY k ORDER BY ts, id MEASURES A.s AS a, B.s AS b
		PATTERN (A B) WITHIN INTERVAL '150' SECOND DEFINE B AS v > A.v)`,
	"many partitions": "SELECT id, LAG(s) OVER (PARTITION BY k ORDER BY s), COUNT(*) OVER (PARTITION BY k) FROM a",
	"grouped":         "SELECT k, COUNT(*), MAX(s), COUNT(DISTINCT v) FROM a GROUP BY k",
	"distinct": `SELECT MOD(v, 3), COUNT(DISTINCT s), SUM(DISTINCT k), COUNT(DISTINCT s) FILTER (WHERE v < 50)
		FROM (SELECT * FROM a UNION ALL SELECT * FROM b UNION ALL SELECT * FROM a) GROUP BY MOD(v, 3)`,
	"updating": "SELECT x.*, b.s FROM (SELECT k, MIN(s) AS s FROM a GROUP BY k) x LEFT JOIN b ON x.k = b.k",
	"top": `SELECT * FROM (SELECT *, ROW_NUMBER() OVER (PARTITION BY n ORDER BY s DESC) AS place
		FROM (SELECT k, MAX(s) AS s, COUNT(*) AS n FROM a GROUP BY k)) WHERE place <= 3`,
	"latest": "SELECT k, s FROM a QUALIFY ROW_NUMBER() OVER (PARTITION BY k ORDER BY s) = 1",
	"windowed": "SELECT window_end, k, MAX(s) FROM TUMBLE(TABLE a, DESCRIPTOR(ts), INTERVAL '2' MINUTE) GROUP BY " +
		"window_start, window_end, k",
	"gathered": `SELECT k, ARRAY_AGG(s ORDER BY v DESC)[1], ARRAY_SORT(ARRAY_AGG(DISTINCT NULLIF(v, 7))), COLLECT(v)
		FROM a WHERE k > 0 GROUP BY k`,
	"nested keys": `SELECT x.m, b.s, e FROM (SELECT ARRAY[k] AS k, MAP[s, ARRAY[ROW(v, s)]] AS m FROM a) x
		JOIN b ON x.k = ARRAY[b.id], UNNEST(MAP_KEYS(x.m)) u (e)`,
	"sorted arrays": "SELECT SPLIT(s, '7') AS parts, id FROM a ORDER BY parts DESC, id",
	"multi-way": `SELECT /*+ MULTI_JOIN(a, b, c) */ a.s, b.s, c.s FROM a
		JOIN b ON a.k = b.k JOIN a c ON b.id = c.k`,
	"multi-way, one key": `SELECT /*+ MULTI_JOIN(x, b, c) */ x.s, b.s, c.s FROM (SELECT * FROM a WHERE id = 19999) x
		JOIN b ON x.v / 100 = b.v / 100 LEFT JOIN a c ON b.k = c.id`,
	"multi-way, timed": `SELECT /*+ MULTI_JOIN(a, b, c) */ a.s, b.s, c.s FROM a
		LEFT JOIN b WITHIN INTERVAL '50' SECOND ON a.k = b.k LEFT JOIN a c WITHIN INTERVAL '30' SECOND ON b.id = c.k`,
	"multi-way, updating": `SELECT /*+ MULTI_JOIN(x, b, y) */ x.s, b.s, y.s
		FROM (SELECT k, MIN(s) AS s, MAX(id) AS id FROM a GROUP BY k) x LEFT JOIN b ON x.k = b.k
		LEFT JOIN (SELECT MAX(s) AS s, MAX(id) AS id FROM b GROUP BY k) y ON x.id = y.id`,
	"early fire": `SELECT /*+ EARLY_FIRE('delay' = '20 s') */ a.s, b.s FROM a
		FULL JOIN b WITHIN INTERVAL '100' SECOND ON a.k = b.k`,
	"asof":          "SELECT a.s, b.s FROM a ASOF LEFT JOIN b ON a.k = b.k AND a.ts >= b.ts",
	"asof, forward": "SELECT a.s, b.s FROM a ASOF LEFT JOIN b WITHIN INTERVAL '99' SECOND ON a.k = b.k AND a.ts < b.ts",
	"asof by text":  "SELECT a.s, b.s FROM a ASOF JOIN b ON a.v = b.v AND a.s < b.s",
	"sorted":        "SELECT s, id FROM a ORDER BY v DESC, s",
}

// A changelog is the same whether or not state spills, and leaves what batch mode gives.
func TestSpillingCannotBeSeen(t *testing.T) {
	t.Parallel()
	declarations := declareLarge(t)
	for _, queries := range []map[string]string{largeJoins, largeQueries} {
		for name, query := range queries {
			t.Run(name, func(t *testing.T) {
				roomy, cramped := newSession(t, oneWorker), newSession(t, tinyMemory)
				changes := roomy.run(declarations + query)
				cramped.expectSame(changes, cramped.run(declarations+query))
				bounded := cramped.run("SET 'execution.runtime-mode' = 'batch';" + query)
				cramped.expect("the bounded result", roomy.apply(table{}, changes), cramped.apply(table{}, bounded))
			})
		}
	}
}

// The order of a bounded join's rows changes when it spills. That must not reach a changelog, even
// where the order decides which rows there are. Nor may it show that a store of arrivals has spilled.
func TestOrderDoesNotDependOnSpilling(t *testing.T) {
	t.Parallel()
	declarations := declareLarge(t) + `CREATE TABLE x AS SELECT id, k, v, s FROM a;
		CREATE VIEW pairs AS SELECT x.k, y.v, x.s || y.s AS s FROM x JOIN x y ON x.id = y.k;`
	for name, table := range map[string]string{
		"join":       "SELECT k, s FROM pairs",
		"limit":      "SELECT k, s FROM pairs LIMIT 500",
		"ties":       "SELECT k, s FROM pairs ORDER BY v LIMIT 500",
		"row number": "SELECT k, s FROM pairs QUALIFY ROW_NUMBER() OVER (PARTITION BY v ORDER BY v) < 5",
		"last value": "SELECT v AS k, LAST_VALUE(s) AS s FROM pairs GROUP BY v",
		"arrivals": "SELECT n AS k, FIRST_VALUE(s) AS s FROM (SELECT MAX(s) AS s, COUNT(*) AS n FROM a GROUP BY " +
			"k) GROUP BY n",
	} {
		t.Run(name, func(t *testing.T) {
			script := declarations + "SELECT id, s FROM b WHERE id = 0 UNION ALL (" + table + ")"
			cramped := newSession(t, tinyMemory)
			cramped.expectSame(newSession(t, oneWorker).run(script), cramped.run(script))
		})
	}
}

func TestSpilledBoundedJoinsAgree(t *testing.T) {
	t.Parallel()
	declarations := declareLarge(t) + "SET 'execution.runtime-mode' = 'batch';"
	for name, query := range largeJoins {
		roomy := newSession(t, oneWorker)
		want := roomy.apply(table{}, roomy.run(declarations+query))
		for _, algorithm := range plan.BoundedAlgorithms {
			if quadratic := strings.Contains(string(algorithm), "NestedLoop"); quadratic && name != "one key" {
				continue
			}
			t.Run(name+"/"+string(algorithm), func(t *testing.T) {
				cramped := newSession(t, tinyMemory)
				got := cramped.run(fmt.Sprintf("%s SET 'join.algorithm' = '%s'; %s", declarations, algorithm, query))
				cramped.expect("the result", want, cramped.apply(table{}, got))
			})
		}
	}
}
