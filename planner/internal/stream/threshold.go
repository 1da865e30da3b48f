package stream

import (
	"cmp"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/plan/tree"
)

// isThreshold reports whether a join compares rows with a changing aggregate, of which each key has one.
func (p *Planner) isThreshold(join *plan.Join) bool {
	t, ok := join.Threshold()
	// Hints and a time to live are for the symmetric join.
	if !ok || !p.settings.JoinReorder || p.disabled(plan.ThresholdJoin) || len(join.Hints) > 0 ||
		p.settings.StateTTL > 0 {
		return false
	}
	return join.Sides[t.Rows.Other()].Props().Updating && isUnique(join, t.Rows.Other())
}

func (p *Planner) thresholdJoin(join *plan.Join) error {
	t, _ := join.Threshold()
	rows, bounds := &join.Sides[t.Rows], &join.Sides[t.Rows.Other()]
	var kept []string
	if _, single := plan.KeyWithin(*rows, nil); (*rows).Props().Streaming && !single && !passesInTime(*rows) {
		kept = append(kept, plan.Label(*rows))
	}
	updater := p.factsOf(*bounds).updater
	*rows = p.toStream(*rows)
	join.Algorithm, join.Build = plan.ThresholdJoin, t.Rows
	join.Reason = "the rows are compared with a changing aggregate, so a change of it visits only those that it passes"
	join.Band = &plan.Band{
		Column:  tree.Compute(rows, cmp.Or(t.Low.Left, t.High.Left), p.ids),
		OpenLow: t.Low.Operator == expr.Greater, OpenHigh: t.High.Operator == expr.Less,
	}
	if t.Low.Right != nil {
		join.Band.Low = tree.Compute(bounds, t.Low.Right, p.ids)
	}
	if t.High.Right != nil {
		join.Band.High = tree.Compute(bounds, t.High.Right, p.ids)
	}
	p.updates(join, updater)
	return p.reportUnbounded(join, kept, updater+" updates its rows, so time cannot free them")
}
