package bind

import (
	"cmp"
	"slices"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
)

// overFuncs are the functions that exist only with OVER.
var overFuncs = map[string]plan.OverFunc{
	"LAG": plan.OverShift, "LEAD": plan.OverShift,
	"ROW_NUMBER": plan.OverRowNumber, "RANK": plan.OverRank, "DENSE_RANK": plan.OverDenseRank,
	"PERCENT_RANK": plan.OverPercentRank, "CUME_DIST": plan.OverCumeDist, "NTILE": plan.OverNtile,
}

// overClauses binds the window functions of one query block.
type overClauses struct {
	*scope
	// below computes what the windows read.
	below *host
	nodes []*plan.Over
}

// windowFunctions computes the calls with OVER among exprs, with one node for each partitioning and order. A ranking
// function that shares its window with no other kind is left to ranks, since a filter can make a top-N of it.
func (s *scope) windowFunctions(rows plan.Node, exprs []ast.Expr) (plan.Node, error) {
	calls := findCalls(exprs, func(call *ast.Call) bool { return call.Over != nil })
	others := slices.DeleteFunc(slices.Clone(calls), isRank)
	if len(others) == 0 {
		return s.ranks(rows, exprs)
	}
	below := s.newHost(rows)
	o := &overClauses{scope: s.in("a window function", below), below: below}
	values := map[*ast.Call]expr.Expr{}
	for _, call := range slices.Concat(others, slices.DeleteFunc(slices.Clone(calls), isNotRank)) {
		node, err := o.nodeFor(call)
		if err == nil && node != nil {
			values[call], err = o.function(node, call)
		}
		if err != nil {
			return nil, at(call.Pos, err)
		}
	}
	results := s.newHost(o.stack())
	for _, call := range calls {
		if values[call] != nil {
			s.computed[call] = results.compute(values[call])
		}
	}
	rows, err := s.ranks(results.node, exprs)
	if s.grouping != nil {
		s.grouping.closed = true
	}
	return rows, err
}

func isNotRank(call *ast.Call) bool { return !isRank(call) }

// stack puts the nodes above each other. Those that let a stream keep its event time go first, for the others to use.
func (o *overClauses) stack() plan.Node {
	turn := func(node *plan.Over) int {
		const keepsTime, delaysTime, appends, updates = 0, 1, 2, 3
		_, ahead := node.Extents()
		timed := len(node.Order) > 0 && !node.Order[0].Descending && o.timeKindOf(node.Order[0].Column) != plan.NotTime
		switch {
		case ahead.Whole || len(node.Order) > 0 && !timed:
			return updates
		case !ahead.ByValueAlone():
			return appends
		case ahead.PassesPeers():
			return delaysTime
		default:
			return keepsTime
		}
	}
	slices.SortStableFunc(o.nodes, func(a, b *plan.Over) int { return cmp.Compare(turn(a), turn(b)) })
	rows := o.below.node
	for _, node := range o.nodes {
		node.Input, rows = rows, node
	}
	return rows
}

// nodeFor returns the node of a call's window. For a ranking function it makes no new one, and may return nil.
func (o *overClauses) nodeFor(call *ast.Call) (*plan.Over, error) {
	if isRank(call) && hasSubquery(call) {
		return nil, nil // binding it twice would join the subquery twice
	}
	partition, order, err := o.windowKeys(call.Over, o.below)
	if err != nil {
		return nil, err
	}
	byClock := len(order) == 1 && !order[0].Descending && o.timeKindOf(order[0].Column) == plan.ProcessingTime
	if byClock && !hasDistance(call.Over.Frame) {
		order, byClock = nil, false // the order is that of arrival, in which no rows tie
	}
	for _, node := range o.nodes {
		if slices.Equal(node.Partition, partition) && slices.Equal(node.Order, order) {
			return node, nil
		}
	}
	if isRank(call) {
		return nil, nil
	}
	node := &plan.Over{Unary: above(nil, call.Pos), Partition: partition, Order: order, ByProcessingTime: byClock}
	o.nodes = append(o.nodes, node)
	return node, o.expand(call.Pos, nodeSize*len(o.nodes))
}

// windowKeys binds a window's PARTITION BY and ORDER BY as columns of h.
func (s *scope) windowKeys(window *ast.Window, h *host) (partition []*expr.Column, order []plan.SortKey, err error) {
	values, err := s.bindAll(window.PartitionBy)
	if err != nil {
		return nil, nil, err
	}
	for _, value := range values {
		partition = append(partition, h.compute(value))
	}
	for _, key := range window.OrderBy {
		value, err := s.bind(key.Expr)
		if err != nil {
			return nil, nil, err
		}
		order = append(order, sortKey(h.compute(value), key))
	}
	return partition, order, nil
}

// function adds a call to its node, and returns its value in terms of the node's columns.
func (o *overClauses) function(node *plan.Over, call *ast.Call) (expr.Expr, error) {
	kind, only := overFuncs[call.Name]
	switch {
	case !only:
		return o.aggregateOver(node, call)
	case call.Star || call.Distinct || call.Filter != nil:
		return nil, diag.Errorf(call.Pos, "%s is not an aggregate, so it takes no *, DISTINCT or FILTER", call.Name)
	case kind == plan.OverShift:
		return o.shift(node, call)
	default:
		return o.numbering(node, call, kind)
	}
}

