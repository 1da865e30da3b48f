package plan

import (
	"slices"

	"github.com/streamsql/streamsql/internal/expr"
)

// PartitionCondition returns the conjuncts that rule out whole partitions of the table that the filter
// reads directly. Their columns have the table's ordinals as IDs. It returns nil if there are none.
func (f *Filter) PartitionCondition() expr.Expr {
	scan, ok := f.Input.(*Scan)
	if !ok || len(scan.Table.PartitionBy) == 0 {
		return nil
	}
	ordinals := map[expr.ColumnID]int{}
	for i, ordinal := range scan.Ordinals {
		if slices.Contains(scan.Table.PartitionBy, ordinal) {
			ordinals[scan.Output[i].ID] = ordinal
		}
	}
	readsOthers := func(column *expr.Column) bool {
		_, ok := ordinals[column.ID]
		return !ok
	}
	conjuncts := slices.DeleteFunc(slices.Clone(expr.Conjuncts(f.Condition)), func(conjunct expr.Expr) bool {
		return !expr.Deterministic(conjunct) || slices.ContainsFunc(expr.Columns(conjunct), readsOthers)
	})
	if len(conjuncts) == 0 {
		return nil
	}
	return expr.Rewrite(expr.Conjoin(conjuncts...), func(e expr.Expr) expr.Expr {
		if column, ok := e.(*expr.Column); ok {
			return &expr.Column{ID: expr.ColumnID(ordinals[column.ID]), Name: column.Name, Of: column.Of}
		}
		return e
	})
}
