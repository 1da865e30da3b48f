package bounded

import (
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/plan/timebound"
	"github.com/streamsql/streamsql/internal/plan/tree"
	"github.com/streamsql/streamsql/planner/internal/cost"
)

// band says that column, of the build side, lies between two expressions of the other. Either may be nil.
type band struct {
	column, low, high expr.Expr
}

// share guesses what part of the pairs with equal keys lies in the band.
func (b *band) share() float64 {
	if b.low != nil && b.high != nil {
		return 0.01
	}
	return 1.0 / 3
}

// findBand returns the band with the most ends that the join's condition puts on the build side.
func findBand(join *plan.Join, build plan.Side) (best *band) {
	const mostTried = 16
	sides := join.SideColumns()
	var bands []*band
	for _, c := range inequalities(join) {
		c, ok := c.Across(sides[build], sides[build.Other()])
		if !ok || len(bands) == mostTried {
			continue
		}
		bands = append(bands, &band{column: c.Left})
		for _, b := range bands {
			switch isUpper := c.Operator == expr.Less || c.Operator == expr.LessOrEqual; {
			case !expr.Same(b.column, c.Left):
			case isUpper && b.high == nil:
				b.high = c.Right
			case !isUpper && b.low == nil:
				b.low = c.Right
			}
		}
	}
	for _, b := range bands {
		if best == nil || b.share() < best.share() {
			best = b
		}
	}
	return best
}

// inequalities returns the orderings that the join's condition states or implies, and that can be
// computed for every row.
func inequalities(join *plan.Join) []expr.Comparison {
	var found []expr.Comparison
	for _, condition := range expr.Conjuncts(join.Condition) {
		if !expr.Deterministic(condition) || expr.NeedsGuard(condition) {
			continue
		}
		if c, ok := expr.AsComparison(condition); ok && !c.IsEquality() && c.Operator != expr.NotEqual {
			found = append(found, c)
		}
		for _, bound := range timebound.Implied(condition) {
			found = append(found, expr.Comparison{Operator: expr.LessOrEqual, Left: bound.Time, Right: bound.Latest()},
				expr.Comparison{Operator: expr.GreaterOrEqual, Left: bound.Base, Right: bound.EarliestBase()})
		}
	}
	return found
}

func (p *Planner) mergeJoins(join *plan.Join, side plan.Side) []candidate {
	build, probe := p.sizes(join, side)
	pairs := p.Estimator.Candidates(join, join.Keys)
	var candidates []candidate
	if len(join.Keys) > 0 {
		c := candidate{algorithm: plan.SortMergeJoin, build: side, work: cost.Merge(build, probe, pairs)}
		c.reason, c.prepare = "equal keys, and both inputs are sorted by them", func() { p.sortInputs(join, nil) }
		for _, input := range plan.BothSides {
			if !isOrdered(join.Sides[input], plan.Ascending(join.KeyColumns(input))) {
				c.work += cost.Sort(p.Estimator.Rows(join.Sides[input]))
				c.reason = "equal keys, and sorting costs less than any other way allowed"
			}
		}
		candidates = append(candidates, c)
	}
	if b := findBand(join, side); b != nil {
		candidates = append(candidates, candidate{
			algorithm: plan.SortMergeJoin, build: side, prepare: func() { p.sortInputs(join, b) },
			work:   cost.Sort(build) + cost.Sort(probe) + cost.Merge(build, probe, pairs*b.share()),
			reason: "a range on " + expr.String(b.column) + " narrows the pairs",
		})
	}
	return candidates
}

// sortInputs puts the inputs in the order that a merge needs. The band may be nil.
func (p *Planner) sortInputs(join *plan.Join, b *band) {
	orders := [2][]*expr.Column{join.KeyColumns(plan.LeftSide), join.KeyColumns(plan.RightSide)}
	if b != nil {
		build, probe := join.Build, join.Build.Other()
		join.Band = &plan.Band{Column: tree.Compute(&join.Sides[build], b.column, p.IDs)}
		var first *expr.Column
		if b.high != nil {
			join.Band.High = tree.Compute(&join.Sides[probe], b.high, p.IDs)
			first = join.Band.High
		}
		if b.low != nil {
			join.Band.Low = tree.Compute(&join.Sides[probe], b.low, p.IDs)
			first = join.Band.Low
		}
		orders[build], orders[probe] = append(orders[build], join.Band.Column), append(orders[probe], first)
	}
	for _, side := range plan.BothSides {
		join.Sides[side] = Sorted(join.Sides[side], plan.Ascending(orders[side]))
	}
}
