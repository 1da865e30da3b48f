package stream

import (
	"slices"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
)

// rankOrSimpler plans a rank, unless its number is not read and it keeps every row, or an Over can do its work.
func (p *Planner) rankOrSimpler(rank *plan.Rank) plan.Node {
	if rank.Number == nil && rank.Keep == plan.NoLimit && rank.Skip == 0 && !p.settings.Format1 {
		return rank.Input
	}
	if over := p.rankAsOver(rank); over != nil {
		return p.over(over)
	}
	p.rank(rank)
	return rank
}

func (p *Planner) rank(rank *plan.Rank) {
	if len(rank.Order) == 1 && rank.OrderedBy == plan.NotTime && isTime(rank.Input, rank.Order[0].Column) {
		rank.OrderedBy = plan.EventTime
	}
	if !rank.Updating {
		rank.WindowEnd = p.windowEnd(&rank.Input, rank.Partition)
		if rank.WindowEnd != nil {
			if !slices.Contains(rank.Partition, rank.WindowEnd) {
				rank.Partition = append(slices.Clip(rank.Partition), rank.WindowEnd)
			}
			rank.Strategy = plan.WindowTopN
			p.givesAtClose(rank, rank.Input)
			return
		}
		if p.deduplicate(rank) {
			return
		}
	}
	p.topN(rank, "the top-N by "+rank.Func.String()+" (Rank)")
}

// repeatsPartitions reports whether an append-only rank gives a partition's rows again after its TTL,
// which a join must not take for a fault.
func (p *Planner) repeatsPartitions(rank *plan.Rank) bool {
	return p.settings.StateTTL > 0 && len(rank.Partition) > 0 && !rank.Updating && rank.Strategy != plan.WindowTopN
}

func (p *Planner) topN(rank *plan.Rank, name string) {
	rank.Strategy = plan.TopN
	if rank.Updating || len(rank.Order) > 0 { // with no order, a new row displaces none
		p.updates(rank, name)
	}
}

// deduplicate plans a rank that keeps each partition's first or last row in time, and reports
// whether this is one.
func (p *Planner) deduplicate(rank *plan.Rank) bool {
	if rank.Func != plan.RowNumber || rank.Skip != 0 || rank.Keep != 1 || len(rank.Order) != 1 {
		return false
	}
	by := rank.Order[0]
	switch {
	case p.factsOf(rank.Input).processingTime[by.Column.ID]:
		rank.Order = nil
	case !isTime(rank.Input, by.Column):
		return false
	case !by.Descending:
		rank.Input, rank.TimeColumns = p.dropLate(rank.Input), []expr.ColumnID{by.Column.ID}
		p.facts[rank] = facts{punctual: true}
	}
	rank.Strategy = plan.KeepFirst
	if by.Descending {
		rank.Strategy = plan.KeepLast
		p.updates(rank, "the deduplication that keeps the last row (Rank)")
		p.facts[rank] = facts{updater: p.facts[rank].updater, changingTimes: rank.Input.Props().TimeColumns}
	}
	return true
}
