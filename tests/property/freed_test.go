package property

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/internal/settings"
)

var peakRows = regexp.MustCompile(`peak state: .* in (\d+) rows`)

// Each stream has 100 rows a second for 200 seconds, and most keys never come again. A bound of
// 2 seconds needs a few seconds of them, with the watermark's delay and the width of a bucket.
func TestBoundsInTimeFreeStoredRows(t *testing.T) {
	t.Parallel()
	const (
		fewSeconds = 1500
		wholeSide  = 20_000
		near       = "a.k = b.k AND b.ts BETWEEN a.ts AND a.ts + INTERVAL '2' SECOND"
		sameWindow = "x.k = y.k AND x.window_start = y.window_start AND x.window_end = y.window_end"
	)
	declarations := declareLarge(t) + `
		CREATE VIEW x AS SELECT * FROM TUMBLE(TABLE a, DESCRIPTOR(ts), INTERVAL '2' SECOND);
		CREATE VIEW y AS SELECT * FROM TUMBLE(TABLE b, DESCRIPTOR(ts), INTERVAL '2' SECOND);`
	for name, join := range map[string]struct {
		query   string
		ceiling int
	}{
		"within": {"SELECT a.s, b.s FROM a FULL JOIN b WITHIN INTERVAL '2' SECOND ON a.k = b.k", fewSeconds},
		"difference": {"SELECT a.s, b.s FROM a JOIN b ON a.k = b.k AND ABS(TIMESTAMPDIFF(SECOND, a.ts, b.ts)) < 2",
			fewSeconds},
		"one side": {"SELECT a.s, b.s FROM a JOIN b ON a.k = b.k AND b.ts <= a.ts + INTERVAL '2' SECOND",
			wholeSide + fewSeconds},
		"exists":     {"SELECT s FROM a WHERE EXISTS (SELECT 1 FROM b WHERE " + near + ")", fewSeconds},
		"not exists": {"SELECT s FROM a WHERE NOT EXISTS (SELECT 1 FROM b WHERE " + near + ")", fewSeconds},
		"asof": {"SELECT a.s, b.s FROM a ASOF JOIN b WITHIN INTERVAL '2' SECOND ON a.k = b.k AND a.ts >= b.ts",
			fewSeconds},
		"asof, forward": {"SELECT a.s, b.s FROM a ASOF JOIN b WITHIN INTERVAL '2' SECOND ON a.k = b.k AND a.ts < b.ts",
			fewSeconds},
		"window":      {"SELECT x.s, y.s FROM x FULL JOIN y ON " + sameWindow, fewSeconds},
		"window anti": {"SELECT s FROM x WHERE NOT EXISTS (SELECT 1 FROM y WHERE " + sameWindow + ")", fewSeconds},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSession(t, func(chosen *settings.Settings) {
				oneWorker(chosen)
				if strings.Contains(join.query, "ASOF") { // it stores a whole step before it frees any row
					chosen.StepRows = 200
				}
			})
			explained := fmt.Sprint(s.run(declarations + "EXPLAIN ANALYZE " + join.query))
			peak := peakRows.FindStringSubmatch(explained)
			if peak == nil {
				s.fail("no stored rows are reported:\n%s", explained)
			}
			if stored, err := strconv.Atoi(peak[1]); err != nil || stored > join.ceiling {
				s.fail("%s rows were stored, and the ceiling is %d", peak[1], join.ceiling)
			}
		})
	}
}
