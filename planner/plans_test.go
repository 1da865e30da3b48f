package planner

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/settings"
	"github.com/streamsql/streamsql/sql"
)

var updatePlans = flag.Bool("update-plans", false, "rewrite the golden plans")

// sizes are the statistics of the tables in testdata/plans/schema.sql.
var sizes = map[string]connector.Statistics{
	"sales":     {Rows: 5e6, Distinct: []float64{5e6, 2e5, 1e4, 1e3, 5e6}},
	"customers": {Rows: 2e5, Distinct: []float64{2e5, 2e5, 50}},
	"regions":   {Rows: 50, Distinct: []float64{50, 50}},
	"products":  {Rows: 1e4, Distinct: []float64{1e4, 1e4}},
	"promos":    {Rows: 2e4, Distinct: []float64{2e4, 2e4, 2e4}},
	"picks":     {Rows: 10, Distinct: []float64{10, 10}},
	"visits":    {Rows: 1e8, Distinct: []float64{1e8, 1e8}},
	"bids":      {Rows: 1e6, Distinct: []float64{1e4, 1e5, 1e6}},
	"lots":      {Rows: 1e5, Distinct: []float64{1e5, 1e4, 1e5}},
	"people":    {Rows: 1e4, Distinct: []float64{1e4, 50, 1e4}},
	"clicks":    {Rows: 2e9, Distinct: []float64{2e9, 1e8}},
}

// planScript plans statements against the tables that earlier ones declare.
type planScript struct {
	t        *testing.T
	tables   map[string]*schema.Table
	settings settings.Settings
	sizes    map[string]connector.Statistics
	last     *Plan
}

func (s *planScript) Table(name string) (*schema.Table, error)    { return s.tables[name], nil }
func (s *planScript) ViewQuery(*schema.Table) (*ast.Query, error) { return nil, errors.ErrUnsupported }
func (s *planScript) Names() []string                             { return slices.Sorted(maps.Keys(s.tables)) }

func newPlanScript(t *testing.T) *planScript {
	s := &planScript{t: t, tables: map[string]*schema.Table{}, settings: settings.Default(), sizes: sizes}
	s.settings.Workers = 2
	s.run(readPlans(t, "schema.sql"))
	return s
}

func readPlans(t *testing.T, name string) string {
	text, err := os.ReadFile(filepath.Join("testdata", "plans", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// run returns the plans, warnings and refusals of the statements.
func (s *planScript) run(text string) string {
	var shown strings.Builder
	for script := sql.NewScript(text); ; {
		statement, err := script.Next()
		if errors.Is(err, io.EOF) {
			return shown.String()
		}
		if err == nil {
			s.last, err = s.plan(statement)
		}
		var refusal *diag.Error
		switch {
		case errors.As(err, &refusal):
			fmt.Fprintf(&shown, "error: %s\nhint: %s\n", refusal.Message, refusal.Hint)
		case err != nil:
			s.t.Fatal(err)
		case s.last != nil:
			for _, warning := range s.last.Warnings {
				fmt.Fprintf(&shown, "warning: %s\n", warning)
			}
			shown.WriteString(Explain(s.last.Root, nil))
		}
	}
}

func (s *planScript) plan(statement ast.Statement) (*Plan, error) {
	p := &Planner{
		Catalog: s, Settings: &s.settings, Explain: true,
		Statistics: func(table *schema.Table) connector.Statistics { return s.sizes[table.Name] },
	}
	switch statement := statement.(type) {
	case *ast.CreateTable:
		table, err := p.Table(s.t.Context(), statement)
		if err != nil {
			s.t.Fatal(err)
		}
		s.tables[table.Name] = table
		return nil, nil
	case *ast.Set:
		return nil, s.settings.Set(statement.Option.Key, statement.Option.Value)
	case *ast.Declare:
		return p.Continuous(s.t.Context(), statement.Query)
	case *ast.Insert:
		return p.Insert(s.t.Context(), statement)
	default:
		return p.Query(s.t.Context(), statement.(*ast.QueryStatement))
	}
}

// TestGoldenPlans runs the cases of each .plans file. A case is some statements, a line of "----",
// and their plans; a blank line ends it. Each starts from the default settings.
func TestGoldenPlans(t *testing.T) {
	paths, err := filepath.Glob("testdata/plans/*.plans")
	if err != nil || len(paths) == 0 {
		t.Fatal("no golden plans", err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			want := readPlans(t, filepath.Base(path))
			var cases []string
			for text := range strings.SplitSeq(strings.TrimSpace(want), "\n\n") {
				statements, _, _ := strings.Cut(text, "\n----")
				cases = append(cases, statements+"\n----\n"+newPlanScript(t).run(statements))
			}
			got := strings.Join(cases, "\n")
			if *updatePlans {
				if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
					t.Fatal(err)
				}
			} else if diff := cmp.Diff(want, got); diff != "" {
				t.Errorf("plans differ; -update-plans rewrites them (-want +got):\n%s", diff)
			}
		})
	}
}

func TestStreamingPlanIgnoresWorkersAndMemory(t *testing.T) {
	const query = `SELECT o.id, r.name FROM orders o JOIN (
		SELECT s.id, r.name FROM sales s JOIN customers c ON s.customer = c.id JOIN regions r ON c.region = r.id
	) r ON o.id = r.id`
	shape := func(s *planScript) string {
		s.run(query)
		plan.Walk(s.last.Root, func(node plan.Node) { node.Props().EstimatedRows = 0 })
		return Explain(s.last.Root, nil)
	}
	changed := newPlanScript(t)
	changed.settings.Workers, changed.settings.MemoryLimit = 16, 64<<20
	if diff := cmp.Diff(shape(newPlanScript(t)), shape(changed)); diff != "" {
		t.Error(diff)
	}
}

func TestLargeJoinsHaveNoCrossProduct(t *testing.T) {
	for _, count := range []int{10, 64, 256} {
		var tables, links []string
		for i := range count {
			tables = append(tables, fmt.Sprintf("promos p%d", i*37%count)) // neighbours in FROM are not linked
			links = append(links, fmt.Sprintf("p%d.id = p%d.id + 1", i, i+1))
		}
		s := newPlanScript(t)
		s.run("SELECT COUNT(*) FROM " + strings.Join(tables, ", ") + " WHERE " + strings.Join(links[:count-1], " AND "))
		keyed := 0
		plan.Walk(s.last.Root, func(node plan.Node) {
			if join, ok := node.(*plan.Join); ok && len(join.Keys) == 1 {
				keyed++
			}
		})
		if keyed != count-1 {
			t.Errorf("%d tables: %d joins have a key", count, keyed)
		}
	}
}

// Any two joins of streams that are written side by side would be a cross product.
func TestLargeJoinsOfStreamsAreKeyedAndFreed(t *testing.T) {
	for _, count := range []int{10, 20, 40} {
		var streams, links []string
		for i := range count {
			streams = append(streams, fmt.Sprintf("shipments s%d", i*37%count))
			links = append(links, fmt.Sprintf("s%d.id = s%d.order_id AND "+
				"s%[2]d.ts BETWEEN s%[1]d.ts AND s%[1]d.ts + INTERVAL '1' MINUTE", i, i+1))
		}
		explained := newPlanScript(t).run("SELECT s0.id FROM " + strings.Join(streams, ", ") +
			" WHERE " + strings.Join(links[:count-1], " AND "))
		if strings.Contains(explained, "unbounded") || strings.Contains(explained, "inner join  [") {
			t.Errorf("%d streams:\n%s", count, explained)
		}
	}
}
