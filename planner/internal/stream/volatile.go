package stream

import (
	"slices"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/plan/tree"
)

// identifyRows has a projection that remembers values, directly over a stored table, also read the
// columns that tell that table's rows apart. Elsewhere, rows that agree in every column that the query
// reads stand for each other, and a retraction takes the values of the latest.
func (p *Planner) identifyRows(project *plan.Project) {
	if len(project.Remembered()) == 0 {
		return
	}
	input := project.Input
	for input.Traits().RowByRow {
		input = *input.Inputs()[0]
	}
	if scan, ok := input.(*plan.Scan); ok {
		for _, ordinal := range scan.IdentifyingOrdinals() {
			project.Identity = append(project.Identity, tree.ScanColumn(scan, ordinal, p.ids))
		}
	}
}

// joinWithVolatileCalls plans a join, having moved calls such as NOW and RAND out of its condition if
// it must find a pair again to retract it. They go to a filter above an inner join, and otherwise to
// a projection below it; both remember their values.
func (p *Planner) joinWithVolatileCalls(join *plan.Join) (plan.Node, error) {
	pairsOnce := join.AsOf != nil || join.AsOfNow && looksUp(join)
	// Moving a call changes the join's stored columns, which a job of storage format 1 must keep.
	if !join.Updating || pairsOnce || expr.Deterministic(join.Condition) || p.settings.Format1 {
		return join, p.join(join)
	}
	var on, above []expr.Expr
	for _, condition := range expr.Conjuncts(join.Condition) {
		switch {
		case expr.Deterministic(condition):
			on = append(on, condition)
		case join.Kind == plan.Inner:
			above = append(above, condition)
		default:
			on = append(on, p.computeVolatileCalls(join, condition))
		}
	}
	join.Condition = expr.Conjoin(on...)
	if !expr.Deterministic(join.Condition) {
		return nil, diag.Errorf(join.Pos, "a %s join of changing rows cannot call a random function on both its sides",
			join.Kind).WithHint("compute it in a subquery of one side")
	}
	missing := slices.DeleteFunc(expr.Columns(above...), func(column *expr.Column) bool {
		return plan.IndexOf(join.Output, column.ID) >= 0
	})
	join.Output = append(slices.Clip(join.Output), missing...)
	if err := p.join(join); err != nil {
		return nil, err
	}
	join.UniqueKeys = plan.UniqueKeys(join)
	return tree.Filter(join, above...), nil
}

// computeVolatileCalls returns a condition that reads each volatile call from a new column of one side.
// That is the side which the condition tests, if there is just one, or else a side that changes.
func (p *Planner) computeVolatileCalls(join *plan.Join, condition expr.Expr) expr.Expr {
	sides, preferred := join.SideColumns(), plan.LeftSide
	if sides[plan.RightSide].Owns(condition) ||
		!sides[plan.LeftSide].Owns(condition) && !join.Sides[plan.LeftSide].Props().Updating {
		preferred = plan.RightSide
	}
	return expr.Rewrite(condition, func(part expr.Expr) expr.Expr {
		for _, side := range [2]plan.Side{preferred, preferred.Other()} {
			if !expr.Deterministic(part) && sides[side].Covers(part) {
				column := tree.Compute(&join.Sides[side], part, p.ids)
				sides[side].Add(column)
				return column
			}
		}
		return part
	})
}
