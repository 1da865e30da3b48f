package bind

import (
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
)

// clone copies a bound plan, giving new IDs to the columns that it makes, and returns their mapping.
// Past maxExpansion it stops copying, and the next call of expand fails.
func (b *Binder) clone(node plan.Node) (plan.Node, substitution) {
	copies := substitution{}
	// A column gets its copy when it is first met. Inputs are copied first, so that is at its own node.
	copyOf := func(column *expr.Column) *expr.Column {
		b.expansion++
		if copies[column.ID] == nil {
			fresh := b.columnFor(column.Name, column)
			fresh.Table = column.Table
			copies[column.ID] = fresh
		}
		return copies[column.ID].(*expr.Column)
	}
	var clone func(plan.Node) plan.Node
	clone = func(node plan.Node) plan.Node {
		b.expansion += nodeSize
		if b.expansion > maxExpansion {
			return node
		}
		var inputs []plan.Node
		for _, input := range node.Inputs() {
			inputs = append(inputs, clone(*input))
		}
		node = node.Copy(plan.Mapping{Column: copyOf, Expr: copies.apply})
		for i, input := range node.Inputs() {
			*input = inputs[i]
		}
		return node
	}
	return clone(node), copies
}