func (o *overClauses) aggregateOver(node *plan.Over, call *ast.Call) (expr.Expr, error) {
	plain := *call
	plain.Over = nil
	if !isAggregate(&plain) {
		return nil, diag.UndefinedFunction.Errorf(call.Pos, "%s is not an aggregate or a window function", call.Name).
			WithHint("only those take OVER").Suggest(call.Name, Functions())
	}
	frame, err := o.frame(node, call.Over)
	if err != nil {
		return nil, err
	}
	// FIRST_VALUE and LAST_VALUE skip NULLs, but not a ROW that holds one.
	wraps := call.RespectNulls && len(call.Args) == 1 && (call.Name == "FIRST_VALUE" || call.Name == "LAST_VALUE")
	if wraps {
		plain.Args = []ast.Expr{&ast.Call{Pos: call.Pos, Name: ast.Row, Args: call.Args}}
	}
	value, err := o.addAggregate(node, &plain, frame)
	if err != nil || !wraps {
		return value, err
	}
	return expr.NewCall(expr.Field, value, expr.Int(0))
}

// addAggregate binds a call as GROUP BY would, and gives it a frame.
func (o *overClauses) addAggregate(node *plan.Over, call *ast.Call, frame plan.Frame) (expr.Expr, error) {
	g := &grouping{node: &plan.Aggregate{}, input: o.scope, below: o.below}
	value, err := g.addCall(call)
	if err != nil {
		return nil, err
	}
	for _, bound := range g.node.Calls {
		node.Calls = append(node.Calls, plan.OverCall{AggregateCall: bound, Frame: frame})
	}
	return value, checkWidth(call.Pos, len(node.Calls))
}

// shift binds LAG or LEAD, neither of which heeds a frame.
func (o *overClauses) shift(node *plan.Over, call *ast.Call) (expr.Expr, error) {
	if len(call.Args) == 0 || len(call.Args) > 3 {
		return nil, diag.Errorf(call.Pos, "%s takes a value, and perhaps an offset and a default", call.Name).
			WithHint("write %s(price, 1, 0) OVER (ORDER BY ts)", call.Name)
	}
	by := int64(1)
	if len(call.Args) > 1 {
		var err error
		by, err = o.rowOffset("the offset of "+call.Name, call.Args[1])
		if err != nil {
			return nil, err
		}
	}
	if call.Name == "LAG" {
		by = -by
	}
	value, err := o.shifted(node, call, by)
	if err != nil || len(call.Args) < 3 {
		return value, err
	}
	fallback, err := o.bind(call.Args[2])
	if err != nil {
		return nil, err
	}
	if _, constant := fallback.(*expr.Literal); !constant {
		fallback = o.below.compute(fallback)
	}
	found := value
	if !call.IgnoreNulls {
		found = o.addShift(node, expr.Bool(true), by)
	}
	return o.newCall(expr.Case, test(expr.IsNotNull, found), value, fallback)
}

func (o *overClauses) shifted(node *plan.Over, call *ast.Call, by int64) (expr.Expr, error) {
	nearest, next := &ast.Call{Pos: call.Pos, Args: call.Args[:1]}, plan.FrameBound{Offset: by}
	switch {
	case !call.IgnoreNulls || by == 0:
		value, err := o.bind(call.Args[0])
		if err != nil {
			return nil, err
		}
		return o.addShift(node, value, by), nil
	case by == -1:
		nearest.Name = "LAST_VALUE"
		return o.addAggregate(node, nearest, plan.Frame{Start: unbounded, End: next})
	case by == 1:
		nearest.Name = "FIRST_VALUE"
		return o.addAggregate(node, nearest, plan.Frame{Start: next, End: unbounded})
	default:
		return nil, diag.NotSupported.Errorf(call.Pos, "%s with IGNORE NULLS takes only the offset 1", call.Name).
			WithHint("filter out the NULLs first")
	}
}

func (o *overClauses) addShift(node *plan.Over, value expr.Expr, by int64) expr.Expr {
	name, only := "LAG", plan.FrameBound{Offset: by}
	if by > 0 {
		name = "LEAD"
	}
	call := plan.OverCall{Kind: plan.OverShift, N: by, Frame: plan.Frame{Start: only, End: only}}
	call.Arg = o.below.compute(value)
	call.Output = o.ids.Column(name+"("+call.Arg.Name+")", value.Type())
	node.Calls = append(node.Calls, call)
	return call.Output
}

// numbering binds a function of a row's place in its partition.
func (o *overClauses) numbering(node *plan.Over, written *ast.Call, kind plan.OverFunc) (expr.Expr, error) {
	call, of := plan.OverCall{Kind: kind, Frame: plan.Frame{Start: unbounded}}, types.BigInt
	switch {
	case kind == plan.OverNtile && len(written.Args) == 1:
		var err error
		call.N, err = o.rowOffset("the argument of NTILE", written.Args[0])
		if err != nil {
			return nil, err
		}
	case kind != plan.OverNtile && len(written.Args) > 0:
		return nil, diag.Errorf(written.Pos, "%s takes no arguments", written.Name)
	}
	if kind == plan.OverNtile && call.N <= 0 {
		return nil, diag.Errorf(written.Pos, "NTILE takes a number of parts, which must be at least 1")
	}
	if (kind == plan.OverRank || kind == plan.OverDenseRank) && goesByArrival(node, written.Over) {
		call.Kind = plan.OverRowNumber
	}
	if kind == plan.OverPercentRank || kind == plan.OverCumeDist {
		of = types.Double
	}
	call.Frame.End.Unbounded = of.Kind == types.KindDouble || kind == plan.OverNtile
	call.Output = o.ids.Column(written.Name+"()", of)
	node.Calls = append(node.Calls, call)
	return call.Output, nil
}

// goesByArrival reports whether a window's ORDER BY was a processing time that its node has dropped.
func goesByArrival(node *plan.Over, window *ast.Window) bool {
	return len(node.Order) == 0 && len(window.OrderBy) > 0
}
