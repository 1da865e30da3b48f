package stream

import (
	"slices"

	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/plan/tree"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/planner/internal/bounded"
)

// repeatable makes a bounded node give the same rows in the same order whatever the workers or
// memory, since both would show in the changelog.
func repeatable(node plan.Node) plan.Node {
	if settleRows(node) {
		return node
	}
	return bounded.Sorted(node, breakTies(node.Props().Order, node))
}

// settleRows makes a node's rows repeatable, and reports whether their order is too.
func settleRows(node plan.Node) (ordered bool) {
	switch node := node.(type) {
	case *plan.Materialize:
		return true
	case *plan.Sort:
		if !settleRows(node.Input) {
			node.Keys = breakTies(node.Keys, node)
		}
		return true
	}
	ordered = true
	for _, input := range node.Inputs() {
		if dependsOnOrder(node) {
			*input = repeatable(*input)
		} else if !settleRows(*input) {
			ordered = false
		}
	}
	switch node := node.(type) {
	case *plan.Join:
		return false
	case *plan.Aggregate:
		return len(node.Groups) == 0
	}
	return ordered
}

// dependsOnOrder reports whether the order of a node's input can change which rows it gives.
func dependsOnOrder(node plan.Node) bool {
	switch node := node.(type) {
	case *plan.Limit, *plan.Rank:
		return true
	case *plan.Aggregate:
		return slices.ContainsFunc(node.Calls, func(call plan.AggregateCall) bool {
			rounds := call.Output.Of.Storage() == types.StoreFloat && call.Func != plan.Min && call.Func != plan.Max
			return rounds || call.GoesByArrival()
		})
	}
	return false
}

// breakTies extends an order by the rest of a node's columns.
func breakTies(order []plan.SortKey, node plan.Node) []plan.SortKey {
	sorted := tree.SetOf(tree.SortColumns(order))
	rest := slices.DeleteFunc(tree.Ascending(node.Columns()), func(key plan.SortKey) bool { return sorted[key.Column.ID] })
	return slices.Concat(order, rest)
}
