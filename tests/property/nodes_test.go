package property

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/flink/export"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/settings"
)

// nodeExample is a query of two columns whose plan has some kind of node. In the query, $t stands for
// a filtered read of the stream t, which the tests can make depend on an outer query.
type nodeExample struct {
	query string
	// set is a setting without which the plan would not have the node.
	set string
}

const tumbling = "TABLE(TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '2' SECOND))"

var nodeExamples = map[string]nodeExample{
	"Scan":    {query: "SELECT id, k FROM $t"},
	"Values":  {query: "SELECT id, x FROM $t JOIN (VALUES (1), (2)) v (x) ON k = x"},
	"Filter":  {query: "SELECT id, k FROM $t WHERE id > 1"},
	"Project": {query: "SELECT id + 1, k FROM $t"},
	"Union":   {query: "SELECT id, k FROM $t UNION ALL SELECT k, id FROM $t"},
	"Join":    {query: "SELECT t.id, u.id FROM $t LEFT JOIN t u ON t.id = u.k"},
	"MultiJoin": {query: "SELECT /*+ MULTI_JOIN(u, v) */ t.id, v.id FROM $t " +
		"JOIN t u ON t.id = u.k LEFT JOIN t v ON u.id = v.k"},
	"AsofJoin":  {query: "SELECT t.id, u.id FROM $t ASOF LEFT JOIN t u ON t.k = u.k AND t.ts > u.ts"},
	"Sort":      {query: "SELECT id, k FROM $t ORDER BY id DESC LIMIT 3", set: batchMode},
	"Limit":     {query: "SELECT id, k FROM $t ORDER BY id LIMIT 2 OFFSET 1", set: batchMode},
	"Aggregate": {query: "SELECT k, SUM(id) FROM $t GROUP BY k"},
	"Rank":      {query: "SELECT id, ROW_NUMBER() OVER (PARTITION BY k ORDER BY id DESC) n FROM $t QUALIFY n <= 2"},
	"Window": {query: "WITH w AS (SELECT * FROM $t) " +
		"SELECT id, window_end FROM TABLE(SESSION(TABLE w, DESCRIPTOR(ts), INTERVAL '1' SECOND))"},
	"WindowAggregate": {query: "WITH w AS (SELECT * FROM $t) SELECT window_end, COUNT(*) " +
		"FROM TABLE(TUMBLE(TABLE w, DESCRIPTOR(ts), INTERVAL '2' SECOND)) GROUP BY window_start, window_end"},
	"AwaitWindow": {query: "SELECT a.id, b.id FROM " + tumbling + " a JOIN " + tumbling + " b " +
		"ON a.window_start = b.window_start AND a.window_end = b.window_end"},
	"TableFunction": {query: "SELECT id, x FROM $t LEFT JOIN UNNEST(ARRAY[k, id + 1]) u (x) ON x > 2"},
	"Over":          {query: "SELECT id, SUM(id) OVER (PARTITION BY k ORDER BY ts ROWS 1 PRECEDING) FROM $t"},
	"Match": {query: "SELECT a, n FROM (SELECT * FROM $t) MATCH_RECOGNIZE (PARTITION BY k ORDER BY ts, id " +
		"MEASURES A.id AS a, SUM(B.id + 1) AS n PATTERN (A B) DEFINE B AS id > A.id)"},
	"ReadClock": {query: "SELECT MAX(id), k FROM (SELECT *, PROCTIME() pt FROM $t) " +
		"GROUP BY k, SESSION(pt, INTERVAL '1' HOUR)"},
	"ReadWatermark": {query: "SELECT id, IF(CURRENT_WATERMARK(ts) > ts + INTERVAL '9' DAY, 0, k) FROM $t"},
	"ToStream":      {query: "SELECT id, k FROM $t UNION ALL VALUES (7, 1)"},
	"DropLate":      {query: "SELECT t.id, u.id FROM $t JOIN t u ON u.ts BETWEEN t.ts AND t.ts + INTERVAL '1' SECOND"},
	"Normalize":     {query: "SELECT c.id, c.k FROM $t JOIN c ON t.id = c.id"},
	"Materialize":   {query: "SELECT c.id, c.k FROM $t JOIN c ON t.id = c.id", set: batchMode},
	"Upsert":        {query: "SELECT k, COUNT(*) FROM $t GROUP BY k"},
	"MiniBatch":     {query: "SELECT k, COUNT(*) FROM $t GROUP BY k", set: "'table.exec.mini-batch.enabled' = 'true'"},
	"With":          {query: usedTwice, set: batchMode},
	"Reuse":         {query: usedTwice, set: batchMode},
	"Recursive":     {query: recursive, set: batchMode},
	"Previous":      {query: recursive, set: batchMode},
}

const usedTwice = "WITH g AS (SELECT k, SUM(id) s FROM $t GROUP BY k) SELECT a.k, b.s FROM g a JOIN g b ON a.k <= b.k"

const recursive = "WITH RECURSIVE r (id, k) AS (SELECT id, k FROM $t " +
	"UNION SELECT r.id, u.k FROM r JOIN t u ON u.id = r.k) SELECT id, k FROM r"

const batchMode = "'execution.runtime-mode' = 'batch'"

