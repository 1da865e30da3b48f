package tree

import (
	"slices"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
)

// BothSides lists a join's sides, left first.
var BothSides = [2]plan.Side{plan.LeftSide, plan.RightSide}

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
	return &plan.Project{Unary: Over(input), Exprs: Exprs(columns), Output: slices.Clone(columns)}
}

// Compute returns a column that holds e, and extends *input with it unless e is a column already.
func Compute(input *plan.Node, e expr.Expr, ids *plan.IDs) *expr.Column {
	if column, ok := e.(*expr.Column); ok {
		return column
	}
	column, columns := ids.Column(expr.String(e), e.Type()), (*input).Columns()
	*input = &plan.Project{
		Unary: Over(*input), Exprs: append(Exprs(columns), e), Output: append(slices.Clone(columns), column),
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

// Definitions maps each output column of a projection to what computes it.
func Definitions(project *plan.Project) map[expr.ColumnID]expr.Expr {
	definitions := make(map[expr.ColumnID]expr.Expr, len(project.Output))
	for i, column := range project.Output {
		definitions[column.ID] = project.Exprs[i]
	}
	return definitions
}

// Renames maps each input column that a projection passes on unchanged to the columns that hold it.
func Renames(project *plan.Project) map[expr.ColumnID][]*expr.Column {
	renames := map[expr.ColumnID][]*expr.Column{}
	for i, e := range project.Exprs {
		if column, ok := e.(*expr.Column); ok {
			renames[column.ID] = append(renames[column.ID], project.Output[i])
		}
	}
	return renames
}

// SideColumns returns the columns of each input of a join.
func SideColumns(join *plan.Join) [2]ColumnSet {
	return [2]ColumnSet{SetOf(join.Sides[plan.LeftSide].Columns()), SetOf(join.Sides[plan.RightSide].Columns())}
}

// KeyCondition spells a join key as the comparison that it came from.
func KeyCondition(key plan.JoinKey) expr.Expr {
	c := Comparison{expr.Equal, key.Columns[plan.LeftSide], key.Columns[plan.RightSide]}
	if key.NullsMatch {
		c.Operator = expr.NotDistinct
	}
	return c.Expr()
}

// JoinConditions returns all that a pair of rows must meet: the keys, then the rest.
func JoinConditions(join *plan.Join) []expr.Expr {
	var conditions []expr.Expr
	for _, key := range join.Keys {
		conditions = append(conditions, KeyCondition(key))
	}
	return append(conditions, expr.Conjuncts(join.Condition)...)
}

// LeftOnly reports whether a kind of join gives only left rows.
func LeftOnly(kind plan.JoinKind) bool { return kind == plan.Semi || kind == plan.Anti }

// GivesAlone reports whether a kind of join gives rows of that side without a partner's columns.
func GivesAlone(kind plan.JoinKind, side plan.Side) bool {
	return kind.Preserves(side) || kind == plan.Semi && side == plan.LeftSide
}

// Ascending returns the ordering by the columns, with NULL lowest.
func Ascending(columns []*expr.Column) []plan.SortKey {
	keys := make([]plan.SortKey, len(columns))
	for i, column := range columns {
		keys[i].Column = column
	}
	return keys
}

// SortColumns returns the columns of an ordering.
func SortColumns(keys []plan.SortKey) []*expr.Column {
	columns := make([]*expr.Column, len(keys))
	for i, key := range keys {
		columns[i] = key.Column
	}
	return columns
}

// Label names an input for people by the tables that it reads.
func Label(node plan.Node) string {
	const mostNamed = 3
	label, count := "", 0
	plan.Walk(node, func(node plan.Node) {
		scan, ok := node.(*plan.Scan)
		if !ok {
			return
		}
		switch count++; {
		case count == 1:
			label = scanName(scan)
		case count <= mostNamed:
			label += "+" + scanName(scan)
		case count == mostNamed+1:
			label += "+..."
		}
	})
	if count == 0 {
		return "VALUES"
	}
	return label
}

func scanName(scan *plan.Scan) string {
	if scan.Alias != "" {
		return scan.Alias
	}
	return scan.Table.Name
}

// OnlySelects reports whether a projection does no more than choose and order its input's columns.
func OnlySelects(project *plan.Project) bool {
	return slices.EqualFunc(project.Exprs, project.Output, func(e expr.Expr, c *expr.Column) bool { return expr.Same(e, c) })
}
