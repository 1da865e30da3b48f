package bind

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
)

// approximateCount is computed exactly, since no sketch can retract a value.
const approximateCount = "APPROX_COUNT_DISTINCT"

var aggregateFuncs = map[string]plan.AggregateFunc{
	"COUNT": plan.Count, "SUM": plan.Sum, "AVG": plan.Avg, "MIN": plan.Min, "MAX": plan.Max,
	"FIRST_VALUE": plan.FirstValue, "LAST_VALUE": plan.LastValue, "LISTAGG": plan.ListAgg, "STRING_AGG": plan.ListAgg,
	"STDDEV_POP": plan.StddevPop, "STDDEV_SAMP": plan.StddevSamp, "STDDEV": plan.StddevSamp,
	"VAR_POP": plan.VarPop, "VAR_SAMP": plan.VarSamp, "VARIANCE": plan.VarSamp,
	"ARRAY_AGG": plan.ArrayAgg, "COLLECT": plan.Collect,
	"BOOL_AND": plan.Min, "BOOL_OR": plan.Max,
	"PERCENTILE": plan.Percentile, "JSON_ARRAYAGG": plan.JSONArrayAgg, "JSON_OBJECTAGG": plan.JSONObjectAgg,
	approximateCount: plan.Count,
}

func isAggregate(call *ast.Call) bool {
	_, ok := aggregateFunc(call.Name)
	return ok && call.Over == nil
}

// grouping is the aggregation of one query block.
type grouping struct {
	node *plan.Aggregate
	// input binds keys and arguments, and below computes them.
	input *scope
	below *host
	// keys are the groups that are not plain columns.
	keys      []computation
	ungrouped columnSet
	// uses holds where each column was last named, to point at one that turns out to be ungrouped.
	uses map[expr.ColumnID]diag.Pos
	// closed is set once a node above has fixed the columns that it passes on.
	closed bool

	// sets has the members of each grouping set, which are among keyColumns. With several sets, setNumber tells
	// them apart, and masks has the group columns that stand for the keys which some set lacks.
	sets       []columnSet
	keyColumns []*expr.Column
	setNumber  *expr.Column
	masks      map[expr.ColumnID]*expr.Column
	// window is that of GROUP BY TUMBLE(..) or the like, or nil. It goes by windowTime.
	window     *plan.Window
	windowTime expr.Expr
}

// group aggregates rows if the block calls for that, and leaves s as the scope above the aggregation.
func (s *scope) group(rows plan.Node, block *ast.Select, items []item, late []ast.Expr) (plan.Node, error) {
	calls := findCalls(late, func(call *ast.Call) bool { return isAggregate(call) && s.aggregateOwner(call) == s })
	if len(calls) == 0 && len(block.GroupBy) == 0 && block.Having == nil {
		return rows, nil
	}
	below := s.newHost(rows)
	g := &grouping{
		node: &plan.Aggregate{Unary: above(rows, block.Pos)}, below: below, input: s.in("GROUP BY", below),
		ungrouped: setOf(rows.Columns()), uses: map[expr.ColumnID]diag.Pos{},
	}
	g.input.computed = nil
	if err := g.addKeys(g.input.withAliases(block.Items), block.GroupBy, items, s.computed); err != nil {
		return nil, err
	}
	g.input.clause, s.grouping = "another aggregate", g
	for _, call := range calls {
		column, err := g.addCall(call)
		if err != nil {
			return nil, err
		}
		s.computed[call] = column
	}
	return g.node, nil
}

// addKey groups by an expression, an alias or a position. It returns what the key stands for, as written.
func (g *grouping) addKey(s *scope, key ast.Expr, items []item) (ast.Expr, *expr.Column, error) {
	meant := item{written: key}
	if place, ok, err := position("GROUP BY", key, len(items)); err != nil {
		return nil, nil, err
	} else if ok {
		meant = items[place]
	}
	if name, ok := key.(*ast.Name); ok && s.aliasOf(name) != nil {
		meant.written = s.aliasOf(name)
	}
	value, err := s.item(meant)
	if err != nil {
		return nil, nil, err
	}
	column := g.compute(value)
	if plan.IndexOf(g.node.Groups, column.ID) < 0 {
		g.node.Groups = append(g.node.Groups, column)
		delete(g.ungrouped, column.ID)
		if _, isCall := value.(*expr.Call); isCall {
			g.keys = append(g.keys, computation{value: value, column: column})
		}
	}
	return meant.written, column, checkWidth(key.Position(), len(g.node.Groups))
}

