package property

import (
	"strings"
	"testing"

	"github.com/streamsql/streamsql/internal/settings"
)

// rangeJoins pass so many rows in vain that each turns to an index in its first round. Where batch mode would
// test every pair, a second query says the same with equalities.
var rangeJoins = map[string][]string{
	"band": {"SELECT a.s, b.s FROM a JOIN b ON a.k BETWEEN b.id - 1 AND b.id AND a.k > 0"},
	"distance": {
		`SELECT a.s, b.id FROM a FULL JOIN b ON ABS(a.id / 2e0 - b.id) <= 0.5`,
		`SELECT a.s, b.id FROM a FULL JOIN b ON a.id BETWEEN 2 * b.id - 1 AND 2 * b.id + 1`,
	},
	"decimals": {
		`SELECT a.s, b.s FROM a LEFT JOIN b ON (a.id - 9000) * 1234567890123456789.5 BETWEEN (b.id - 9000) *
		1234567890123456789.5 AND (b.id - 8999) * 1234567890123456789.5`,
	},
	"texts": {
		`SELECT a.id, b.s FROM a JOIN b ON SUBSTR(a.s, 43) >= SUBSTR(b.s, 43, 5) AND SUBSTR(a.s, 43) <
		SUBSTR(b.s, 43, 5) || 'z'`,
		`SELECT a.id, b.s FROM a JOIN b ON SUBSTR(a.s, 43, 5) = SUBSTR(b.s, 43, 5)`,
	},
	"guarded": {
		`SELECT a.id, b.id FROM a JOIN b ON a.v > 0 AND a.id * a.v / a.v BETWEEN b.id AND b.id + 1`,
		`SELECT a.id, b.id FROM a JOIN b ON a.v > 0 AND a.id BETWEEN b.id AND b.id + 1`,
	},
	"times":    {"SELECT a.s, b.s FROM a LEFT JOIN b WITHIN INTERVAL '5' MILLISECOND"},
	"few keys": {"SELECT a.s, b.s FROM a JOIN b ON MOD(a.v, 3) = MOD(b.v, 3) AND a.k > b.id AND a.k < b.id + 3"},
	"table":    {"SELECT a.s, x.s FROM a RIGHT JOIN x ON a.k BETWEEN x.id AND x.id + MOD(x.v, 2) AND a.k > 0"},
	"updating": {
		`SELECT m.id, b.s FROM (SELECT MAX(id) id FROM a GROUP BY MOD(k, 9000)) m LEFT JOIN b ON b.id BETWEEN
		m.id AND m.id + 1`,
	},
	"or": {
		`SELECT a.id, b.s FROM a JOIN b ON a.k = b.id OR a.id = b.k OR a.s = b.s`,
		`SELECT a.id, b.s FROM a JOIN b ON a.k = b.id UNION SELECT a.id, b.s FROM a JOIN b ON a.id = b.k`,
	},
	"in": {
		`SELECT a.id, b.s FROM a JOIN b ON a.k IN (b.id, b.id + 7)`,
		`SELECT a.id, b.s FROM a JOIN b ON a.k = b.id UNION ALL SELECT a.id, b.s FROM a JOIN b ON a.k = b.id + 7`,
	},
	"one end": {
		`SELECT s FROM a SEMI JOIN b ON b.k > a.k + 9000 AND b.id < 1500 WHERE a.id < 1500`,
		`SELECT s FROM a WHERE id < 1500 AND k + 9000 < (SELECT MAX(k) FROM b WHERE id < 1500)`,
	},
	"named average": {"SELECT s FROM a JOIN (SELECT 1.5 * AVG(k) AS m FROM b) ON k > m"},
	"hot exists": {
		`SELECT s FROM a SEMI JOIN b ON a.v / 50 = b.v / 50 AND b.ts BETWEEN a.ts AND a.ts + INTERVAL '2' SECOND
		AND b.v < a.v - 40`,
	},
	"hot anti": {"SELECT s FROM a ANTI JOIN b WITHIN INTERVAL '1' SECOND ON a.v / 100 = b.v / 100 AND b.v > a.v"},
	"average":  {"SELECT s FROM a WHERE k > (SELECT AVG(k) FROM a)"},
	"own group": {
		`SELECT s FROM a JOIN (SELECT v, AVG(k) m FROM b GROUP BY v) g ON a.v = g.v AND k > m - 999 AND k <= m +
		999`,
	},
}

// An index narrows the candidates and nothing else, whether the rows are in memory or not.
func TestJoinsByRangeGiveWhatBatchModeDoes(t *testing.T) {
	t.Parallel()
	declarations := declareLarge(t)
	for name, queries := range rangeJoins {
		t.Run(name, func(t *testing.T) {
			script := declarations
			if strings.Contains(queries[0], "JOIN x") {
				script += "CREATE TABLE x AS SELECT id, v, s FROM b;"
			}
			roomy := newSession(t, oneWorker)
			changes := roomy.run(script + queries[0])
			want := roomy.run("SET 'execution.runtime-mode' = 'batch';" + queries[len(queries)-1])
			if len(want) == 0 {
				t.Fatal("the query gives nothing")
			}
			roomy.expect("the applied changelog", roomy.apply(table{}, want), roomy.apply(table{}, changes))
			fourWorkers := func(s *settings.Settings) { s.Workers = 4 }
			for _, configure := range []func(*settings.Settings){tinyMemory, fourWorkers} {
				other := newSession(t, configure)
				other.expectSame(changes, other.run(script+queries[0]))
			}
		})
	}
}

// Taking back every row for each new average would give some 200 million changes.
func TestAChangingScalarMovesOnlyTheRowsThatItPasses(t *testing.T) {
	t.Parallel()
	const most = 100_000
	s := newSession(t, oneWorker)
	if changes := s.run(declareLarge(t) + rangeJoins["average"][0]); len(changes) > most {
		t.Errorf("20,000 rows gave %d changes", len(changes))
	}
}
