package plan

import "github.com/streamsql/streamsql/internal/expr"

// Threshold says that a join only filters the rows of one side, by comparing a value of theirs with the result
// of an aggregation on the other.
type Threshold struct {
	// Rows is the side that is filtered, and Aggregate what the other side's rows come from, one for one.
	Rows      Side
	Aggregate *Aggregate
	// Low and High have the value on their Left. One of them may be the zero Comparison.
	Low, High expr.Comparison
}

// Threshold returns what the join compares, if it has that form. Keys do not matter to it.
func (j *Join) Threshold() (Threshold, bool) {
	t, ok := j.thresholdOver(LeftSide)
	if !ok && j.Kind == Inner {
		return j.thresholdOver(RightSide)
	}
	return t, ok && (j.Kind == Inner || j.Kind == Semi)
}

func (j *Join) thresholdOver(rows Side) (t Threshold, ok bool) {
	source := j.Sides[rows.Other()]
	for isProject(source) || source.Traits().RowByRow {
		source = *source.Inputs()[0]
	}
	t.Rows = rows
	t.Aggregate, ok = source.(*Aggregate)
	if !ok || j.Condition == nil || !expr.Deterministic(j.Condition) || expr.NeedsGuard(j.Condition) {
		return t, false
	}
	sides := j.SideColumns()
	for _, conjunct := range expr.Conjuncts(j.Condition) {
		c, across := expr.AsComparison(conjunct)
		if across {
			c, across = c.Across(sides[rows], sides[rows.Other()])
		}
		end, other := &t.Low, t.High
		if c.Operator == expr.Less || c.Operator == expr.LessOrEqual {
			end, other = &t.High, t.Low
		}
		if !across || c.IsEquality() || c.Operator == expr.NotEqual || end.Left != nil ||
			other.Left != nil && !expr.Same(other.Left, c.Left) {
			return t, false
		}
		*end = c
	}
	return t, len(sides[rows.Other()].Among(j.Columns())) == 0
}

func isProject(node Node) bool {
	_, ok := node.(*Project)
	return ok
}
