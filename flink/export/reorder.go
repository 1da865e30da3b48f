package export

import (
	"slices"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/plan/timebound"
)

// boundsTime reports whether a join's condition bounds a time of one side by a time of the other.
func boundsTime(join *plan.Join) bool {
	left := expr.SetOf(join.Sides[plan.LeftSide].Columns())
	return slices.ContainsFunc(expr.Conjuncts(join.Condition), func(condition expr.Expr) bool {
		return slices.ContainsFunc(timebound.Implied(condition), func(bound timebound.Bound) bool {
			return left.Touches(bound.Time) != left.Touches(bound.Base)
		})
	})
}

// streamsFirst turns (stream JOIN table) JOIN other into (stream JOIN other) JOIN table, if the join with
// other has time bounds and the two mean the same. On Flink the join with the table loses the event time.
func streamsFirst(upper *plan.Join) *plan.Join {
	lower, ok := upper.Sides[plan.LeftSide].(*plan.Join)
	if !ok || upper.AsOf != nil || upper.Kind.Preserves(plan.RightSide) || !boundsTime(upper) ||
		!reads(upper.Sides[plan.RightSide], isStream) {
		return upper
	}
	lower = streamsFirst(lower)
	stream, table := lower.Sides[plan.LeftSide], lower.Sides[plan.RightSide]
	if lower.Kind == plan.Inner && reads(table, isStream) {
		stream, table = table, stream
	}
	if lower.Kind.Preserves(plan.RightSide) || reads(table, isStream) || hasHints(upper) || hasHints(lower) {
		return upper
	}
	var early, late []expr.Expr
	for _, condition := range expr.Conjuncts(upper.Condition) {
		if expr.SetOf(table.Columns()).Touches(condition) {
			late = append(late, condition)
		} else {
			early = append(early, condition)
		}
	}
	if len(late) > 0 && (upper.Kind != plan.Inner || lower.Kind != plan.Inner) {
		return upper
	}
	first := &plan.Join{
		Properties: upper.Properties, Kind: upper.Kind,
		Sides: [2]plan.Node{stream, upper.Sides[plan.RightSide]}, Condition: expr.Conjoin(early...),
	}
	return &plan.Join{
		Properties: lower.Properties, Kind: lower.Kind, Output: upper.Columns(),
		Sides: [2]plan.Node{first, table}, Condition: expr.Conjoin(append(late, lower.Condition)...),
	}
}
