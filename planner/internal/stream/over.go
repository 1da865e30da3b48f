package stream

import (
	"slices"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
)

func (p *Planner) over(over *plan.Over) plan.Node {
	if len(over.Calls) == 0 {
		return over.Input
	}
	_, ahead := over.Extents()
	switch {
	case over.Updating:
		over.Strategy = plan.OverUpdating
	case (len(over.Order) == 0 || over.ByProcessingTime) && !ahead.PassesPeers():
		over.Strategy = plan.OverByArrival
	case followsEventTime(over.Input, over.Order) && !ahead.Whole:
		p.overByEventTime(over, ahead)
	default:
		over.Strategy = plan.OverUpdating
	}
	if over.Strategy == plan.OverUpdating {
		name := "an OVER that is not in order of event time, or that reads all later rows"
		if over.Updating {
			name = p.factsOf(over.Input).updater
		}
		p.updates(over, name)
	}
	return over
}

func followsEventTime(input plan.Node, order []plan.SortKey) bool {
	return len(order) > 0 && !order[0].Descending && isTime(input, order[0].Column)
}

func (p *Planner) overByEventTime(over *plan.Over, ahead plan.Extent) {
	over.Strategy, over.Input = plan.OverByEventTime, p.dropLate(over.Input)
	f := facts{punctual: true, processingTime: p.factsOf(over.Input).processingTime}
	over.TimeColumns = []expr.ColumnID{over.Order[0].Column.ID}
	if !ahead.ByValueAlone() {
		over.TimeColumns = nil
		f.untimed = "with LEAD or ROWS .. FOLLOWING, a row waits for later ones however long they take"
	}
	over.Clock = slices.Clone(over.Clock)
	for i := range over.Clock {
		over.Clock[i].Lag += ahead.Duration()
	}
	p.facts[over] = f
}

var rankKinds = map[plan.RankFunc]plan.OverFunc{
	plan.RowNumber: plan.OverRowNumber, plan.SparseRank: plan.OverRank, plan.DenseRank: plan.OverDenseRank,
}

// rankAsOver returns an Over for a rank that numbers every row of an append-only stream in order of time, and so
// need keep no row and retract none. It returns nil for any other rank, and in the mode of storage format 1.
func (p *Planner) rankAsOver(rank *plan.Rank) *plan.Over {
	closes := p.factsOf(rank.Input).closes
	windowed := slices.ContainsFunc(rank.Partition, func(c *expr.Column) bool { _, ok := closes[c.ID]; return ok })
	if p.settings.Format1 || rank.Updating || rank.Number == nil || rank.Keep != plan.NoLimit || rank.Skip > 0 ||
		windowed {
		return nil
	}
	over := &plan.Over{Unary: rank.Unary, Partition: rank.Partition, Order: rank.Order}
	call := plan.OverCall{Kind: rankKinds[rank.Func], Frame: plan.Frame{Start: plan.FrameBound{Unbounded: true}}}
	switch {
	case rank.OrderedBy == plan.ProcessingTime && !rank.Order[0].Descending:
		over.Order, call.Kind = nil, plan.OverRowNumber
	case !followsEventTime(rank.Input, rank.Order):
		return nil
	}
	call.Output = rank.Number
	over.Calls = []plan.OverCall{call}
	return over
}
