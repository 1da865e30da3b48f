package bind

import (
	"slices"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// sortedArgument applies the ORDER BY inside a call. It returns the argument of a plan.AggregateCall that is Sorted.
func (g *grouping) sortedArgument(written *ast.Call, call *plan.AggregateCall, value expr.Expr) (expr.Expr, error) {
	if call.Func != plan.ArrayAgg && call.Func != plan.ListAgg && call.Func != plan.JSONArrayAgg {
		return nil, diag.NotSupported.Errorf(written.Pos, "%s takes no ORDER BY", written.Name).
			WithHint("only those that make lists do; the first by some order is ARRAY_AGG(x ORDER BY ..)[1]")
	}
	unconverted, err := g.input.bind(written.Args[0])
	if err != nil {
		return nil, err
	}
	var keys []expr.Expr
	var orders []vector.Order
	for _, item := range written.OrderBy {
		key, err := g.input.bind(item.Expr)
		if err != nil {
			return nil, err
		}
		keys, orders = append(keys, key), append(orders, sortKey(nil, item).Order)
	}
	isOther := func(key expr.Expr) bool { return !expr.Same(key, unconverted) }
	if i := slices.IndexFunc(keys, isOther); call.Distinct && i >= 0 {
		return nil, diag.Errorf(written.OrderBy[i].Expr.Position(),
			"with DISTINCT, %s can be ordered only by its own argument", written.Name).
			WithHint("group by the argument in a subquery, and order by an aggregate of this")
	}
	pair, err := expr.NewCall(expr.Row, expr.SortKey(keys, orders), value)
	if err != nil {
		return nil, err
	}
	keepsNulls := call.KeepsNulls
	call.Sorted, call.KeepsNulls = true, false
	if keepsNulls {
		return pair, nil
	}
	return expr.NewCall(expr.Case, test(expr.IsNotNull, value), pair)
}

// gatheredType returns the type of ARRAY_AGG, COLLECT or LISTAGG.
func gatheredType(call plan.AggregateCall) types.Type {
	value := call.Arg.Of
	if call.Sorted {
		value = value.Fields[1].Type
	}
	switch call.Func {
	case plan.ArrayAgg:
		return types.Array(value)
	case plan.Collect:
		return types.Multiset(value)
	default:
		return value
	}
}
