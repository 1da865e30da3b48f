package property

import (
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	pq "github.com/parquet-go/parquet-go"

	"github.com/streamsql/streamsql/internal/settings"
)

// fact has a column of each way to be stored: sorted or not, in a dictionary or plain, with NULLs or without.
type fact struct {
	ID    int64    `parquet:"id"`
	Near  *int32   `parquet:"near,dict"`
	Far   int64    `parquet:"far"`
	Code  *string  `parquet:"code,dict"`
	Note  string   `parquet:"note,plain"`
	Cents int64    `parquet:"cents,decimal(2:12),dict"`
	Ratio *float64 `parquet:"ratio"`
	Tags  []int32  `parquet:"tags,list"`
}

func orNull[T any](random *rand.Rand, value T) *T {
	if random.IntN(10) == 0 {
		return nil
	}
	return &value
}

// factTables declares f and a smaller d, in Parquet files of many row groups and pages.
func factTables(t *testing.T, random *rand.Rand, rows int) (declarations string, facts []fact) {
	for _, table := range []struct {
		name string
		rows int
	}{{"d", 60}, {"f", rows}} {
		facts = make([]fact, table.rows)
		for i := range facts {
			facts[i] = fact{
				ID: int64(i / 3), Near: orNull(random, random.Int32N(400)-50), Far: random.Int64N(500) << 40,
				Code: orNull(random, fmt.Sprint("c", random.IntN(200))), Note: fmt.Sprint("n", i/7),
				Cents: random.Int64N(900) - 100, Ratio: orNull(random, float64(i%50)/4), Tags: make([]int32, i%3),
			}
		}
		path := filepath.Join(t.TempDir(), table.name+".parquet")
		err := pq.WriteFile(path, facts, pq.MaxRowsPerRowGroup(int64(rows/5)), pq.PageBufferSize(rows/4),
			pq.DataPageVersion(1+random.IntN(2)))
		if err != nil {
			t.Fatal(err)
		}
		declarations += fmt.Sprintf("CREATE TABLE %s WITH ('path' = '%s');\n", table.name, path)
	}
	return declarations, facts
}

func oneOf(random *rand.Rand, choices ...string) string { return choices[random.IntN(len(choices))] }

func factCondition(random *rand.Rand, table string) string {
	compared := oneOf(random, " = ", " <> ", " < ", " <= ", " > ", " >= ")
	return strings.ReplaceAll(oneOf(random,
		fmt.Sprint("@id", compared, random.IntN(6)*200-random.IntN(2)), fmt.Sprint("@near", compared, random.IntN(300)),
		"@note"+compared+"'n3'", "@code"+compared+"'c17'", "@cents"+compared+"2.5", "@ratio"+compared+"12.25",
		"@id IN (1, 599, 600)", "@code IS NULL", "(@near IS NULL OR @near < 0)", "@code LIKE 'c1%'", "@id < @near",
		"NOT @id BETWEEN 10 AND 900", "CARDINALITY(@tags) = 1", "(@near <> 0 AND 100 / @near > 1)", "TRUE",
	), "@", table+".")
}

