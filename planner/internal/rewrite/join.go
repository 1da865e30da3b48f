package rewrite

import (
	"slices"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/plan/tree"
)

func pushThroughJoin(join *plan.Join, where []expr.Expr) plan.Node {
	sides, inputs := join.SideColumns(), origins{}.add(join)
	join.Kind = narrowKind(join.Kind, sides, where)
	on := expr.Conjuncts(join.Condition)
	if join.Kind == plan.Inner {
		on, where = slices.Concat(on, where), nil
	}
	var below [2][]expr.Expr
	// sink moves to a side the conditions that it can test alone, and returns the others.
	sink := func(conditions []expr.Expr, side plan.Side) []expr.Expr {
		if side == plan.RightSide && join.AsOf != nil && !join.AsOfNow {
			return conditions // filtering versions would let an outdated one win
		}
		return slices.DeleteFunc(slices.Clone(conditions), func(e expr.Expr) bool {
			goes := sides[side].Covers(e) && (movable(e) || inputs.links(e))
			if goes {
				below[side] = append(below[side], e)
			}
			return goes
		})
	}
	for _, side := range plan.BothSides {
		if !join.Kind.Preserves(side.Other()) || join.Kind.LeftOnly() && side == plan.LeftSide {
			where = sink(where, side)
		}
	}
	implied := impliedConditions(slices.Concat(on, below[plan.LeftSide], below[plan.RightSide]))
	for _, side := range plan.BothSides {
		if !join.Kind.Preserves(side) {
			on = sink(on, side)
			sink(implied, side)
		}
		join.Sides[side] = pushFilters(join.Sides[side], below[side])
	}
	join.Condition = expr.Conjoin(on...)
	return tree.Filter(join, where...)
}

// origins maps each column of a tree of joins to the input that it comes from.
type origins map[expr.ColumnID]plan.Node

func (o origins) add(node plan.Node) origins {
	if join, ok := node.(*plan.Join); ok {
		return o.add(join.Sides[plan.LeftSide]).add(join.Sides[plan.RightSide])
	}
	for _, column := range node.Columns() {
		o[column.ID] = node
	}
	return o
}

func (o origins) count(e expr.Expr) int {
	inputs := map[plan.Node]bool{}
	for _, column := range expr.Columns(e) {
		inputs[o[column.ID]] = true
	}
	return len(inputs)
}

// links reports whether the condition moves to a lower join although it can fail. It does if it
// compares several inputs, and either can only overflow, as a time bound can, or equates two of them,
// which would otherwise pair every row with every other.
func (o origins) links(condition expr.Expr) bool {
	if !expr.Deterministic(condition) || o.count(condition) < 2 {
		return false
	}
	c, ok := expr.AsComparison(condition)
	return !expr.NeedsGuard(condition) || ok && c.IsEquality() && o.count(c.Left) == 1 && o.count(c.Right) == 1
}

// narrowKind stops an outer join from making the padded rows that the conditions would reject.
func narrowKind(kind plan.JoinKind, sides [2]expr.ColumnSet, conditions []expr.Expr) plan.JoinKind {
	if kind == plan.Inner || kind.LeftOnly() {
		return kind
	}
	preserves := func(side plan.Side) bool {
		return kind.Preserves(side) &&
			!slices.ContainsFunc(conditions, func(e expr.Expr) bool { return RejectsNulls(e, sides[side.Other()]) })
	}
	switch left, right := preserves(plan.LeftSide), preserves(plan.RightSide); {
	case left && right:
		return plan.Full
	case left:
		return plan.Left
	case right:
		return plan.Right
	default:
		return plan.Inner
	}
}

// RejectsNulls reports whether the condition cannot be true when all the columns are NULL.
func RejectsNulls(condition expr.Expr, columns expr.ColumnSet) bool {
	rejects := func(e expr.Expr) bool { return RejectsNulls(e, columns) }
	call, ok := condition.(*expr.Call)
	switch {
	case !columns.Touches(condition):
		return false
	case ok && call.Name == expr.And:
		return slices.ContainsFunc(call.Args, rejects)
	case ok && call.Name == expr.Or:
		return !slices.ContainsFunc(call.Args, func(e expr.Expr) bool { return !rejects(e) })
	case ok && call.Name == expr.In:
		condition = expr.Comparison{Operator: expr.Equal, Left: call.Args[0], Right: call.Args[0]}.Expr()
	}
	nulls := map[expr.ColumnID]expr.Expr{}
	for _, column := range columns.Among(expr.Columns(condition)) {
		nulls[column.ID] = expr.Null(column.Of)
	}
	literal, ok := expr.Fold(expr.Substitute(condition, nulls), expr.Env{}).(*expr.Literal)
	return ok && (literal.Value.Null || literal.Value.Int == 0)
}

// impliedConditions returns what follows from the conditions and is not among them: from a = b and
// a < 5, that b < 5.
func impliedConditions(conditions []expr.Expr) []expr.Expr {
	const mostPerColumn = 8 // keeps the work in proportion to the number of conditions
	equals := map[expr.ColumnID][]*expr.Column{}
	known := map[expr.ColumnID][]expr.Expr{}
	var tests []expr.Expr
	for _, condition := range conditions {
		if a, b, ok := expr.EquatedColumns(condition); ok {
			equals[a.ID], equals[b.ID] = append(equals[a.ID], b), append(equals[b.ID], a)
		} else if column := testedColumn(condition); column != nil {
			known[column.ID] = append(known[column.ID], condition)
			tests = append(tests, condition)
		}
	}
	given := len(tests)
	for i := 0; i < len(tests); i++ {
		column := testedColumn(tests[i])
		for _, other := range equals[column.ID] {
			if len(known[other.ID]) >= mostPerColumn {
				continue
			}
			test := expr.Substitute(tests[i], map[expr.ColumnID]expr.Expr{column.ID: other})
			if !contains(known[other.ID], test) {
				known[other.ID] = append(known[other.ID], test)
				tests = append(tests, test)
			}
		}
	}
	return tests[given:]
}

// testedColumn returns the column that a condition compares with constants, or nil.
func testedColumn(condition expr.Expr) *expr.Column {
	var tested expr.Expr
	if c, ok := expr.AsComparison(condition); ok && expr.IsLiteral(c.Right) && c.Operator != expr.NotDistinct {
		tested = c.Left
	} else if call, ok := condition.(*expr.Call); ok && call.Name == expr.In &&
		!slices.ContainsFunc(call.Args[1:], func(e expr.Expr) bool { return !expr.IsLiteral(e) }) {
		tested = call.Args[0]
	}
	column, _ := tested.(*expr.Column)
	return column
}
