// Package tree holds the small edits of plans that the planner's passes share.
package tree

import (
	"slices"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
)

// Transform passes every node through replace, inputs before their parent.
func Transform(node plan.Node, replace func(plan.Node) plan.Node) plan.Node {
	for _, input := range node.Inputs() {
		*input = Transform(*input, replace)
	}
	return replace(node)
}

// Any reports whether node, or a node below it, passes the test.
func Any(node plan.Node, test func(plan.Node) bool) bool {
	return test(node) || slices.ContainsFunc(node.Inputs(), func(input *plan.Node) bool { return Any(*input, test) })
}

// Over starts a node above input, with input's properties.
func Over(input plan.Node) plan.Unary { return plan.Unary{Properties: *input.Props(), Input: input} }

// Filter keeps the rows of input that meet the conditions, of which there may be none.
func Filter(input plan.Node, conditions ...expr.Expr) plan.Node {
	condition := expr.Conjoin(conditions...)
	if condition == nil {
		return input
	}
	return &plan.Filter{Unary: Over(input), Condition: condition}
}

// Select gives exactly the columns, which input must have, in their order and under their names.
func Select(input plan.Node, columns []*expr.Column) plan.Node {
	if slices.Equal(input.Columns(), columns) {
		return input
	}
	return &plan.Project{Unary: Over(input), Exprs: expr.FromColumns(columns), Output: slices.Clone(columns)}
}

// Compute returns a column that holds e, and extends *input with it unless e is a column already.
func Compute(input *plan.Node, e expr.Expr, ids *plan.IDs) *expr.Column {
	if column, ok := e.(*expr.Column); ok {
		return column
	}
	column, columns := ids.Column(expr.String(e), e.Type()), (*input).Columns()
	*input = &plan.Project{
		Unary: Over(*input), Exprs: append(expr.FromColumns(columns), e), Output: append(slices.Clone(columns), column),
	}
	return column
}

// ScanColumn returns the scan's column for an ordinal of its table, which it adds if need be.
func ScanColumn(scan *plan.Scan, ordinal int, ids *plan.IDs) *expr.Column {
	if i := slices.Index(scan.Ordinals, ordinal); i >= 0 {
		return scan.Output[i]
	}
	declared := scan.Table.Columns[ordinal]
	column := ids.Column(declared.Name, declared.Type)
	column.Table = scan.Alias
	scan.Output = append(slices.Clip(scan.Output), column)
	scan.Ordinals = append(slices.Clip(scan.Ordinals), ordinal)
	return column
}
