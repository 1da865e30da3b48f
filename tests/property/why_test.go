package property

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/tests/internal/oracle"
)

var whyLine = regexp.MustCompile(`^t0,.*, line (\d+),\w+,([a-z ]+),`)

// verdicts returns that of each row of the file t0, in order.
func (s *session) verdicts(query string, rows int) []string {
	s.t.Helper()
	verdicts, lines := make([]string, rows), s.run("EXPLAIN WHY (t0.id IS NOT NULL) "+query)
	for _, line := range lines {
		match := whyLine.FindStringSubmatch(line.Row)
		if match == nil {
			s.fail("a malformed line: %s", line.Row)
		}
		number, _ := strconv.Atoi(match[1]) // the pattern has checked it
		verdicts[number-1] = match[2]
	}
	if len(lines) != rows || slices.Contains(verdicts, "") {
		s.fail("%d lines for %d rows: %v", len(lines), rows, lines)
	}
	return verdicts
}

// whySession has three streams and a table in files. The ids of each are its line numbers, from 0.
func whySession(t *testing.T, g *oracle.Generator, rows int, late bool) *session {
	s, folder := newSession(t, varied(g)), t.TempDir()
	for _, stored := range g.Tables {
		for range 1 + g.IntN(rows) {
			stored.Insert(g.Rand)
		}
		if late {
			stored.Delay(g.Rand)
			for i, row := range stored.Rows {
				row[0] = oracle.Value(i)
			}
		}
		s.run(declareFile(t, folder, stored))
	}
	return s
}

var (
	// Without these, each row of a result is made of one row of each input, and is gone if that is.
	notRowForRow = regexp.MustCompile(`GROUP BY|DISTINCT|\b(COUNT|SUM|MIN|MAX|AVG)\(|OVER|LIMIT|EXISTS|IN \(SELECT|` +
		`\(SELECT[^()]*\) [<>=]|[<>=] \(SELECT|LEFT|RIGHT|FULL|SEMI|ANTI|ASOF|EXCEPT|INTERSECT|UNION [^A]|` +
		`SESSION|ANY|ALL \(|MATCH_`)
	// Without these, a row cannot change a result that it is not in.
	displaces = regexp.MustCompile(`MATCH_|OVER|LIMIT|EXISTS|\bNOT IN|` +
		`\(SELECT[^()]*\) [<>=]|[<>=] \(SELECT|IN \(SELECT|` +
		`LEFT|RIGHT|FULL|ANTI|ASOF|EXCEPT|INTERSECT|SESSION|ANY|ALL \(|GROUP BY|\b(COUNT|SUM|MIN|MAX|AVG)\(`)
)

// Any query gives one line for each row. Where the oracle can tell which rows contribute to the result, by taking
// each out in turn, those are the rows whose verdict is "matched".
func TestWhyMatchesTheRowsThatContribute(t *testing.T) {
	eachSeed(t, 40, func(t *testing.T, seed uint64) {
		g := oracle.New(seed, oracle.Stream, oracle.Stream, oracle.Plain)
		g.Timed = true
		inputs := 1 + g.IntN(4)
		s, followed := whySession(t, g, 36/inputs, false), g.Tables[0]
		for i := range queriesPerSeed {
			query := g.Query(inputs)
			if i%3 == 0 {
				query = innerChain(g)
			}
			if !strings.Contains(query.SQL, "t0") {
				continue
			}
			all, whole, changes := followed.Rows, answer(query), make([]bool, len(followed.Rows))
			for row := range all {
				followed.Rows = slices.Delete(slices.Clone(all), row, row+1)
				changes[row] = fmt.Sprint(answer(query)) != fmt.Sprint(whole)
			}
			followed.Rows = all
			for _, mode := range []string{"automatic", "batch"} {
				s.run("SET 'execution.runtime-mode' = '" + mode + "'")
				for row, verdict := range s.verdicts(query.SQL, len(all)) {
					matched := verdict == "matched"
					if changes[row] && !matched && !displaces.MatchString(query.SQL) ||
						!changes[row] && matched && !notRowForRow.MatchString(query.SQL) {
						s.fail("line %d is %q, but whether it changes the result is %t", row+1, verdict, changes[row])
					}
				}
			}
		}
	})
}

func innerChain(g *oracle.Generator) oracle.Query {
	inputs := []oracle.Query{g.Scan(g.Tables[0]), g.Scan(g.Tables[g.IntN(2)]), g.Scan(g.Tables[1+g.IntN(2)])}
	g.Shuffle(len(inputs), func(i, k int) { inputs[i], inputs[k] = inputs[k], inputs[i] })
	return g.Chain(inputs, false).InOrder(g.Perm(len(inputs)), func(i int) []oracle.Row { return inputs[i].Answer() })
}

func tumbled(table string) string {
	return "TABLE(TUMBLE(TABLE " + table + ", DESCRIPTOR(ts), INTERVAL '5' SECOND)) AS " + table
}

const within = " WITHIN INTERVAL '4' SECOND "

