package export

import (
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/plan/tree"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/planner"
)

// bound is a query as it was written, and how it would run here.
type bound struct {
	*planner.Plan
	streaming, endless bool
}

// bind plans a statement twice: in full, which finds all that is wrong with it, and for writing out.
func (e *Exporter) bind(planWith func(*planner.Planner) (*planner.Plan, error)) (bound, error) {
	p := e.planner()
	full, err := planWith(p)
	if err != nil {
		return bound{}, err
	}
	p.BindOnly, p.Simplify = true, true
	logical, err := planWith(p)
	if err != nil {
		return bound{}, err
	}
	for _, warning := range logical.Warnings {
		e.warn("%s", warning)
	}
	return bound{Plan: logical, streaming: full.Streaming, endless: reads(logical.Root, isEndless)}, nil
}

func reads(root plan.Node, test func(*schema.Table) bool) bool {
	return tree.Any(root, func(node plan.Node) bool {
		scan, ok := node.(*plan.Scan)
		return ok && test(scan.Table)
	})
}

func isEndless(table *schema.Table) bool { return table.Connector.Traits().Endless }
func isStream(table *schema.Table) bool  { return table.Stream }

func isKeyedChangelog(table *schema.Table) bool {
	return table.Key != nil && table.Connector.Traits().Gives == connector.Retractions
}

// needsStream reports whether Flink's batch mode is unable to run the query.
func (b bound) needsStream() bool {
	return b.endless || reads(b.Root, func(table *schema.Table) bool { return !table.AppendOnly() }) ||
		tree.Any(b.Root, func(node plan.Node) bool {
			join, isJoin := node.(*plan.Join)
			window, isWindow := node.(*plan.Window)
			return isJoin && join.AsOf != nil && !join.AsOfNow || isWindow && window.Kind == plan.Session
		})
}

// prepare gives Flink the settings that some queries, which run together, depend on.
func (e *Exporter) prepare(streaming bool, queries ...bound) {
	e.shareChanged()
	if !streaming {
		e.tell(modeKey, batchMode)
		return
	}
	e.tell(modeKey, streamingMode)
	for _, query := range queries {
		if reads(query.Root, isKeyedChangelog) {
			e.suggest(duplicatesKey, "true") // so that changes apply by key
		}
		if query.endless && query.Target != nil {
			e.share(checkpointKey) // a file sink on Flink shows its rows only at a checkpoint
		}
	}
}

func (e *Exporter) runnable(node ast.Statement) (Statement, error) {
	switch node := node.(type) {
	case *ast.QueryStatement:
		return e.query(node)
	case *ast.Insert:
		return e.job(node)
	case *ast.StatementSet:
		return e.job(node.Inserts...)
	default:
		return Statement{}, e.statement(node) // which refuses it
	}
}

func (e *Exporter) explain(node *ast.Explain) error {
	if node.Analyze {
		return diag.Errorf(0, "Flink has no EXPLAIN ANALYZE").
			WithHint("write EXPLAIN, or watch the job in Flink's web UI")
	}
	statement, err := e.runnable(node.Statement)
	sql := "EXPLAIN " + strings.TrimPrefix(statement.SQL, "EXECUTE ")
	e.Statements = append(e.Statements, Statement{SQL: sql, Kind: Text})
	return err
}

func (e *Exporter) query(node *ast.QueryStatement) (Statement, error) {
	b, err := e.bind(func(p *planner.Planner) (*planner.Plan, error) { return p.Query(e.ctx, node) })
	if err != nil {
		return Statement{}, err
	}
	streaming := b.streaming || b.needsStream()
	if !b.streaming && streaming {
		e.warn("Flink's batch mode has no changes, versions, sessions or endless input, " +
			"so a result that is a table here is a changelog there")
	}
	q := e.newQuery(streaming)
	sql := q.write(b.Root, b.Root.Columns(), shown)
	e.prepare(streaming, b)
	return Statement{SQL: sql, Kind: Query, Changelog: streaming, Endless: b.endless}, q.fault
}

