package streamsql_test

import (
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/streamsql/streamsql"
)

type (
	word struct {
		Text  string
		Place int32
	}
	weighed    struct{ Value, Weight int64 }
	everything struct {
		Flag  bool
		Small int8
		Ratio float32
		Raw   []byte
		At    time.Time
		Span  time.Duration
		Tags  map[string][]*int64
	}
)

var errOdd = errors.New("an odd number")

// weightedSum retracts by itself, and is NULL when its weights cancel.
var weightedSum = streamsql.Aggregate[weighed, weighed, *int64]{
	Add: func(s *weighed, in weighed) error {
		s.Value, s.Weight = s.Value+in.Value*in.Weight, s.Weight+in.Weight
		return nil
	},
	Retract: func(s *weighed, in weighed) error {
		s.Value, s.Weight = s.Value-in.Value*in.Weight, s.Weight-in.Weight
		return nil
	},
	Merge: func(s *weighed, other weighed) error {
		s.Value, s.Weight = s.Value+other.Value, s.Weight+other.Weight
		return nil
	},
	Result: func(s weighed) (*int64, error) {
		if s.Weight == 0 && s.Value != 0 {
			return nil, nil
		}
		return &s.Value, nil
	},
}

// chain depends on the order of its rows, and leaves retraction to the engine.
var chain = streamsql.Aggregate[[]string, string, string]{
	Add: func(s *[]string, in string) error {
		if in == "boom" {
			panic("a bad link")
		}
		*s = append(*s, in)
		return nil
	},
	Merge:  func(s *[]string, other []string) error { *s = append(*s, other...); return nil },
	Result: func(s []string) (string, error) { return strings.Join(s, ">"), nil },
}

func words(text string) iter.Seq2[word, error] {
	return func(yield func(word, error) bool) {
		for i, field := range strings.Fields(text) {
			if field == "bad" {
				yield(word{}, errOdd)
				return
			}
			if !yield(word{field, int32(i)}, nil) {
				return
			}
		}
	}
}

func init() {
	var tickets atomic.Int64
	err := errors.Join(
		streamsql.RegisterScalar("half", func(n int64) (int64, error) {
			if n%2 != 0 {
				return 0, errOdd
			}
			return n / 2, nil
		}),
		streamsql.RegisterScalar("is_missing", func(s *string) bool { return s == nil }),
		streamsql.RegisterScalar("nth", func(list []int64, i int) int64 { return list[i] }),
		streamsql.RegisterScalar("echo", func(e everything) everything { return e }),
		streamsql.RegisterVolatile("ticket", func() int64 { return tickets.Add(1) }),
		streamsql.RegisterTable("words", words),
		streamsql.RegisterTable("keys_of", func(m map[string]int) []string { return slices.Sorted(maps.Keys(m)) }),
		streamsql.RegisterTable("naturals", func() iter.Seq[int] {
			return func(yield func(int) bool) {
				for n := 1; yield(n); {
					n++
				}
			}
		}),
		streamsql.RegisterAggregate("weighted_sum", weightedSum),
		streamsql.RegisterAggregate("chain", chain),
	)
	if err != nil {
		panic(err)
	}
}

func TestScalarFunctionsConvertValues(t *testing.T) {
	db := open(t, "", nil)
	expect(t, db, "SELECT HALF(8), half(NULL), is_missing(NULL), is_missing('')", "+I[4 <nil> true false]")
	expect(t, db, `SELECT CAST(echo(r) AS STRING) FROM (SELECT ROW(TRUE, -3, 0.5, x'61',
		TIMESTAMP '2024-01-02 03:04:05.678901', NULLIF(INTERVAL '1' DAY, INTERVAL '2' DAY),
		MAP['b', ARRAY[1, NULL], 'a', NULL]) AS r)
		EXCEPT SELECT CAST(CAST(ROW(TRUE, -3, 0.5, x'61', TIMESTAMP '2024-01-02 03:04:05.678901', INTERVAL '1' DAY,
		MAP['a', NULL, 'b', ARRAY[1, NULL]]) AS ROW<a BOOLEAN, b TINYINT, c FLOAT, d BYTES, e TIMESTAMP(6),
		f INTERVAL DAY, g MAP<STRING, ARRAY<BIGINT>>>) AS STRING)`)
	expect(t, db, "SELECT CASE WHEN n = 1 THEN 0 ELSE half(n) END FROM (VALUES 1, 6) t (n)", "+I[0]", "+I[3]")
}

func TestTableFunctionsGiveRows(t *testing.T) {
	db := open(t, "", nil)
	exec(t, db, "CREATE TABLE t (s STRING); INSERT INTO t VALUES ('a b'), (NULL)")
	expect(t, db, "SELECT text, place FROM t, LATERAL TABLE(words(s))", "+I[a 0]", "+I[b 1]")
	expect(t, db, "SELECT w FROM t LEFT JOIN LATERAL TABLE(words(s)) AS u (w, n) ON TRUE",
		"+I[a]", "+I[b]", "+I[<nil>]")
	expect(t, db, "SELECT k FROM keys_of(MAP['y', 1, 'x', 2]) AS k", "+I[x]", "+I[y]")
	expect(t, db, "SELECT SUM(n) FROM (SELECT n FROM naturals() AS n LIMIT 10000)", "+I[50005000]")
}

