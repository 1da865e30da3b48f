package rewrite

import (
	"slices"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/plan/tree"
)

// ExtractKeys moves the equalities between a join's sides from its Condition to its Keys.
func ExtractKeys(join *plan.Join, ids *plan.IDs) {
	join.Output = slices.Clone(join.Columns()) // computed keys are not part of it
	sides := join.SideColumns()
	var rest []expr.Expr
	for _, condition := range expr.Conjuncts(join.Condition) {
		c, ok := expr.AsComparison(condition)
		if ok {
			c, ok = c.Across(sides[plan.LeftSide], sides[plan.RightSide])
		}
		// A key is computed for every row, so an earlier key can no longer guard it.
		guarded := expr.NeedsGuard(condition) && (len(join.Keys) > 0 || c.Operator == expr.NotDistinct && len(rest) > 0)
		if !ok || !c.IsEquality() || !expr.Deterministic(condition) || guarded {
			rest = append(rest, condition)
			continue
		}
		key := plan.JoinKey{NullsMatch: c.Operator == expr.NotDistinct}
		for side, operand := range [2]expr.Expr{c.Left, c.Right} {
			key.Columns[side] = tree.Compute(&join.Sides[side], guard(operand, rest, sides[side]), ids)
		}
		join.Keys = append(join.Keys, key)
	}
	join.Condition = expr.Conjoin(rest...)
}

// guard makes a key that can fail NULL for the rows that earlier conditions on its side reject.
func guard(key expr.Expr, earlier []expr.Expr, side expr.ColumnSet) expr.Expr {
	if !expr.NeedsGuard(key) {
		return key
	}
	condition := expr.Conjoin(slices.DeleteFunc(slices.Clone(earlier), func(e expr.Expr) bool {
		return !side.Covers(e) || !expr.Deterministic(e)
	})...)
	if condition == nil {
		return key
	}
	return &expr.Call{Name: expr.Case, Args: []expr.Expr{condition, key, expr.Null(key.Type())}, Of: key.Type()}
}
