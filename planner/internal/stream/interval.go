package stream

import (
	"slices"
	"time"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/plan/timebound"
	"github.com/streamsql/streamsql/internal/plan/tree"
)

// intervalJoin frees the rows of each side whose partners' time is bounded, and reports whether
// either is. The inputs must be append-only.
func (p *Planner) intervalJoin(join *plan.Join) bool {
	bounds := [2]*timebound.Bound{p.partnerBound(join, plan.LeftSide), p.partnerBound(join, plan.RightSide)}
	switch {
	case bounds[plan.LeftSide] != nil && bounds[plan.RightSide] != nil:
		join.Reason = "the condition bounds each side's event time by the other's"
		left, right := bounds[plan.LeftSide], bounds[plan.RightSide]
		if expr.Same(left.Base, right.Time) && expr.Same(right.Base, left.Time) {
			join.Stores[plan.LeftSide].Reach, join.Stores[plan.RightSide].Reach = &left.Offset, &right.Offset
		}
	case bounds[plan.LeftSide] != nil || bounds[plan.RightSide] != nil:
		join.Reason = "the condition bounds event time in one direction only"
	default:
		return false
	}
	for side, bound := range bounds {
		if bound != nil {
			join.Stores[side].Expiry = bound.Latest()
		}
		if !p.inRun {
			join.Sides[side] = p.dropLate(join.Sides[side])
		}
	}
	p.holdBack(join, bounds)
	return true
}

// partnerBound returns the best bound that a row of side puts on its partners' event time, or nil.
// One that is a fixed distance from the row's own event time is best, since it keeps that time usable.
func (p *Planner) partnerBound(join *plan.Join, side plan.Side) (best *timebound.Bound) {
	if p.inRun && !p.factsOf(join.Sides[side.Other()]).punctual {
		return nil
	}
	own, columns := join.Sides[side], expr.SetOf(join.Sides[side].Columns())
	for _, condition := range timeConditions(join) {
		for _, bound := range timebound.Implied(condition) {
			if !isTime(join.Sides[side.Other()], bound.Time) || !columns.Covers(bound.Base) ||
				expr.NeedsGuard(bound.Base) {
				continue
			}
			if best == nil || isTime(own, bound.Base) && (!isTime(own, best.Base) || bound.Offset < best.Offset) {
				best = &bound
			}
		}
	}
	return best
}

// timeConditions returns the join's conditions, and again each key with any constant offset spelled out.
func timeConditions(join *plan.Join) []expr.Expr {
	conditions := join.Conditions()
	for _, key := range join.Keys {
		if !key.NullsMatch {
			conditions = append(conditions, expr.Comparison{
				Operator: expr.Equal,
				Left:     asShifted(key.Columns[plan.LeftSide], join.Sides[plan.LeftSide]),
				Right:    asShifted(key.Columns[plan.RightSide], join.Sides[plan.RightSide]),
			}.Expr())
		}
	}
	return conditions
}

// asShifted returns the time and offset from which projections at the top of node compute a column,
// or else the column.
func asShifted(column *expr.Column, node plan.Node) expr.Expr {
	project, ok := node.(*plan.Project)
	if !ok || !column.Of.IsTimestamp() {
		return column
	}
	definition := project.Exprs[plan.IndexOf(project.Output, column.ID)]
	if expr.Same(definition, column) {
		return asShifted(column, project.Input)
	}
	if base, offset := timebound.Split(definition); offset != 0 {
		return timebound.Shift(base, offset)
	}
	return column
}

// holdBack delays the join's watermark by the longest that a row stays, so that the time columns of
// the rows that it gives later are still not below it.
func (p *Planner) holdBack(join *plan.Join, bounds [2]*timebound.Bound) {
	var lag, spread, distance time.Duration
	output := expr.SetOf(join.Columns())
	for side, bound := range bounds {
		input := join.Sides[side]
		if bound == nil || !isTime(input, bound.Base) {
			continue
		}
		stay, own := max(bound.Offset, 0), p.factsOf(input).spread
		join.Stores[side].Span = stay.Round(time.Millisecond)
		lag, spread, distance = max(lag, stay), spread+own, max(distance, bound.Offset.Abs())
		for _, id := range input.Props().TimeColumns {
			if !output[id] {
				continue
			}
			join.TimeColumns = append(join.TimeColumns, id)
			if id != bound.Base.(*expr.Column).ID {
				lag = max(lag, stay+own)
			}
		}
	}
	join.Clock = delayed(join.Clock, lag)
	p.facts[join] = facts{
		punctual: true, spread: spread + distance,
		untimed: "the join below it does not bound how long that side's rows wait",
	}
}

func delayed(clock plan.Clock, lag time.Duration) plan.Clock {
	clock = slices.Clone(clock)
	for i := range clock {
		clock[i].Lag += lag
	}
	return clock
}

// windowJoin frees both sides' rows as their window closes, if a key equates their windows, and
// reports whether one does. The inputs must be append-only.
func (p *Planner) windowJoin(join *plan.Join) bool {
	inputs := [2]facts{p.factsOf(join.Sides[plan.LeftSide]), p.factsOf(join.Sides[plan.RightSide])}
	var key *plan.JoinKey
	for i, k := range join.Keys {
		left, leftIsWindow := inputs[plan.LeftSide].closes[k.Columns[plan.LeftSide].ID]
		right, rightIsWindow := inputs[plan.RightSide].closes[k.Columns[plan.RightSide].ID]
		if leftIsWindow && rightIsWindow && left == right && (key == nil || left == 0) {
			key = &join.Keys[i]
		}
	}
	if key == nil {
		return false
	}
	join.Windowed, join.Reason = true, "both sides are windowed, and their windows are equated"
	f := facts{closes: map[expr.ColumnID]time.Duration{}, atClose: true, punctual: true, untimed: afterWindow}
	for _, side := range plan.BothSides {
		input := &join.Sides[side]
		end := p.windowEnd(input, key.Columns[side:side+1])
		join.Stores[side].Expiry = timebound.Shift(end, -timebound.Tick)
		if !inputs[side].atClose {
			*input = &plan.AwaitWindow{Unary: tree.Over(*input), End: end}
		}
		if join.Kind.Preserves(side.Other()) {
			continue // this side's window columns may be padded
		}
		for id, after := range inputs[side].closes {
			f.closes[id] = after
		}
		join.TimeColumns = append(join.TimeColumns, p.windowTimes(*input)...)
	}
	p.facts[join] = f
	return true
}
