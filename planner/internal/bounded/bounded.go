// Package bounded chooses how the nodes over bounded inputs run: above all, each join's algorithm.
package bounded

import (
	"slices"

	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/plan/tree"
	"github.com/streamsql/streamsql/internal/settings"
	"github.com/streamsql/streamsql/planner/internal/cost"
)

// Planner plans the bounded nodes of one query.
type Planner struct {
	Settings  *settings.Settings
	Estimator *cost.Estimator
	IDs       *plan.IDs
	Warn      func(format string, args ...any)
}

// Plan returns what runs in the place of a node whose inputs are planned.
func (p *Planner) Plan(node plan.Node) (plan.Node, error) {
	properties := node.Props()
	*properties = plan.Properties{Pos: properties.Pos}
	if sort, ok := node.(*plan.Sort); ok && isOrdered(sort.Input, sort.Keys) {
		return sort.Input, nil
	}
	if over, ok := node.(*plan.Over); ok {
		if len(over.Calls) == 0 {
			return over.Input, nil
		}
		over.Input = Sorted(over.Input, over.SortKeys())
	}
	if match, ok := node.(*plan.Match); ok {
		match.Input = Sorted(match.Input, match.SortKeys())
	}
	if join, ok := node.(*plan.Join); ok {
		if err := p.join(join); err != nil {
			return nil, err
		}
	}
	if join, ok := node.(*plan.AsofJoin); ok {
		join.Reason = "both sides are bounded, so they are sorted and merged"
		for _, side := range plan.BothSides {
			join.Sides[side] = Sorted(join.Sides[side], join.MergeOrder(side))
		}
	}
	properties.Order, properties.UniqueKeys = node.DeriveOrder(), plan.UniqueKeys(node)
	return node, nil
}

func isOrdered(node plan.Node, keys []plan.SortKey) bool {
	order := node.Props().Order
	return len(order) >= len(keys) && slices.EqualFunc(order[:len(keys)], keys, func(a, b plan.SortKey) bool {
		return a.Column.ID == b.Column.ID && a.Order == b.Order
	})
}

// Sorted returns the rows of a planned node in an order, which they may have already.
func Sorted(node plan.Node, keys []plan.SortKey) plan.Node {
	if isOrdered(node, keys) {
		return node
	}
	sort := &plan.Sort{Unary: tree.Over(node), Keys: keys}
	sort.Order = keys
	return sort
}
