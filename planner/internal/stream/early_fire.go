package stream

import (
	"strings"

	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/plan/timebound"
)

// fireEarly applies the EARLY_FIRE hint to a planned join, or warns that it cannot.
func (p *Planner) fireEarly(join *plan.Join) {
	if join.EarlyFire == 0 || join.Kind == plan.Inner {
		return
	}
	why := "it applies to an outer interval join, whose bound is a fixed distance from the row's event time"
	for _, side := range plan.BothSides {
		store := &join.Stores[side]
		if !join.Kind.Preserves(side) || store.Expiry == nil || join.Windowed {
			continue
		}
		base, stay := timebound.Split(store.Expiry)
		if !isTime(join.Sides[side], base) {
			continue
		}
		// A row is padded when the watermark reaches its time plus the delay.
		store.Early = max(stay+timebound.Tick-join.EarlyFire, 0)
		why = "its delay is no shorter than the join's bound"
	}
	if join.Stores[plan.LeftSide].Early == 0 && join.Stores[plan.RightSide].Early == 0 {
		p.warn("hint %s is ignored: %s", plan.EarlyFireHint, why)
		return
	}
	p.updates(join, "the "+strings.ToUpper(join.Kind.String())+" JOIN with the EARLY_FIRE hint")
}