func (e nodeExample) where(condition string) string {
	return strings.ReplaceAll(e.query, "$t", "(SELECT * FROM t WHERE "+condition+") t")
}

// TestEveryKindOfNodeGoesThroughEveryPass wraps each example in queries that make a pass rewrite it,
// and works out what those must give from the example's own result.
func TestEveryKindOfNodeGoesThroughEveryPass(t *testing.T) {
	t.Parallel()
	for _, node := range plan.Kinds() {
		kind := plan.KindOf(node)
		t.Run(kind, func(t *testing.T) {
			if kind == "ClockFilter" {
				t.Skip("only views and cursors have it, so it has tests of its own")
			}
			example, ok := nodeExamples[kind]
			if !ok {
				t.Fatalf("add a query that has a %s to nodeExamples", kind)
			}
			tables, query := nodeTables(t), example.where("TRUE")
			checkExplained(t, kind, tables, example)
			err := export.New(t.Context(), settings.Default()).Add(tables + query)
			if err != nil && strings.Contains(err.Error(), "internal error") {
				t.Errorf("the Flink export must write it, or refuse it with the reason: %v", err)
			}

			s := newSession(t, func(*settings.Settings) {})
			s.run(tables + "SET " + batchMode)
			whole := s.run(query)
			if len(whole) == 0 {
				t.Fatal("the example gives no rows")
			}
			s.checkPruningAndFilters(query, whole)
			s.checkSubqueries(example, whole)
			s.run("SET 'execution.runtime-mode' = 'streaming'")
			if example.set != "" {
				s.run("SET " + example.set)
			}
			s.checkPruningAndFilters(query, whole)
		})
	}
}

func nodeTables(t *testing.T) string {
	write := func(name, content string) string {
		path := filepath.Join(t.TempDir(), name)
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	var rows strings.Builder
	for id := 1; id <= 6; id++ {
		fmt.Fprintf(&rows, "%d,%d,2024-01-01 00:00:0%d\n", id, id%3, id)
	}
	const changes = `{"op":"c","after":{"id":1,"k":1}}
{"op":"c","after":{"id":2,"k":2}}
{"op":"u","before":{"id":1,"k":1},"after":{"id":1,"k":5}}
`
	return fmt.Sprintf(`
		CREATE TABLE t (id INT, k INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts) WITH ('path' = '%s');
		CREATE TABLE c (id INT PRIMARY KEY NOT ENFORCED, k INT) WITH ('path' = '%s', 'format' = 'debezium-json');
		`, write("t.csv", rows.String()), write("c.json", changes))
}

func checkExplained(t *testing.T, kind, tables string, example nodeExample) {
	s := newSession(t, func(chosen *settings.Settings) {
		if kind == "Upsert" {
			chosen.Emit = settings.EmitUpsert
		}
	})
	s.run(tables)
	if example.set != "" {
		s.run("SET " + example.set)
	}
	explained := fmt.Sprint(s.run("EXPLAIN " + example.where("TRUE")))
	if !regexp.MustCompile(kind + `\b`).MatchString(explained) {
		s.fail("EXPLAIN shows no %s:\n%s", kind, explained)
	}
}

func (s *session) result(query string) table { return s.apply(table{}, s.run(query)) }

// checkPruningAndFilters reads each column alone, and filters by each.
func (s *session) checkPruningAndFilters(query string, whole []change) {
	from := " FROM (" + query + ") q (a, b)"
	s.expect("the whole result", s.apply(table{}, whole), s.result("SELECT *"+from))
	for place, name := range []string{"a", "b"} {
		value := func(c change) string { return strings.Split(c.Row, ",")[place] }
		alone, filtered := table{}, table{}
		for _, c := range whole {
			alone[value(c)]++
			if value(c) == value(whole[0]) {
				filtered[c.Row]++
			}
		}
		s.expect("one column", alone, s.result("SELECT "+name+from))
		condition := fmt.Sprintf(" WHERE COALESCE(CAST(%s AS STRING), '') = '%s'", name, value(whole[0]))
		s.expect("a filter above it", filtered, s.result("SELECT *"+from+condition))
	}
}

// checkSubqueries puts the example on both sides of a correlation. The UNION ALL keeps the planner from
// moving the condition out, so it copies the outer query and separates each node of the inner one.
func (s *session) checkSubqueries(example nodeExample, whole []change) {
	outer := "SELECT * FROM (" + example.where("TRUE") + ") q (a, b) " +
		"WHERE EXISTS (SELECT 1 WHERE q.a IS NULL UNION ALL SELECT 1 WHERE q.a IS NOT NULL)"
	s.expect("as an outer query", s.apply(table{}, whole), s.result(outer))

	want := table{"1,,": 1, "2,,": 1}
	for _, bound := range []string{"1", "2"} {
		for _, c := range s.run(example.where("k <= " + bound)) {
			want[bound+","+c.Row]++
		}
	}
	inner := "SELECT * FROM (" + example.where("k <= o.bound") + ") q (a, b) UNION ALL SELECT NULL, NULL"
	s.expect("as a subquery", want, s.result("SELECT * FROM (VALUES (1), (2)) o (bound), LATERAL ("+inner+") i"))
}