func factQuery(random *rand.Rand) string {
	key := func() string { return oneOf(random, "id", "near", "far", "code", "cents") }
	return strings.NewReplacer(
		"$join", oneOf(random, "JOIN", "JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN"), "$k", key(), "$j", key(),
		"$=", oneOf(random, "=", "=", "IS NOT DISTINCT FROM"), "$not", oneOf(random, "", "NOT"),
		"$f", factCondition(random, "f"), "$g", factCondition(random, "f"),
		"$d", factCondition(random, "d"), "$e", factCondition(random, "d"),
	).Replace(oneOf(random,
		"SELECT * FROM f WHERE $f AND $g",
		"SELECT COUNT(*) FROM f WHERE $f OR $g",
		"SELECT f.id, f.tags, d.note FROM f $join d ON f.$k $= d.$k AND $d WHERE $f",
		"SELECT f.id, d.id FROM f $join d ON f.$k = d.$k AND ($f AND $d OR $g AND $e)",
		"SELECT f.id, d.id, e.id FROM f $join d ON f.$k = d.$k AND $d JOIN d e ON e.$j = f.$j AND e.id < 4",
		"SELECT f.id, d.id, e.id FROM f $join d ON f.$k = d.$k JOIN d e ON e.$k = d.$k AND e.id < 4",
		"SELECT d.id FROM d WHERE $d AND $not EXISTS (SELECT 1 FROM f WHERE f.$k = d.$k AND $f)",
		"SELECT d.id, n, s FROM d $join (SELECT $k, COUNT(*) n, SUM(cents) s FROM f WHERE $f GROUP BY $k) g "+
			"ON g.$k $= d.$k WHERE $d",
		"WITH g AS (SELECT $k k, COUNT(*) n, MAX(note) m FROM f WHERE $f GROUP BY $k) "+
			"SELECT k, m FROM g WHERE n >= (SELECT MAX(n) - 1 FROM g)",
		"WITH g AS (SELECT f.id, d.$j j FROM f JOIN d ON f.$k = d.$k WHERE $d), "+
			"h AS (SELECT j, COUNT(*) n FROM g GROUP BY j) "+
			"SELECT a.j, b.n, (SELECT SUM(id) FROM g) FROM h a $join h b ON a.j = b.j",
		"SELECT u.id FROM (SELECT id, $k k FROM f WHERE $f UNION ALL SELECT -id, $k FROM f WHERE $g) u "+
			"JOIN d ON u.k = d.$k WHERE $d",
	))
}

func sortedRows(changes []change) []string {
	rows := make([]string, len(changes))
	for i, c := range changes {
		rows[i] = c.Row
	}
	slices.Sort(rows)
	return rows
}

// A query that is planned as written has no filter in a scan and shares nothing, and a merge has no index.
func TestTunedBoundedQueriesGiveWhatPlainOnesDo(t *testing.T) {
	eachSeed(t, 3, func(t *testing.T, seed uint64) {
		random := rand.New(rand.NewPCG(seed, 0))
		tables, _ := factTables(t, random, 3000)
		tuned := newSession(t, func(s *settings.Settings) { s.Workers = 1 + random.IntN(4) })
		plain := newSession(t, func(s *settings.Settings) { s.JoinReorder, s.JoinAlgorithm = false, "SortMergeJoin" })
		tuned.run(tables)
		plain.run(tables)
		for range 50 {
			query := factQuery(random)
			if diff := gocmp.Diff(sortedRows(plain.run(query)), sortedRows(tuned.run(query))); diff != "" {
				t.Fatalf("%s\n(-plain +tuned):\n%.2000s", query, diff)
			}
		}
	})
}

func TestWorkersShareABoundedAggregate(t *testing.T) {
	t.Parallel()
	tables, facts := factTables(t, rand.New(rand.NewPCG(1, 0)), 150_000)
	for key, keyOf := range map[string]func(fact) int64{
		"0 * id": func(fact) int64 { return 0 }, "far": func(f fact) int64 { return f.Far },
		"id": func(f fact) int64 { return f.ID }, "id + far": func(f fact) int64 { return f.ID + f.Far },
	} {
		type group struct {
			rows, sum, least int64
			notes            map[string]bool
		}
		groups := map[int64]*group{}
		for _, f := range facts {
			if groups[keyOf(f)] == nil {
				groups[keyOf(f)] = &group{least: f.ID, notes: map[string]bool{}}
			}
			g := groups[keyOf(f)]
			g.rows, g.sum, g.notes[f.Note] = g.rows+1, g.sum+f.ID, true
		}
		var totals, distinct []string
		for k, g := range groups {
			totals = append(totals, fmt.Sprintf("%d,%d,%d,%d", k, g.rows, g.sum, g.least))
			distinct = append(distinct, fmt.Sprintf("%d,%d", k, len(g.notes)))
		}
		for _, memory := range []int64{1 << 30, 8 << 20} {
			s := newSession(t, func(s *settings.Settings) { s.Workers, s.MemoryLimit = 3, memory })
			s.run(tables)
			wanted := map[string][]string{"COUNT(*), SUM(id), MIN(id)": totals, "COUNT(DISTINCT note)": distinct}
			for calls, want := range wanted {
				slices.Sort(want)
				got := sortedRows(s.run("SELECT " + key + ", " + calls + " FROM f GROUP BY 1"))
				if !slices.Equal(got, want) {
					s.fail("with %d bytes, the %d groups differ from the %d wanted", memory, len(got), len(want))
				}
			}
		}
	}
}
