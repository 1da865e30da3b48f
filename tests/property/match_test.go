package property

import (
	"fmt"
	"strconv"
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
