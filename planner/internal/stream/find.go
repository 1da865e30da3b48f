package stream

import (
	"slices"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/plan/tree"
	"github.com/streamsql/streamsql/internal/schema"
)

// fetchedTable returns the right side of a lookup join if it is a table whose rows can be fetched by key.
func fetchedTable(join *plan.Join) *plan.Scan {
	scan, ok := join.Sides[plan.RightSide].(*plan.Scan)
	if ok && join.AsOfNow && scan.Table.Kind == schema.External && scan.Table.Connector.Traits().Finder != nil {
		return scan
	}
	return nil
}

// fetchByKey turns such a join into a table function, since the table gives each row its partners as one does.
func fetchByKey(join *plan.Join, scan *plan.Scan) (plan.Node, error) {
	left := join.Sides[plan.LeftSide]
	node := &plan.TableFunction{
		Unary: tree.Over(left), Kept: left.Columns(), Results: scan.Output, Outer: join.Kind == plan.Left,
		Lookup: &plan.TableLookup{Table: scan.Table, Ordinals: scan.Ordinals},
	}
	node.Pos = join.Pos
	var rest []expr.Expr
	for _, conjunct := range expr.Conjuncts(join.Condition) {
		ordinal, value := equatedField(conjunct, scan)
		if value == nil || slices.Contains(node.Lookup.Key, ordinal) {
			rest = append(rest, conjunct)
			continue
		}
		node.Lookup.Key, node.Args = append(node.Lookup.Key, ordinal), append(node.Args, value)
	}
	if len(node.Args) == 0 {
		return nil, diag.Errorf(join.Pos, "looking up %s needs ON to equate one of its columns", scan.Table.Name).
			WithHint("compare a column with = to a value of the same type, or leave out FOR SYSTEM_TIME AS OF " +
				"to read the table once")
	}
	if !node.Outer {
		return tree.Filter(node, rest...), nil
	}
	node.Condition = expr.Conjoin(rest...)
	return node, nil
}

// equatedField returns the column of a scan that a condition equates with a value from elsewhere, and that value.
// The value is nil if the condition is of another kind.
func equatedField(condition expr.Expr, scan *plan.Scan) (ordinal int, value expr.Expr) {
	equality, ok := condition.(*expr.Call)
	if !ok || equality.Name != expr.Equal {
		return 0, nil
	}
	isScanned := func(column *expr.Column) bool { return plan.IndexOf(scan.Output, column.ID) >= 0 }
	for side, operand := range equality.Args {
		column, other := expr.StoredColumn(operand), equality.Args[1-side]
		if column == nil || !isScanned(column) || slices.ContainsFunc(expr.Columns(other), isScanned) {
			continue
		}
		if ordinal := scan.Ordinals[plan.IndexOf(scan.Output, column.ID)]; scan.Table.Columns[ordinal].Physical() {
			return ordinal, other
		}
	}
	return 0, nil
}
