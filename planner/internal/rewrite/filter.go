package rewrite

import (
	"slices"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/plan/tree"
)

// pushFilters returns node filtered by the conditions, with each of them, and each filter inside
// node, as near to the scans as it can be. Conditions keep their order, since one may guard the next.
func pushFilters(node plan.Node, conditions []expr.Expr) plan.Node {
	switch node := node.(type) {
	case *plan.Filter:
		return pushFilters(node.Input, slices.Concat(expr.Conjuncts(node.Condition), conditions))
	case *plan.Project:
		return pushThroughProject(node, conditions)
	case *plan.Union:
		return pushThroughUnion(node, conditions)
	case *plan.Join:
		return pushThroughJoin(node, conditions)
	case *plan.Rank:
		return pushThroughRank(node, conditions)
	case *plan.TableFunction:
		// It drops the rows that have no result, so a condition that can fail must not be tested before it.
		end := slices.IndexFunc(conditions, expr.CanFail)
		if end >= 0 && !node.Outer {
			return tree.Filter(pushByTraits(node, conditions[:end]), conditions[end:]...)
		}
		return pushByTraits(node, conditions)
	default:
		return pushByTraits(node, conditions)
	}
}

// movable reports whether a condition may be tested on more rows, or other copies of them, than the
// query says.
func movable(condition expr.Expr) bool {
	return expr.Deterministic(condition) && !expr.CanFail(condition)
}

// split parts the conditions into those that go below a node which keeps its rows, and those that
// stay. One that can fail goes only if all before it do.
func split(conditions []expr.Expr, canGo func(expr.Expr) bool) (below, above []expr.Expr) {
	for _, condition := range conditions {
		if canGo(condition) && (len(above) == 0 || movable(condition)) {
			below = append(below, condition)
		} else {
			above = append(above, condition)
		}
	}
	return below, above
}

// pushByTraits moves below a node the conditions that read only columns which it can be filtered by.
func pushByTraits(node plan.Node, conditions []expr.Expr) plan.Node {
	set := expr.SetOf(node.Traits().FilterBy)
	below, above := split(conditions, func(e expr.Expr) bool { return set.Owns(e) && expr.Deterministic(e) })
	for _, input := range node.Inputs() {
		*input = pushFilters(*input, below)
		below = nil // The columns are those of the first input.
	}
	return tree.Filter(node, above...)
}

func pushThroughProject(project *plan.Project, conditions []expr.Expr) plan.Node {
	definitions := project.Definitions()
	below, above := split(conditions, func(e expr.Expr) bool { return canInline(e, definitions) })
	var inlined []expr.Expr
	for _, condition := range below {
		inlined = append(inlined, expr.Conjuncts(expr.Substitute(condition, definitions))...)
	}
	project.Input = pushFilters(project.Input, inlined)
	return tree.Filter(project, above...)
}

// canInline reports whether e may compute for itself the columns that it reads. The cap on size
// keeps nested projections from doubling an expression at every level.
func canInline(e expr.Expr, definitions map[expr.ColumnID]expr.Expr) bool {
	const mostParts = 256
	parts, grows, deterministic := 0, false, true
	expr.Walk(e, func(part expr.Expr) bool {
		parts++
		if column, ok := part.(*expr.Column); ok {
			if call, ok := definitions[column.ID].(*expr.Call); ok {
				grows, deterministic = true, deterministic && expr.Deterministic(call)
				expr.Walk(call, func(expr.Expr) bool { parts++; return parts <= mostParts })
			}
		}
		return true
	})
	return deterministic && (!grows || parts <= mostParts)
}

func pushThroughUnion(union *plan.Union, conditions []expr.Expr) plan.Node {
	for i, branch := range union.Branches {
		definitions := map[expr.ColumnID]expr.Expr{}
		for place, column := range branch.Columns() {
			definitions[union.Output[place].ID] = column
		}
		own := make([]expr.Expr, len(conditions))
		for k, condition := range conditions {
			own[k] = expr.Substitute(condition, definitions)
		}
		union.Branches[i] = pushFilters(branch, own)
	}
	return union
}

func pushThroughRank(rank *plan.Rank, conditions []expr.Expr) plan.Node {
	conditions = slices.DeleteFunc(slices.Clone(conditions), func(e expr.Expr) bool { return narrowRank(rank, e) })
	number := rank.Number
	if number == nil || rank.Keep != 1 {
		return pushByTraits(rank, conditions)
	}
	// Every row that is left has the number 1, so no change of place need ever be reported.
	columns := rank.Columns()
	rank.Number = nil
	return pushFilters(&plan.Project{
		Unary: tree.Over(rank), Exprs: append(expr.FromColumns(rank.Columns()), expr.BigInt(1)), Output: columns,
	}, conditions)
}

// narrowRank makes the rank apply a condition on its number, and reports whether it could.
func narrowRank(rank *plan.Rank, condition expr.Expr) bool {
	c, ok := expr.AsComparison(condition)
	if !ok || rank.Number == nil || !expr.Same(c.Left, rank.Number) {
		return false
	}
	n, ok := expr.IntValue(c.Right)
	if !ok || n < 0 {
		return false
	}
	skip, keep := rank.Skip, rank.Keep
	switch c.Operator {
	case expr.Equal:
		skip, keep = n-1, n
	case expr.Less:
		keep = max(n-1, 0)
	case expr.LessOrEqual:
		keep = n
	case expr.Greater:
		skip = n
	case expr.GreaterOrEqual:
		skip = n - 1
	default:
		return false
	}
	rank.Skip = max(rank.Skip, skip)
	if rank.Keep == plan.NoLimit || keep < rank.Keep {
		rank.Keep = keep
	}
	return true
}
