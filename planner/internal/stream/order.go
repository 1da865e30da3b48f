package stream

import (
	"math"
	"slices"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/plan/timebound"
	"github.com/streamsql/streamsql/internal/plan/tree"
)

const orderedLimit = "ORDER BY with LIMIT (Rank)"

// sort plans an ORDER BY that must be kept while the stream runs.
func (p *Planner) sort(sort *plan.Sort) (plan.Node, error) {
	if sort.Keep > 0 {
		rank := &plan.Rank{Unary: sort.Unary, Order: sort.Keys, Keep: sort.Keep}
		p.topN(rank, orderedLimit)
		return rank, nil
	}
	by := sort.Keys[0]
	if by.Descending || !isTime(sort.Input, by.Column) {
		if sort.OfView {
			return sort.Input, nil
		}
		return nil, diag.Errorf(sort.Pos, "ORDER BY cannot sort a result that never ends").
			WithHint("add a LIMIT to keep the first rows current, order by the event time first, or leave it out")
	}
	// Each row waits in a window of its own instant.
	input := p.dropLate(sort.Input)
	end := tree.Compute(&input, timebound.Shift(by.Column, timebound.Tick), p.ids)
	var wait plan.Node = &plan.AwaitWindow{Unary: tree.Over(input), End: end}
	if len(sort.Keys) > 1 {
		wait = &plan.Rank{
			Unary: tree.Over(input), Partition: []*expr.Column{end}, Order: sort.Keys[1:], Keep: plan.NoLimit,
			Strategy: plan.WindowTopN, WindowEnd: end,
		}
	}
	wait.Props().TimeColumns = []expr.ColumnID{by.Column.ID}
	p.facts[wait] = facts{punctual: true}
	return wait, nil
}

// limit keeps a Limit over an append-only input. Over an updating one it becomes a top-N, or narrows the
// top-N of the ORDER BY below it.
func (p *Planner) limit(limit *plan.Limit) plan.Node {
	if !limit.Updating || limit.Count == 0 {
		limit.Endless = limit.Endless && limit.Count == plan.NoLimit
		return limit
	}
	rank, ok := limit.Input.(*plan.Rank)
	if !ok || p.factsOf(rank).updater != orderedLimit {
		rank = &plan.Rank{Unary: limit.Unary, Keep: math.MaxInt64}
		p.topN(rank, p.factsOf(limit.Input).updater)
	} else if rank.Keep == plan.NoLimit {
		rank.Keep = math.MaxInt64
	}
	rank.Skip += min(limit.Offset, rank.Keep-rank.Skip)
	if limit.Count != plan.NoLimit {
		rank.Keep = rank.Skip + min(limit.Count, rank.Keep-rank.Skip)
	}
	if rank.Keep == math.MaxInt64 {
		rank.Keep = plan.NoLimit
	}
	return rank
}

// ResolveSorts deals with the sorts of streams that need not be kept current. One whose order nothing
// can see is dropped. A final one waits for the end of its input, if there is one; with a limit, it
// waits only if the result is shown.
func (p *Planner) ResolveSorts(root plan.Node, shown bool) plan.Node {
	// final says that the node's order is the result's, and limited that a LIMIT goes by that order.
	var resolve func(node plan.Node, final, limited bool) plan.Node
	resolve = func(node plan.Node, final, limited bool) plan.Node {
		switch node := node.(type) {
		case *plan.Project:
		case *plan.Limit:
			limited = true
		case *plan.Sort:
			node.Input = resolve(node.Input, false, false)
			switch {
			case !node.Streaming:
			case !final && !limited:
				return node.Input
			case final && (shown || node.Keep == 0) && p.ends(node):
				node.Input = materialize(node.Input)
			case limited && node.Keep == 0:
				node.Keep = math.MaxInt64 // There is an OFFSET without a LIMIT.
			}
			return node
		default: // SQL carries an order through a select list and a LIMIT, and through nothing else.
			final, limited = false, false
		}
		for _, input := range node.Inputs() {
			*input = resolve(*input, final, limited)
		}
		return node
	}
	return resolve(root, true, false)
}

// ends reports whether the end of node's rows can be waited for.
func (p *Planner) ends(node plan.Node) bool {
	if p.mode == Continuous || neverEnds(node) {
		return false
	}
	if limit, ok := node.(*plan.Limit); ok && limit.Count != plan.NoLimit && !tree.Any(limit.Input, mayRetract) {
		return true
	}
	return !slices.ContainsFunc(node.Inputs(), func(input *plan.Node) bool { return !p.ends(*input) })
}

// mayRetract reports whether a node that is not yet planned could turn out to update its rows.
func mayRetract(node plan.Node) bool { return !node.Traits().KeepsAppendOnly }
