package engine

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/planner"
)

func (u *user) prepare(text string) *Prepared {
	u.Helper()
	p, err := u.Prepare(u.Context(), text, nil)
	u.must(err)
	return p
}

// execute gives a prepared statement integers, of whatever type each parameter has, and returns its rows.
func (u *user) execute(p *Prepared, values ...int64) []string {
	u.Helper()
	var args []expr.Argument
	for _, value := range values {
		args = append(args, func(wanted types.Type) (*expr.Literal, error) {
			return &expr.Literal{Value: types.Value{Int: value}, Of: wanted}, nil
		})
	}
	var out transcript
	u.must(u.Execute(u.Context(), p, args, &out).Err)
	return out.rows
}

// The types are those that PostgreSQL gives the same statements.
func TestPreparedStatementsAreDescribed(t *testing.T) {
	u := newUser(t)
	u.run("CREATE TABLE t (id BIGINT PRIMARY KEY, day DATE, note STRING); DECLARE c CURSOR FOR SELECT id FROM t")
	for text, want := range map[string]string{
		"SELECT note FROM t WHERE day > $2 AND id = $1":  "[BIGINT DATE] note STRING",
		"SELECT id FROM t WHERE $1 IS NULL OR day = $1":  "[DATE] id BIGINT",
		"SELECT day FROM t ORDER BY id LIMIT ? OFFSET ?": "[BIGINT BIGINT] day DATE",
		"SELECT $1 AS v":                       "[STRING] v STRING",
		"INSERT INTO t VALUES ($1, $2, $3)":    "[BIGINT DATE STRING]",
		"UPDATE t SET note = $1 WHERE id = $2": "[STRING BIGINT]",
		"FETCH ALL FROM c":                     "[] id BIGINT",
		"SUBSCRIBE (SELECT id FROM t)":         "[] epoch BIGINT op STRING id BIGINT",
		"SHOW TABLES":                          "[] table name STRING",
		"DROP TABLE t":                         "[]",
		" ; ":                                  "[]",
	} {
		p := u.prepare(text)
		got := fmt.Sprint(p.Params)
		for _, field := range cmp.Or(p.Header, &Header{}).Fields {
			got += fmt.Sprintf(" %s %s", field.Name, field.Type)
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
	for _, text := range []string{"SELECT nothing FROM t", "SELECT 1; SELECT 2", "SELECT $1, ?", "SELECT $0"} {
		if _, err := u.Prepare(t.Context(), text, nil); err == nil {
			t.Errorf("%s was prepared", text)
		}
	}
}

func TestAPreparedStatementKeepsItsPlanWhileItFits(t *testing.T) {
	u := newUser(t)
	u.run("CREATE TABLE t (id INT PRIMARY KEY, n BIGINT)")
	insert, update := u.prepare("INSERT INTO t VALUES ($1, $2)"), u.prepare("UPDATE t SET n = n + $2 WHERE id = $1")
	query, limited := u.prepare("SELECT * FROM t WHERE id = $1"), u.prepare("SELECT id FROM t ORDER BY id LIMIT $1")
	plans := map[*planner.Plan]bool{}
	for id := range int64(3) {
		u.execute(insert, id, 10*id)
		u.execute(update, id, id)
		if got := u.execute(query, id); !slices.Equal(got, []string{fmt.Sprint(id, 11*id)}) {
			t.Errorf("row %d is %q", id, got)
		}
		if got := u.execute(limited, id); len(got) != int(id) {
			t.Errorf("LIMIT %d gave %q", id, got)
		}
		for _, p := range []*Prepared{insert, update, query} {
			plans[p.plan.Load().plan] = true
		}
	}
	if len(plans) != 3 || plans[nil] {
		t.Errorf("three statements had the plans %v", plans)
	}
	u.run("DROP TABLE t; CREATE TABLE t (n INT, id INT); INSERT INTO t VALUES (7, 1)")
	if got := u.execute(query, 1); !slices.Equal(got, []string{"7 1"}) {
		t.Errorf("the new table gives %q", got)
	}
}

// The same statements run on a table with indexes and on one without.
func TestIndexRangesFindWhatAScanFinds(t *testing.T) {
	u := newUser(t)
	const rows = `SELECT n AS id, NULLIF(MOD(n * 7, 23), 3) - 5 AS a, NULLIF(CAST(MOD(n, 13) AS STRING), '4') AS b,
		CAST(MOD(n, 50) * 0.25 AS DECIMAL(6, 2)) AS d FROM GENERATE_SERIES(1, 600) AS s (n)`
	u.run(`CREATE TABLE plain AS ` + rows + `; CREATE TABLE t (id INT PRIMARY KEY, a INT, b STRING, d DECIMAL(6, 2));
		INSERT INTO t SELECT * FROM plain; CREATE INDEX ab ON t (a, b); CREATE INDEX by_d ON t (d);
		CREATE MATERIALIZED VIEW v AS SELECT * FROM t; CREATE INDEX v_b ON v (b, id)`)
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	conjunct := func() string {
		column := pick("id", "a", "a", "b", "d")
		value := func() string {
			n := strconv.Itoa(random.IntN(24) - 6)
			if column == "b" {
				return "'" + n + "'"
			}
			return pick(n, n, n, n, n+".25", n+".125", "3000000000", "CAST(NULL AS INT)")
		}
		operator := pick("=", "=", "<", "<=", ">", ">=")
		return pick(column+operator+" "+value(), value()+operator+column, column+" IN ("+value()+", "+value()+")",
			column+" BETWEEN "+value()+" AND "+value())
	}
	lookups := 0
	for i := range 200 {
		where := " WHERE " + pick(conjunct(), conjunct()+" AND "+conjunct())
		if i%20 == 0 {
			change := pick("UPDATE %s SET a = a + 1, b = '5'", "DELETE FROM %s") + where + " AND MOD(id, 5) = 0"
			u.run(fmt.Sprintf(change, "t") + ";" + fmt.Sprintf(change, "plain"))
		}
		table, key, direction := pick("t", "t", "v"), pick("id", "a", "b", "d"), pick("", " DESC", " NULLS LAST")
		query := pick("SELECT * FROM %s"+where+" ORDER BY id",
			"SELECT "+key+" FROM %s"+pick("", where)+" ORDER BY 1"+direction+" LIMIT 30 OFFSET 2")
		u.expect(fmt.Sprintf(query, table), u.run(fmt.Sprintf(query, "plain"))...)
		lookups += strings.Count(strings.Join(u.run("EXPLAIN "+fmt.Sprintf(query, table)), ""), "lookup in")
	}
	if lookups < 50 {
		t.Errorf("only %d queries used an index", lookups)
	}
	for _, statement := range []string{"SELECT * FROM v", "DELETE FROM t", "UPDATE t SET a = 1"} {
		plan := strings.Join(u.run("EXPLAIN "+statement+" WHERE id = 5"), "\n")
		if !strings.Contains(plan, "lookup in the primary key: equal to 5") {
			t.Errorf("%s has the plan\n%s", statement, plan)
		}
	}
}