func (g *grouping) compute(value expr.Expr) *expr.Column {
	column := g.below.compute(value)
	g.node.Input = g.below.node
	return column
}

func (g *grouping) noteUse(value expr.Expr, pos diag.Pos) {
	if g != nil {
		for _, column := range expr.Columns(value) {
			g.uses[column.ID] = pos
		}
	}
}

// lift rewrites an expression over the input as one over the groups. A nil g leaves it as it is.
func (g *grouping) lift(e expr.Expr) (expr.Expr, error) {
	if g == nil {
		return e, nil
	}
	switch e := e.(type) {
	case *expr.Column:
		if g.ungrouped[e.ID] {
			return nil, diag.GroupingError.Errorf(g.uses[e.ID], "column %q is neither grouped nor aggregated", e.Name).
				WithHint("add it to GROUP BY, or use an aggregate such as MAX(%s)", e.Name)
		}
		return g.masked(e), nil
	case *expr.Call:
		if column := findComputed(g.keys, e); column != nil {
			return g.masked(column), nil
		}
		args, err := each(e.Args, g.lift)
		return &expr.Call{Name: e.Name, Args: args, Of: e.Of}, err
	}
	return e, nil
}

// aggregateOwner returns the scope whose rows a call aggregates: the nearest whose columns it names.
func (s *scope) aggregateOwner(call *ast.Call) *scope {
	named := map[*scope]bool{}
	ast.Walk(call, func(part ast.Expr) bool {
		if name, ok := part.(*ast.Name); ok {
			owner, _, _ := s.owner(name)
			named[cmp.Or(owner, s)] = true
		}
		return true
	})
	for owner := s; owner != nil && !hasSubquery(call); owner = owner.parent {
		if named[owner] {
			return owner
		}
	}
	return s
}

// aggregate binds a call that its own block has not computed: one of an enclosing query, or a misplaced one.
func (s *scope) aggregate(call *ast.Call) (expr.Expr, error) {
	owner := s.aggregateOwner(call)
	if owner.grouping != nil && !owner.grouping.closed {
		return owner.grouping.addCall(call)
	}
	err := diag.GroupingError.Errorf(call.Pos, "the aggregate %s is not allowed in %s", call.Name, owner.clause)
	switch {
	case owner != s:
		return nil, diag.GroupingError.Errorf(call.Pos,
			"%s reads only columns of an enclosing query, which cannot aggregate them here", call.Name).
			WithHint("compute it in a subquery or CTE of its own")
	case s.clause == "WHERE":
		return nil, err.WithHint("filter on an aggregate with HAVING, after GROUP BY")
	default:
		return nil, err.WithHint("compute it in a subquery")
	}
}

func (g *grouping) addCall(written *ast.Call) (*expr.Column, error) {
	function, _ := aggregateFunc(written.Name)
	call := plan.AggregateCall{Func: function, Distinct: written.Distinct || written.Name == approximateCount}
	call.KeepsNulls = call.Func == plan.ArrayAgg && !written.IgnoreNulls
	arg, err := g.argument(written, &call)
	if err == nil && written.OrderBy != nil {
		arg, err = g.sortedArgument(written, &call, arg)
	}
	if err != nil {
		return nil, at(written.Pos, err)
	}
	if written.Filter != nil {
		filter, err := g.input.in("FILTER", g.below).condition(written.Filter)
		if err != nil {
			return nil, err
		}
		call.Filter = g.compute(filter)
		if arg != nil && expr.CanFail(arg) {
			// A row that the filter leaves out must not fail.
			arg = &expr.Call{Name: expr.Case, Args: []expr.Expr{filter, arg, expr.Null(arg.Type())}, Of: arg.Type()}
		}
	}
	if arg != nil {
		call.Arg = g.compute(arg)
	}
	for _, known := range g.node.Calls {
		call.Output = known.Output
		if call == known {
			return known.Output, nil
		}
	}
	call = g.input.withOutput(call)
	g.node.Calls = append(g.node.Calls, call)
	return call.Output, checkWidth(written.Pos, len(g.node.Calls))
}

