package export

import (
	"strings"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
)

func (q *query) readWatermark(read *plan.ReadWatermark) *block {
	b := q.upTo(filtered, read.Input, read.Time)
	sql := q.literal(expr.Null(read.Watermark.Of))
	if q.streaming {
		if !b.scope[read.Time.ID].rowtime {
			q.refuse("on Flink, %s is no longer an event time where CURRENT_WATERMARK needs it", read.Time.Name)
		}
		q.warn("CURRENT_WATERMARK on Flink depends on when watermarks were emitted")
		sql = "CURRENT_WATERMARK(" + b.scope[read.Time.ID].sql + ")"
	}
	b.scope[read.Watermark.ID] = term{sql: sql}
	return b
}

func (s *speller) refuseRegistered(name string) {
	s.refuse("%s is a function in Go, which Flink cannot call", name).WithHint("write it in SQL, with CREATE FUNCTION")
}

// needsFilterForEmptyRow reports whether a call would take a row of NULLs in, and cannot be given a FILTER.
func needsFilterForEmptyRow(call plan.AggregateCall) bool {
	return call.Func == plan.JSONObjectAgg || call.Func == plan.JSONArrayAgg && call.KeepsNulls
}

// aggregateArguments writes what stands in the parentheses of an aggregate whose Arg, spelled as arg, is not all.
func (q *query) aggregateArguments(call plan.AggregateCall, arg string) string {
	field := func(i int) string { return "(" + arg + ")." + quoteName(call.Arg.Of.Fields[i].Name) }
	onNull := " ABSENT ON NULL"
	if call.KeepsNulls {
		onNull = " NULL ON NULL"
	}
	if (call.Filter != nil || call.Distinct) && (call.Func == plan.JSONArrayAgg || call.Func == plan.JSONObjectAgg) {
		q.refuse("Flink's %s takes no FILTER or DISTINCT", call.Func).WithHint("choose the rows in a subquery")
	}
	switch call.Func {
	case plan.Registered:
		q.refuseRegistered(call.Program.Name)
	case plan.Percentile:
		if call.Arg.Of.Kind == types.KindRow {
			return field(0) + ", " + q.literal(call.Fractions) + ", " + field(1)
		}
		return arg + ", " + q.literal(call.Fractions)
	case plan.JSONArrayAgg:
		return arg + onNull
	case plan.JSONObjectAgg:
		if call.IsJSON {
			q.refuse("a JSON_OBJECTAGG of JSON_OBJECT or the like is not exported: Flink would quote the values").
				WithHint("aggregate a ROW or an ARRAY")
		}
		return "KEY " + field(0) + " VALUE " + field(1) + onNull
	}
	return arg
}

// createFunction tells Flink nothing, since each call is written out as the function's body.
func (e *Exporter) createFunction(node *ast.CreateFunction) error {
	name := strings.ToUpper(node.Name.Name)
	switch old := e.functions[name]; {
	case old == nil, node.OrReplace:
	case node.IfNotExists, old.Definition == node.Definition:
		return nil
	default:
		return diag.DuplicateFunction.Errorf(node.Name.Pos, "function %s already exists", node.Name.Name)
	}
	if e.functions[name] != nil && e.catalog.find(func(o *object) bool { return o.query != nil }) != nil {
		e.warn("a view on Flink keeps the body that a function had when the view was made")
	}
	e.functions[name] = node
	return e.planner().CheckFunction(e.ctx, node)
}

func (e *Exporter) dropFunction(node *ast.Drop) error {
	name := strings.ToUpper(node.Name.Name)
	if e.functions[name] == nil && !node.IfExists {
		return diag.UndefinedFunction.Errorf(node.Name.Pos, "there is no function named %q", node.Name.Name)
	}
	delete(e.functions, name)
	return nil
}

func (e *Exporter) definedFunction(name string) (*ast.CreateFunction, error) {
	return e.functions[name], nil
}
