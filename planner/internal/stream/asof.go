package stream

import (
	"cmp"
	"slices"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
)

func (p *Planner) asofJoin(join *plan.AsofJoin) error {
	left, right := join.Sides[plan.LeftSide], join.Sides[plan.RightSide]
	for _, side := range plan.BothSides {
		join.Sides[side] = p.toStream(join.Sides[side])
	}
	switch {
	case !right.Props().Streaming:
		join.Strategy = plan.AsofByTable
		join.Reason = plan.Label(right) + " is a bounded table, so it is stored first and the stream only searches it"
		given := expr.SetOf(join.Columns())
		join.TimeColumns = slices.DeleteFunc(slices.Clone(left.Props().TimeColumns), func(id expr.ColumnID) bool {
			return !given[id]
		})
		p.facts[join] = p.factsOf(left)
	case !join.Updating && isTime(left, join.Times[plan.LeftSide]) && isTime(right, join.Times[plan.RightSide]):
		p.asofByWatermark(join)
	default:
		return p.asofByRetraction(join, left, right)
	}
	return nil
}

func (p *Planner) asofByWatermark(join *plan.AsofJoin) {
	join.Strategy = plan.AsofByWatermark
	join.Reason = "both sides are append-only and go by their event times, so a row waits until no nearer one can come"
	for _, side := range plan.BothSides {
		join.Sides[side] = p.dropLate(join.Sides[side])
	}
	if join.Forward && join.Within == 0 {
		p.facts[join] = facts{untimed: "the ASOF JOIN below it has no WITHIN, so a row may wait for any time"}
		return
	}
	if join.Forward {
		join.Clock = slices.Clone(join.Clock)
		for i := range join.Clock {
			join.Clock[i].Lag += join.Within
		}
	}
	join.TimeColumns = []expr.ColumnID{join.Times[plan.LeftSide].ID}
	p.facts[join] = facts{punctual: true, untimed: "an ASOF JOIN keeps only the event time of its left side"}
}

// asofByRetraction takes the sides as they were before they became streams.
func (p *Planner) asofByRetraction(join *plan.AsofJoin, sides ...plan.Node) error {
	const fix = "compare the event times of two append-only streams, or SET 'state.unbounded' = 'allow'"
	join.Strategy, join.Reason = plan.AsofByRetraction, "it does not go by the event times of both sides"
	var updater string
	var kept []string
	for _, side := range sides {
		if side.Props().Updating {
			updater = cmp.Or(updater, p.factsOf(side).updater)
			join.Reason = updater + " updates its rows, so time cannot free them"
		}
		if side.Props().Streaming {
			kept = append(kept, plan.Label(side))
		}
	}
	p.updates(join, cmp.Or(updater, "the ASOF JOIN that does not go by event times (AsofJoin)"))
	return p.reportKept(join, kept, join.Reason, fix)
}
