//go:build unix

package crash

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/settings"
	"github.com/streamsql/streamsql/planner"
	"github.com/streamsql/streamsql/sql"
)

// Format 1 stored no plans, so its jobs and views are planned again, as written. The golden files have
// the stores that the release of format 1 gave each. They are never written again: a difference means
// that a user's state would be read under another layout.
func TestQueriesPlannedAsWrittenHaveTheLayoutsOfFormat1(t *testing.T) {
	for _, name := range []string{"jobs", "views", "spilled", "followed"} {
		t.Run(name, func(t *testing.T) {
			want, err := os.ReadFile("testdata/format1/" + name + ".layouts")
			must(t, err)
			f := unpack(t, "testdata/format1/"+name+".zip")
			t.Chdir(f.dir)
			got := layoutsOf(t, string(f.read("tables.sql"))+string(f.read("setup.sql"))+string(f.read("jobs.sql")))
			if difference := gocmp.Diff(string(want), got); difference != "" {
				t.Errorf("the layouts differ (-format 1 +now):\n%s", difference)
			}
		})
	}
}

// scriptCatalog is what a script has declared so far.
type scriptCatalog struct {
	tables  map[string]*schema.Table
	queries map[*schema.Table]*ast.Query
}

func (c scriptCatalog) Table(name string) (*schema.Table, error)         { return c.tables[name], nil }
func (c scriptCatalog) ViewQuery(view *schema.Table) (*ast.Query, error) { return c.queries[view], nil }
func (c scriptCatalog) Names() []string                                  { return nil }

func layoutsOf(t *testing.T, text string) string {
	initial := settings.Default()
	initial.JoinReorder, initial.Format1 = false, true
	current, names := initial, scriptCatalog{map[string]*schema.Table{}, map[*schema.Table]*ast.Query{}}
	p := &planner.Planner{Catalog: names, Settings: &current}
	var out strings.Builder
	insert := func(statement *ast.Insert) {
		planned, err := p.Insert(t.Context(), statement)
		must(t, err)
		if planned.Target.Kind == schema.External {
			writeLayouts(&out, planned.Target.Name, planned.Root)
		}
	}
	for script := sql.NewScript(text); ; {
		statement, err := script.Next()
		if errors.Is(err, io.EOF) {
			return out.String()
		}
		must(t, err)
		switch statement := statement.(type) {
		case *ast.Set:
			must(t, current.Set(statement.Option.Key, statement.Option.Value))
		case *ast.Reset:
			must(t, current.Reset(statement.Key.Name, &initial))
		case *ast.CreateTable:
			names.tables[statement.Name.Name], err = p.Table(t.Context(), statement)
			must(t, err)
		case *ast.CreateView:
			view, _, err := p.View(t.Context(), statement)
			must(t, err)
			names.tables[view.Name], names.queries[view] = view, statement.Query
			if statement.Materialized {
				planned, err := p.Continuous(t.Context(), statement.Query)
				must(t, err)
				view.Kind, view.Key = schema.MaterializedView, planned.Key
				writeLayouts(&out, view.Name, planned.Root)
			}
		case *ast.Insert:
			insert(statement)
		case *ast.StatementSet:
			for _, one := range statement.Inserts {
				insert(one)
			}
		}
	}
}

// writeLayouts spells what decides the stored bytes of each of a plan's stateful operators.
func writeLayouts(out io.Writer, name string, root plan.Node) {
	fmt.Fprintf(out, "%s\n", name)
	plan.Walk(root, func(node plan.Node) {
		layout := layoutOf(node)
		if layout == "" || !node.Props().Streaming {
			return
		}
		fmt.Fprintf(out, "  %s\n", layout)
		for _, input := range node.Inputs() {
			fmt.Fprintf(out, "    from %s updating=%t\n", spell((*input).Columns()...), (*input).Props().Updating)
		}
	})
}

func layoutOf(node plan.Node) string {
	switch n := node.(type) {
	case *plan.Join:
		layout := fmt.Sprintf("%s %s on %s = %s testing %s giving %s", n.Algorithm, n.Kind,
			spell(n.KeyColumns(plan.LeftSide)...), spell(n.KeyColumns(plan.RightSide)...),
			spell(expr.Columns(n.Condition)...), spell(n.Columns()...))
		for _, store := range n.Stores {
			layout += fmt.Sprintf("\n    store unique=%t expiry=%s span=%s ttl=%s",
				store.Unique, spell(expr.Columns(store.Expiry)...), store.Span, store.TTL)
		}
		return layout
	case *plan.Aggregate:
		return "Aggregate by " + spell(n.Groups...) + spellCalls(n.Calls)
	case *plan.WindowAggregate:
		kind := cmp.Or(n.Windowing, &plan.Windowing{}).Kind
		return fmt.Sprintf("WindowAggregate %s by %s%s", kind, spell(n.Groups...), spellCalls(n.Calls))
	case *plan.Window:
		return fmt.Sprintf("Window %s by %s", n.Kind, spell(n.Partition...))
	case *plan.Rank:
		layout := fmt.Sprintf("Rank %s strategy=%d keep=%d by %s", n.Func, n.Strategy, n.Keep, spell(n.Partition...))
		for _, key := range n.Order {
			layout += fmt.Sprintf(" order %s descending=%t", spell(key.Column), key.Descending)
		}
		return layout
	case *plan.Normalize:
		return "Normalize by " + spell(n.Key...)
	case *plan.Upsert:
		return "Upsert by " + spell(n.Key...)
	case *plan.AwaitWindow, *plan.MiniBatch, *plan.Limit:
		return strings.TrimPrefix(fmt.Sprintf("%T", node), "*plan.")
	default:
		return ""
	}
}

// spell gives each column's name and what its values are stored as.
func spell(columns ...*expr.Column) string {
	var spelled []string
	for _, column := range columns {
		if column == nil {
			continue
		}
		stored := column.Of.Kind.String()
		if column.Of.Scale > 0 {
			stored += fmt.Sprint("/", column.Of.Scale)
		}
		spelled = append(spelled, column.Name+" "+stored)
	}
	return "(" + strings.Join(spelled, ", ") + ")"
}

func spellCalls(calls []plan.AggregateCall) (spelled string) {
	for _, call := range calls {
		spelled += fmt.Sprintf("\n    %s%s distinct=%t", call.Func, spell(call.Arg, call.Filter), call.Distinct)
	}
	return spelled
}
