package stream

import (
	"slices"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/planner/internal/timebound"
	"github.com/streamsql/streamsql/planner/internal/tree"
)

func (p *Planner) rank(rank *plan.Rank) {
	if !rank.Updating {
		if rank.WindowEnd = p.windowEnd(&rank.Input, rank.Partition); rank.WindowEnd != nil {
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
	if rank.Strategy = plan.KeepFirst; by.Descending {
		rank.Strategy = plan.KeepLast
		p.updates(rank, "the deduplication that keeps the last row (Rank)")
	}
	return true
}

const orderedLimit = "ORDER BY with LIMIT (Rank)"

// sort plans an ORDER BY that must be kept while the stream runs.
func (p *Planner) sort(sort *plan.Sort) (plan.Node, error) {
	if sort.Keep > 0 {
		rank := &plan.Rank{Unary: sort.Unary, Order: sort.Keys, Keep: sort.Keep}
		p.topN(rank, orderedLimit)
		return rank, nil
	}
	by := sort.Keys[0]
	if len(sort.Keys) > 1 || by.Descending || !isTime(sort.Input, by.Column) {
		return nil, diag.Errorf(sort.Pos, "ORDER BY cannot sort a result that never ends").
			WithHint("add a LIMIT to keep the first rows current, order by the event time alone, or leave it out")
	}
	// Each row waits in a window of its own instant.
	input := p.dropLate(sort.Input)
	end := tree.Compute(&input, timebound.Shift(by.Column, timebound.Tick), p.ids)
	wait := &plan.AwaitWindow{Unary: tree.Over(input), End: end}
	wait.TimeColumns = []expr.ColumnID{by.Column.ID}
	p.facts[wait] = facts{punctual: true}
	return wait, nil
}

func (p *Planner) limit(limit *plan.Limit) plan.Node {
	if rank, ok := limit.Input.(*plan.Rank); ok && p.factsOf(rank).updater == orderedLimit && rank.Skip == 0 && rank.Keep == limit.Offset+limit.Count {
		rank.Skip = limit.Offset
		return rank
	}
	if !limit.Updating || limit.Count == 0 {
		limit.Endless = limit.Endless && limit.Count == plan.NoLimit
		return limit
	}
	rank := &plan.Rank{Unary: limit.Unary, Skip: limit.Offset, Keep: plan.NoLimit}
	if keep := limit.Offset + limit.Count; limit.Count != plan.NoLimit && keep > 0 {
		rank.Keep = keep
	}
	p.topN(rank, p.factsOf(limit.Input).updater)
	return rank
}

// SettleSorts deals with the sorts of streams that need not be kept up: one whose order nothing can
// see is dropped, and a final one waits for the end of its input, if there is one. With a limit, it
// does that only if the result is shown.
func (p *Planner) SettleSorts(root plan.Node, shown bool) plan.Node {
	var settle func(node plan.Node, final, limited bool) plan.Node
	settle = func(node plan.Node, final, limited bool) plan.Node {
		switch node := node.(type) {
		case *plan.Project:
		case *plan.Limit:
			limited = true
		case *plan.Sort:
			node.Input = settle(node.Input, false, false)
			switch {
			case !node.Streaming:
			case !final && !limited:
				return node.Input
			case final && (shown || node.Keep == 0) && p.ends(node):
				node.Input = materialize(node.Input)
			}
			return node
		default:
			final, limited = false, false
		}
		for _, input := range node.Inputs() {
			*input = settle(*input, final, limited)
		}
		return node
	}
	return settle(root, true, false)
}

// ends reports whether the end of node's rows can be waited for.
func (p *Planner) ends(node plan.Node) bool {
	if limit, ok := node.(*plan.Limit); ok && limit.Count != plan.NoLimit && p.mode != Continuous {
		return true
	}
	return p.mode != Continuous && !neverEnds(node) &&
		!slices.ContainsFunc(node.Inputs(), func(input *plan.Node) bool { return !p.ends(*input) })
}
