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
	switch node := node.(type) {
	case *plan.Join:
		if err := p.join(node); err != nil {
			return nil, err
		}
	case *plan.Sort:
		if isOrdered(node.Input, node.Keys) {
			return node.Input, nil
		}
		node.Order = node.Keys
	case *plan.Filter, *plan.Limit:
		properties.Order = (*node.Inputs()[0]).Props().Order
	case *plan.Project:
		renames := tree.Renames(node)
		for _, key := range node.Input.Props().Order {
			if len(renames[key.Column.ID]) == 0 {
				break
			}
			node.Order = append(node.Order, plan.SortKey{Column: renames[key.Column.ID][0], Order: key.Order})
		}
	}
	properties.UniqueKeys = tree.UniqueKeys(node)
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
