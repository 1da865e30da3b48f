package property

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/streamsql/streamsql/internal/settings"
	"github.com/streamsql/streamsql/tests/internal/oracle"
)

// A partition of a few hundred rows has snapshots to go back to, which those of the other random queries are too
// short for.
func TestWindowFunctionsOfALongChangingPartition(t *testing.T) {
	eachSeed(t, 10, func(t *testing.T, seed uint64) {
		g := oracle.New(seed, oracle.Plain)
		s, stored := newSession(t, varied(g)), g.Tables[0]
		s.run(stored.Create())
		followers := make([]follower, 3)
		for i := range followers {
			followers[i] = follower{g.Over(g.Scan(stored)), fmt.Sprint("c", i), table{}}
			s.run(fmt.Sprintf("DECLARE %s CURSOR FOR %s", followers[i].name, followers[i].SQL))
		}
		for range 4 {
			script := "BEGIN;"
			for range 30 {
				script += stored.Insert(g.Rand) + ";"
			}
			s.run(script + stored.Change(g.Rand) + ";" + stored.Change(g.Rand) + "; COMMIT")
			for _, f := range followers {
				s.expect("the applied changelog", answer(f.Query), s.apply(f.applied, s.run("FETCH ALL FROM "+f.name)))
			}
		}
	})
}

// Each stream has 100 rows a second for 200 seconds, and most keys never come again.
func TestFramesFreeTheirRows(t *testing.T) {
	t.Parallel()
	const ceiling = 1500
	declarations := declareLarge(t)
	for name, window := range map[string]string{
		"range": "PARTITION BY k ORDER BY ts " +
			"RANGE BETWEEN INTERVAL '1' SECOND PRECEDING AND INTERVAL '1' SECOND FOLLOWING",
		"rows": "PARTITION BY MOD(v, 5) ORDER BY ts ROWS 100 PRECEDING",
	} {
		t.Run(name, func(t *testing.T) {
			s := newSession(t, func(s *settings.Settings) { s.Workers, s.StepRows = 1, 100 })
			explained := fmt.Sprint(s.run(declarations + "EXPLAIN ANALYZE SELECT MAX(s) OVER (" + window + ") FROM a"))
			peak := peakRows.FindStringSubmatch(explained)
			if peak == nil {
				s.fail("no stored rows are reported:\n%s", explained)
			}
			if stored, err := strconv.Atoi(peak[1]); err != nil || stored > ceiling {
				s.fail("%s rows were stored, and the ceiling is %d", peak[1], ceiling)
			}
		})
	}
}