// queriesOfIDs list, between spaces, the ids of the rows of t0 that are in their result with a partner in every join.
var queriesOfIDs = []string{
	"SELECT t0.id FROM t0 JOIN t1" + within + "ON t0.k = t1.k AND t0.v < t1.v WHERE t1.s IS NOT NULL",
	"SELECT t0.id FROM t1 JOIN t0" + within + "ON t0.k = t1.k JOIN t2" + within + "ON t2.s = t1.s",
	"SELECT /*+ MULTI_JOIN(t0, t1, t2) */ t0.id FROM t1 JOIN t0" + within + "ON t0.k = t1.k JOIN t2" + within +
		"ON t2.s = t1.s",
	"SELECT /*+ MULTI_JOIN(t0, t1, t2) */ CASE WHEN t1.id + t2.id >= 0 THEN t0.id END FROM t0 LEFT JOIN t1" + within +
		"ON t0.k = t1.k LEFT JOIN t2" + within + "ON t2.s = t0.s",
	"SELECT CASE WHEN t1.id >= 0 THEN t0.id END FROM t0 FULL JOIN t1" + within + "ON t0.k = t1.k",
	"SELECT CASE WHEN t1.id >= 0 THEN t0.id END FROM t0 LEFT JOIN t1 ON t0.v = t1.v AND t0.s = t1.s",
	"SELECT t0.id FROM t0 JOIN t3 ON t0.v = t3.v AND t3.k > 0",
	"SELECT t0.id FROM t0 WHERE EXISTS (SELECT 1 FROM t1 WHERE t1.v = t0.v AND t1.k = t0.k)",
	"SELECT t0.id FROM t0 WHERE v NOT IN (SELECT v FROM t1 WHERE k = 1 AND v > 1)",
	"SELECT t0.id FROM t0 ASOF JOIN t1 ON t0.k = t1.k AND t0.ts >= t1.ts" + within,
	"SELECT t0.id FROM t1 ASOF JOIN t0 ON t0.k = t1.k AND t0.ts > t1.ts",
	"SELECT CASE WHEN t1.id >= 0 THEN t0.id END FROM t0 ASOF LEFT JOIN t1 ON t0.k = t1.k AND t0.ts < t1.ts",
	"SELECT t0.id FROM t0 JOIN latest FOR SYSTEM_TIME AS OF t0.ts ON t0.k = latest.k AND t0.v <> latest.v",
	"SELECT t0.id FROM " + tumbled("t0") + " JOIN " + tumbled("t1") +
		" ON t0.k = t1.k AND t0.window_start = t1.window_start AND t0.window_end = t1.window_end",
	"SELECT id FROM t0 QUALIFY ROW_NUMBER() OVER (PARTITION BY k ORDER BY ts) = 1",
	"SELECT id FROM t0 QUALIFY ROW_NUMBER() OVER (PARTITION BY k ORDER BY ts DESC) = 1",
	"SELECT id FROM " + tumbled("t0") +
		" QUALIFY ROW_NUMBER() OVER (PARTITION BY window_start, window_end ORDER BY v, id) <= 2",
	"SELECT LISTAGG(CAST(id AS STRING), ' ') FROM t0 GROUP BY k, s HAVING MAX(v) > 3",
	"SELECT LISTAGG(CAST(id AS STRING), ' ') FROM " + tumbled("t0") + " GROUP BY k, window_start, window_end",
	"SELECT LISTAGG(CAST(id AS STRING), ' ') FROM " + tumbled("t0") +
		" GROUP BY window_start, window_end HAVING SUM(v) > 6",
	"SELECT ids FROM (SELECT v, LISTAGG(CAST(id AS STRING), ' ') AS ids FROM t0 GROUP BY v) g" +
		" JOIN t1 ON g.v = t1.v + 2",
	"SELECT id FROM t0 WHERE v > 2 UNION ALL SELECT id FROM t0 WHERE k = 1",
	"SELECT id FROM t0 WHERE v > 0 ORDER BY v, id LIMIT 4 OFFSET 1",
	"SELECT id FROM t0 WHERE v > 0 LIMIT 3",
}

// With late rows too, the rows whose verdict is "matched" are those that the query itself lists.
func TestWhyAgreesWithTheResult(t *testing.T) {
	eachSeed(t, 10, func(t *testing.T, seed uint64) {
		g := oracle.New(seed, oracle.Stream, oracle.Stream, oracle.Stream, oracle.Plain)
		s := whySession(t, g, 30, true)
		s.run("CREATE VIEW latest AS SELECT * FROM t1 QUALIFY ROW_NUMBER() OVER (PARTITION BY k ORDER BY ts DESC) = 1")
		for _, mode := range []string{"automatic", "batch"} {
			s.run("SET 'execution.runtime-mode' = '" + mode + "'")
			for _, query := range queriesOfIDs {
				listed := map[string]bool{}
				for ids := range s.apply(table{}, s.run(query)) {
					for id := range strings.FieldsSeq(ids) {
						listed[id] = true
					}
				}
				for row, verdict := range s.verdicts(query, len(g.Tables[0].Rows)) {
					if isListed := listed[strconv.Itoa(row)]; isListed != (verdict == "matched") {
						s.fail("id %d is %q, but whether the result has it is %t", row, verdict, isListed)
					}
				}
			}
		}
	})
}