func TestAFunctionsFailureIsTheQuerys(t *testing.T) {
	db := open(t, "", nil)
	for sql, want := range map[string]string{
		"SELECT half(3)":                             "HALF(3): an odd number",
		"SELECT nth(ARRAY[1], 5)":                    "panicked: runtime error: index out of range",
		"SELECT nth(ARRAY[1, NULL], 0)":              "a NULL does not fit in the Go type int64",
		"SELECT * FROM words('a bad')":               "WORDS: an odd number",
		"SELECT chain(s) FROM (VALUES 'boom') t (s)": "CHAIN: the function panicked: a bad link",
	} {
		_, err := db.Exec(t.Context(), sql)
		expectError(t, err, want)
		if state := streamsql.SQLState(err); state != "38000" {
			t.Errorf("%s has the state %s", sql, state)
		}
	}
	if _, err := db.Exec(t.Context(), "SELECT half(3)"); !errors.Is(err, errOdd) {
		t.Errorf("the function's own error is lost in %v", err)
	}
	_, err := db.Exec(t.Context(), "SELECT half('x')")
	expectError(t, err, "HALF cannot be applied to (STRING)")
}

func TestBadFunctionsAreRefused(t *testing.T) {
	type cycle struct{ Next *cycle }
	for want, err := range map[string]error{
		"a Go function is needed": streamsql.RegisterScalar("f", nil),
		"must return a value":     streamsql.RegisterScalar("f", func() {}),
		"has no SQL type":         streamsql.RegisterScalar("f", func(any) int { return 0 }),
		"is not exported":         streamsql.RegisterScalar("f", func() (s struct{ hidden int }) { return s }),
		"holds itself":            streamsql.RegisterScalar("f", func(cycle) int { return 0 }),
		"iter.Seq[T]":             streamsql.RegisterTable("f", func() int { return 0 }),
		"needs Add":               streamsql.RegisterAggregate("f", streamsql.Aggregate[int, int, int]{}),
		"a word of letters":       streamsql.RegisterScalar("a b", func() int { return 0 }),
		`"sum" is built in`:       streamsql.RegisterScalar("sum", func() int { return 0 }),
		"registered already":      streamsql.RegisterScalar("words", func() int { return 0 }),
	} {
		expectError(t, err, want)
	}
}

func TestFunctionsRetractAndResume(t *testing.T) {
	dir := t.TempDir()
	db := open(t, dir, nil)
	exec(t, db, `CREATE TABLE t (id INT PRIMARY KEY, k INT, s STRING, w INT);
		CREATE FUNCTION loud(s STRING) RETURNS STRING RETURN UPPER(s);
		CREATE MATERIALIZED VIEW v AS SELECT k, chain(loud(s)) AS c, weighted_sum(id, w) AS n FROM t GROUP BY k;
		CREATE MATERIALIZED VIEW numbered AS SELECT id, ticket() AS n FROM t;
		INSERT INTO t VALUES (1, 1, 'a', 10), (2, 1, 'b', 100), (3, 1, NULL, NULL), (4, 1, 'c', 1)`)
	expect(t, db, "SELECT * FROM v", "+I[1 A>B>C 214]")
	if err := db.Close(); err != nil {
		t.Fatal(err)
	}
	db = open(t, dir, nil)
	exec(t, db, "DELETE FROM t WHERE id = 2; INSERT INTO t VALUES (5, 1, 'd', -11)")
	expect(t, db, "SELECT * FROM v", "+I[1 A>C>D <nil>]")
	expect(t, db, "SELECT COUNT(*), COUNT(DISTINCT n) FROM numbered", "+I[4 4]")
	expect(t, db, "SELECT (SELECT weighted_sum(id, w) FROM t WHERE k = n) FROM (VALUES 1, 2) u (n) ORDER BY n",
		"+I[<nil>]", "+I[0]")
	expect(t, db, "SELECT chain(s) OVER (ORDER BY id ROWS 1 PRECEDING) FROM t ORDER BY id",
		"+I[a]", "+I[a]", "+I[c]", "+I[c>d]")
}

// Each aggregate is checked against built-in ones, with more groups than fit in memory.
func TestAggregatesSpill(t *testing.T) {
	const groups = 100_000
	db := open(t, "", &streamsql.Options{Settings: map[string]string{"memory.limit": "64 mb"}})
	sql := fmt.Sprintf(`SELECT weighted_sum(n, 2) = 2 * SUM(n) AND chain(s) = LISTAGG(s, '>')
		AND PERCENTILE(n, 0.5) = AVG(n) AS agrees
		FROM (SELECT n, LPAD(CAST(n AS STRING), 40, '.') AS s FROM GENERATE_SERIES(1, %d) AS g (n)) GROUP BY n %% %d`,
		3*groups, groups)
	expect(t, db, "SELECT agrees, COUNT(*) FROM ("+sql+") GROUP BY agrees", fmt.Sprintf("+I[true %d]", groups))
	plan := fmt.Sprint(query(t, db, "EXPLAIN ANALYZE "+sql))
	if !strings.Contains(plan, "spilled") {
		t.Errorf("nothing was spilled:\n%s", plan)
	}
}
