package planner_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/settings"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/planner"
	"github.com/streamsql/streamsql/sql"
)

// oneTable answers every name with the same table.
type oneTable struct{ table *schema.Table }

func (c oneTable) Table(string) (*schema.Table, error)       { return c.table, nil }
func (oneTable) ViewQuery(*schema.Table) (*ast.Query, error) { return nil, nil }
func (oneTable) Names() []string                             { return nil }

// numbered joins n copies of a pattern, in which %[1]d counts from 1 and %[2]d from 0.
func numbered(n int, pattern, separator string) string {
	parts := make([]string, n)
	for i := range parts {
		parts[i] = fmt.Sprintf(pattern, i+1, i)
	}
	return strings.Join(parts, separator)
}

func TestLimits(t *testing.T) {
	columns := func(n int) string { return "SELECT " + numbered(n, "k + %[1]d AS c%[2]d", ", ") + " FROM t" }
	tables := func(n int) string { return "SELECT 1 FROM " + numbered(n, "t AS t%[1]d_%[2]d", ", ") }
	chain := func(n int, body string) string {
		return fmt.Sprintf("WITH c0 AS (SELECT k FROM t), %s SELECT * FROM c%d",
			numbered(n, "c%[1]d AS ("+body+")", ", "), n)
	}
	cases := []struct{ name, query, refusal string }{
		{"most columns", columns(10_000), ""},
		{"too many columns", columns(10_001), "the limit is 10000"},
		{"most tables", tables(256), ""},
		{"too many tables", tables(257), "256 tables"},
		{"long chain of CTEs", chain(900, "SELECT k FROM c%[2]d"), ""},
		{"too long a chain of CTEs", chain(1100, "SELECT k FROM c%[2]d"), "the limit is 1000"},
		{"CTEs that double", chain(60, "SELECT a.k FROM c%[2]d a, c%[2]d b"), "too large"},
		{"subqueries that double", chain(60, "SELECT k FROM t WHERE k NOT IN (SELECT k FROM c%[2]d)"), "too large"},
		{"operands that double", "SELECT " + strings.Repeat("CASE ", 60) + "k" +
			strings.Repeat(" WHEN 1 THEN 2 WHEN 2 THEN 1 END", 60) + " FROM t", "too large"},
	}
	table := &schema.Table{Name: "t", Columns: []schema.Column{{Name: "k", Type: types.Int}}}
	defaults := settings.Default()
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			statement, err := sql.NewScript(c.query).Next()
			if err == nil {
				p := planner.Planner{Catalog: oneTable{table}, Settings: &defaults, BindOnly: true}
				_, err = p.Query(t.Context(), statement.(*ast.QueryStatement))
			}
			if (err == nil) != (c.refusal == "") || err != nil && !strings.Contains(err.Error(), c.refusal) {
				t.Errorf("got error %v, want %q", err, c.refusal)
			}
		})
	}
}
