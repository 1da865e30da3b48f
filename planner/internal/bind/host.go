package bind

import (
	"slices"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
)

// host is the rows over which a clause is computed. It grows as the clause is bound: by a join for
// each subquery, and by a column for each value that an operator needs as one.
type host struct {
	*Binder
	node plan.Node
	// base is node before it grew.
	base     plan.Node
	computed []computation
	// top is the last projection that compute made.
	top *plan.Project
}

// computation is a value, and the column that holds it.
type computation struct {
	value  expr.Expr
	column *expr.Column
}

func findComputed(known []computation, value expr.Expr) *expr.Column {
	for _, candidate := range known {
		if expr.Same(candidate.value, value) {
			return candidate.column
		}
	}
	return nil
}

func (b *Binder) newHost(node plan.Node) *host { return &host{Binder: b, node: node, base: node} }

// compute returns a column of the rows that holds value.
func (h *host) compute(value expr.Expr) *expr.Column {
	if column, ok := value.(*expr.Column); ok && plan.IndexOf(h.node.Columns(), column.ID) >= 0 {
		return column
	}
	if column := findComputed(h.computed, value); column != nil {
		return column
	}
	if h.node != h.top {
		h.top = selected(h.node, h.node.Columns())
		h.node = h.top
	}
	column := h.columnFor(nameOf(value), value)
	addColumn(h.top, column, value)
	h.computed = append(h.computed, computation{value: value, column: column})
	return column
}

// isReadBy reports whether a subquery is correlated with the rows.
func (h *host) isReadBy(subquery plan.Node) bool { return len(h.correlate(subquery).columns) > 0 }

// join joins a subquery to the rows, each of which meets what the subquery gives for it.
func (h *host) join(kind plan.JoinKind, subquery plan.Node, condition expr.Expr) {
	right, conditions := h.decorrelate(subquery, nil)
	h.node = joined(kind, h.node, right, append(conditions, condition)...)
}

// joinTotals joins an aggregation without groups, and says how to read its results.
func (h *host) joinTotals(totals *plan.Aggregate) substitution {
	right, conditions := h.decorrelate(totals, totals)
	if len(conditions) == 0 {
		h.node = joined(plan.Inner, h.node, right)
		return nil
	}
	h.node = joined(plan.Left, h.node, right, conditions...)
	values := substitution{}
	for _, call := range totals.Calls {
		values[call.Output.ID] = overNoRows(call, totals.Calls)
	}
	return values
}

// overNoRows reads a call's result after an outer join, which leaves NULL where there was no group.
func overNoRows(call plan.AggregateCall, all []plan.AggregateCall) expr.Expr {
	switch call.Func {
	case plan.Count, plan.Collect:
		return coalesce(call.Output, &expr.Literal{Of: call.Output.Of}) // zero, or empty
	case plan.JSONArrayAgg:
		return coalesce(call.Output, expr.Text("[]"))
	case plan.JSONObjectAgg:
		return coalesce(call.Output, expr.Text("{}"))
	case plan.Registered:
		noGroup := test(expr.IsNull, all[slices.IndexFunc(all, countsRows)].Output)
		empty := expr.FindRegistered(call.Program.Name).EmptyResult()
		return &expr.Call{Name: expr.Case, Args: []expr.Expr{noGroup, empty, call.Output}, Of: empty.Of}
	default:
		return call.Output
	}
}

func countsRows(call plan.AggregateCall) bool { return call.Arg == nil && call.Filter == nil }
