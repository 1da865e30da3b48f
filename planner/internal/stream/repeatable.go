package stream

import (
	"slices"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/planner/internal/bounded"
)

// repeatable makes a bounded node give the same rows in the same order whatever the workers or
// memory, since both would show in the changelog.
func repeatable(node plan.Node) plan.Node {
	if makeRowsRepeatable(node) {
		return node
	}
	// A merge join is ordered by its keys even if it does not give them.
	order, has := node.Props().Order, expr.SetOf(node.Columns())
	if end := slices.IndexFunc(order, func(key plan.SortKey) bool { return !has[key.Column.ID] }); end >= 0 {
		order = order[:end]
	}
	return bounded.Sorted(node, breakTies(order, node))
}

// makeRowsRepeatable makes a node give the same rows in every run, and reports whether their order is
// the same too.
func makeRowsRepeatable(node plan.Node) (ordered bool) {
	if sort, ok := node.(*plan.Sort); ok {
		if !makeRowsRepeatable(sort.Input) {
			sort.Keys = breakTies(sort.Keys, sort)
		}
		return true
	}
	traits, inputsOrdered := node.Traits(), true
	for _, input := range node.Inputs() {
		switch {
		case (*input).Props().Streaming: // A changelog is repeatable already.
		case !traits.IgnoresOrder:
			*input = repeatable(*input)
		case !makeRowsRepeatable(*input):
			inputsOrdered = false
		}
	}
	return traits.RowOrder == plan.FixedOrder || traits.RowOrder == plan.InputOrder && inputsOrdered
}

// breakTies extends an order by the rest of a node's columns.
func breakTies(order []plan.SortKey, node plan.Node) []plan.SortKey {
	sorted := expr.SetOf(plan.SortColumns(order))
	rest := slices.DeleteFunc(plan.Ascending(node.Columns()), func(key plan.SortKey) bool {
		return sorted[key.Column.ID]
	})
	return slices.Concat(order, rest)
}