// argument binds what a call aggregates, which is nil for COUNT(*), and sets the call's separator.
func (g *grouping) argument(written *ast.Call, call *plan.AggregateCall) (expr.Expr, error) {
	args := written.Args
	if call.Func == plan.ListAgg {
		call.Separator = ","
	}
	switch {
	case call.Func == plan.Percentile:
		return g.percentileArgument(written, call)
	case call.Func == plan.JSONArrayAgg, call.Func == plan.JSONObjectAgg:
		return g.jsonArgument(written, call)
	case call.Func == plan.Registered:
		return g.registeredArgument(written, call)
	case call.Func == plan.Count && written.Star && written.Name != approximateCount:
		return nil, nil
	case call.Func == plan.Count && len(args) > 1:
		return g.allKnown(args)
	case call.Func == plan.ListAgg && len(args) == 2:
		separator, err := g.input.constant("a separator", args[1])
		if err != nil {
			return nil, err
		}
		if separator.Of.Kind != types.KindString {
			return nil, diag.DatatypeMismatch.Errorf(args[1].Position(), "the separator of %s must be text, not %s",
				written.Name,
				separator.Of)
		}
		call.Separator = separator.Value.Bytes
	case len(args) != 1:
		return nil, diag.Errorf(written.Pos, "%s takes one argument", written.Name).
			WithHint("write %s(column), or COUNT(*) to count rows", written.Name)
	}
	arg, err := g.input.bind(args[0])
	if err != nil {
		return nil, err
	}
	return asArgument(written.Name, call.Func, arg)
}

// allKnown binds the arguments of COUNT(a, b) as one ROW, which is NULL if any of them is.
func (g *grouping) allKnown(args []ast.Expr) (expr.Expr, error) {
	known := &ast.Call{Pos: args[0].Position(), Name: ast.And}
	for _, arg := range args {
		known.Args = append(known.Args, &ast.Call{Pos: known.Pos, Name: ast.IsNotNull, Args: []ast.Expr{arg}})
	}
	row := &ast.Call{Pos: known.Pos, Name: ast.Row, Args: args}
	return g.input.bind(&ast.Case{Pos: known.Pos, Whens: []ast.When{{Condition: known, Result: row}}})
}

func asArgument(name string, f plan.AggregateFunc, arg expr.Expr) (expr.Expr, error) {
	if strings.HasPrefix(name, "BOOL_") {
		return expr.Coerce(arg, types.Boolean)
	}
	t := arg.Type()
	switch f {
	case plan.Count, plan.Min, plan.Max, plan.FirstValue, plan.LastValue, plan.ArrayAgg, plan.Collect:
		return arg, nil
	case plan.ListAgg:
		return expr.NewCast(arg, types.String, false)
	}
	switch {
	case !t.IsNumeric() && t.Kind != types.KindNull:
		return nil, diag.DatatypeMismatch.Errorf(0, "%s needs a number, but this is %s", name, t).
			WithHint("convert it with CAST, or count rows with COUNT")
	case f != plan.Sum && f != plan.Avg:
		return expr.Coerce(arg, types.Double)
	case t.Kind == types.KindNull:
		return expr.Coerce(arg, types.Int)
	default:
		return arg, nil
	}
}

// withOutput gives a call its column.
func (b *Binder) withOutput(call plan.AggregateCall) plan.AggregateCall {
	const leastAverageScale = 6
	arg, t := "*", types.BigInt
	if call.Arg != nil {
		arg, t = call.Arg.Name, call.Arg.Of
	}
	switch {
	case call.Func == plan.Count, call.Func == plan.Sum && t.IsInteger():
		t = types.BigInt
	case call.Func == plan.ArrayAgg, call.Func == plan.Collect, call.Func == plan.ListAgg:
		t = gatheredType(call)
	case call.Func == plan.JSONArrayAgg, call.Func == plan.JSONObjectAgg:
		t = types.String
	case call.Func == plan.Percentile:
		t = call.Fractions.Of
	case call.Func == plan.Registered:
		t = expr.FindRegistered(call.Program.Name).Result
	case call.Func == plan.Sum && t.Kind == types.KindDecimal:
		t = types.Decimal(types.MaxDecimalPrecision, t.Scale)
	case call.Func == plan.Avg && t.Kind == types.KindDecimal:
		t = types.Decimal(types.MaxDecimalPrecision, max(t.Scale, leastAverageScale))
	}
	if call.Distinct {
		arg = "DISTINCT " + arg
	}
	call.Output = b.ids.Column(fmt.Sprintf("%s(%s)", call.FuncName(), arg), t)
	return call
}
