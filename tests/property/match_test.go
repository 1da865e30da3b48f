package property

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/internal/settings"
	"github.com/streamsql/streamsql/tests/internal/oracle"
)

// The other random queries seldom have a pattern, or rows enough for one to match.
func TestPatterns(t *testing.T) {
	eachSeed(t, 40, func(t *testing.T, seed uint64) {
		g := oracle.New(seed, oracle.Stream)
		g.Timed = true
		plain, other, stream := newSession(t, oneWorker), newSession(t, varied(g)), g.Tables[0]
		for range 36 {
			stream.Insert(g.Rand)
		}
		declaration := declareFile(t, t.TempDir(), stream)
		plain.run(declaration)
		other.run(declaration)
		for range queriesPerSeed {
			query := g.Match(g.Scan(stream))
			want, changes := answer(query), plain.run(query.SQL)
			plain.expect("the applied changelog", want, plain.apply(table{}, changes))
			other.expectSame(changes, other.run(query.SQL))
			script := "SET 'execution.runtime-mode' = 'batch'; " + query.SQL + "; RESET 'execution.runtime-mode'"
			other.expect("the bounded result", want, other.apply(table{}, other.run(script)))
		}
	})
}

// The stream has 100 rows a second for 200 seconds, and most keys never come again.
func TestWithinFreesPartialMatches(t *testing.T) {
	t.Parallel()
	const ceiling = 1500
	s := newSession(t, func(s *settings.Settings) { s.Workers, s.StepRows = 1, 100 })
	explained := fmt.Sprint(s.run(declareLarge(t) + `EXPLAIN ANALYZE SELECT * FROM a MATCH_RECOGNIZE (
		PARTITION BY k ORDER BY ts MEASURES A.s AS s PATTERN (A B) WITHIN INTERVAL '1' SECOND DEFINE B AS v > A.v)`))
	peak := peakRows.FindStringSubmatch(explained)
	if peak == nil {
		s.fail("no stored rows are reported:\n%s", explained)
	}
	if stored, err := strconv.Atoi(peak[1]); err != nil || stored > ceiling {
		s.fail("%s rows were stored, and the ceiling is %d", peak[1], ceiling)
	}
}

func TestExplainSaysWhatFreesAPartialMatch(t *testing.T) {
	t.Parallel()
	s := newSession(t, oneWorker)
	s.run("CREATE STREAM a (k INT, v INT, ts TIMESTAMP(3), WATERMARK FOR ts AS ts)")
	const each, rest = "PARTITION BY k ", "ORDER BY ts MEASURES A.v AS v PATTERN "
	for clause, want := range map[string]string{
		each + rest + "(A+ B) WITHIN INTERVAL '5' SECOND": "state: a partial match, until a row ends it or for",
		each + rest + "(A B{2})":                          "state: unbounded: a partial match lasts for up to 3 rows",
		rest + "(A B{2})":                                 "state: a partial match, for up to 3 rows",
		rest + "(A+ B)":                                   "state: unbounded: a partial match lasts for as long as",
		rest + "(A+ B) DEFINE A AS AVG(A.v) < 3":          "A: AVG(A.v) < 3",
	} {
		explained := fmt.Sprint(s.run("EXPLAIN SELECT * FROM a MATCH_RECOGNIZE (" + clause + ")"))
		if !strings.Contains(explained, want) {
			t.Errorf("%s has no %q in:\n%s", clause, want, explained)
		}
	}
}

// Under little memory, a partition of the first kind is cut into several pieces.
func TestBoundedPatternsOnAllCoresGiveWhatAStreamDoes(t *testing.T) {
	t.Parallel()
	declarations := declareLarge(t)
	for _, key := range []string{"MOD(v, 3)", "v", "k"} {
		query := `SELECT * FROM (SELECT *, ` + key + ` AS p FROM a) MATCH_RECOGNIZE (PARTITION BY p ORDER BY ts, id
			MEASURES A.s AS a, COUNT(*) AS n AFTER MATCH SKIP PAST LAST ROW
			PATTERN (A B*? C) DEFINE C AS MOD(id, 5) = MOD(A.id, 5))`
		plain, cramped := newSession(t, oneWorker), newSession(t, tinyMemory)
		want := plain.apply(table{}, plain.run(declarations+query))
		const batch = "SET 'execution.runtime-mode' = 'batch';"
		changes := cramped.run(declarations + batch + query)
		cramped.expect("the bounded result", want, cramped.apply(table{}, changes))
		plain.expectSame(changes, plain.run(batch+query))
	}
}