// declareView tells Flink of a view, for whoever goes on in its session. The exported queries have
// their views written out, so one that cannot stand alone on Flink is no reason to stop.
func (e *Exporter) declareView(o *object) error {
	p := e.planner()
	p.BindOnly, p.Simplify = true, true
	logical, err := p.Query(e.ctx, &ast.QueryStatement{Query: o.query})
	if err != nil {
		return err
	}
	columns := slices.Clone(logical.Root.Columns())
	for i, column := range o.table.Columns {
		columns[i] = &expr.Column{ID: columns[i].ID, Name: column.Name, Of: column.Type}
	}
	q := e.newQuery(reads(logical.Root, isStream))
	sql := q.write(logical.Root, columns, viewed)
	if q.fault == nil {
		if q.streaming && e.told[modeKey] == batchMode {
			e.tell(modeKey, streamingMode) // in batch mode Flink fails on a view that has an event time
		}
		e.command("CREATE %s %s AS\n%s", o.kind("VIEW"), quoteName(o.name), sql)
	} else {
		e.warn("view %s is left out: %v", o.table.Name, q.fault)
	}
	return nil
}

func (e *Exporter) job(inserts ...*ast.Insert) (Statement, error) {
	var queries []bound
	streaming, overwrites := false, false
	for _, insert := range inserts {
		b, err := e.bind(func(p *planner.Planner) (*planner.Plan, error) { return p.Insert(e.ctx, insert) })
		if err != nil {
			return Statement{}, err
		}
		queries, streaming, overwrites = append(queries, b), streaming || b.streaming, overwrites || insert.Overwrite
	}
	needsStream := slices.ContainsFunc(queries, bound.needsStream)
	if overwrites && needsStream {
		return Statement{}, diag.Errorf(0,
			"Flink runs INSERT OVERWRITE only in batch mode, which cannot run this query").
			WithHint("write INSERT INTO")
	}
	streaming = needsStream || streaming && !overwrites
	var spelled []string
	for i, b := range queries {
		sql, err := e.insert(inserts[i], b, streaming)
		if err != nil {
			return Statement{}, err
		}
		spelled = append(spelled, sql)
	}
	e.prepare(streaming, queries...)
	sql := spelled[0]
	if len(spelled) > 1 {
		sql = "EXECUTE STATEMENT SET BEGIN\n" + strings.Join(spelled, "\n; ") + "\n; END"
	}
	endless := slices.ContainsFunc(queries, func(b bound) bool { return b.endless })
	return Statement{SQL: sql, Kind: Job, Endless: endless}, nil
}

func (e *Exporter) insert(node *ast.Insert, b bound, streaming bool) (string, error) {
	target, err := e.objectOf(b.Target, node.Table.Pos)
	if err != nil {
		return "", err
	}
	if target.headerColumn != "" {
		return "", diag.Errorf(node.Table.Pos, "%s has a CSV header, so Flink can only read it", b.Target.Name).
			WithHint("declare it in the script that writes it")
	}
	q := e.newQuery(streaming)
	record, err := q.inDeclaredOrder(b.Root, b.Target)
	if err != nil {
		return "", err
	}
	use, verb := written, "INSERT INTO "
	if b.Target.Takes() == connector.AppendOnly {
		use = appended
	}
	if node.Overwrite {
		verb = "INSERT OVERWRITE "
	}
	sql := q.write(record, record.Columns(), use)
	if action := node.Conflict.Action; action != "" {
		e.warn("ON CONFLICT needs Flink 2.3, where DO NOTHING and DO ERROR also need a watermark on every input")
		sql += "\nON CONFLICT " + string(action)
	}
	return verb + quoteName(target.name) + "\n" + sql, q.fault
}

// inDeclaredOrder gives every column of a table that can be written, with its declared type.
func (q *query) inDeclaredOrder(record plan.Node, table *schema.Table) (plan.Node, error) {
	project := &plan.Project{Unary: tree.Over(record)}
	for _, column := range table.Columns {
		if column.Computed != nil || column.Virtual {
			continue
		}
		var value expr.Expr = expr.Null(column.Type)
		i := slices.IndexFunc(record.Columns(), func(c *expr.Column) bool { return c.Name == column.Name })
		if i >= 0 {
			var err error
			value, err = expr.NewCast(record.Columns()[i], column.Type, false)
			if err != nil {
				return nil, err
			}
		}
		project.Exprs = append(project.Exprs, value)
		project.Output = append(project.Output, &expr.Column{ID: q.newID(), Name: column.Name, Of: column.Type})
	}
	return project, nil
}
