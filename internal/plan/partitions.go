package plan

import (
	"slices"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/schema"
)

// PartitionCondition returns the conjuncts that rule out whole partitions of the table that the filter
// reads directly. Their columns have the table's ordinals as IDs. It returns nil if there are none.
func (f *Filter) PartitionCondition() expr.Expr {
	return f.conditionOn(func(table *schema.Table, ordinal int) (int, bool) {
		return ordinal, slices.Contains(table.PartitionBy, ordinal)
	})
}

// FieldCondition is PartitionCondition for the conjuncts that read only the fields of the table's records.
// Their columns have the fields' indexes as IDs.
func (f *Filter) FieldCondition() expr.Expr {
	return f.conditionOn(func(table *schema.Table, ordinal int) (int, bool) {
		if ordinal == schema.RowID || !table.Columns[ordinal].Physical() {
			return 0, false
		}
		return table.FieldIndex(ordinal), true
	})
}

func (f *Filter) conditionOn(idOf func(table *schema.Table, ordinal int) (id int, ok bool)) expr.Expr {
	scan, ok := f.Input.(*Scan)
	if !ok {
		return nil
	}
	ids := map[expr.ColumnID]int{}
	for i, ordinal := range scan.Ordinals {
		if id, ok := idOf(scan.Table, ordinal); ok {
			ids[scan.Output[i].ID] = id
		}
	}
	if len(ids) == 0 {
		return nil
	}
	readsOthers := func(column *expr.Column) bool {
		_, ok := ids[column.ID]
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
			return &expr.Column{ID: expr.ColumnID(ids[column.ID]), Name: column.Name, Of: column.Of}
		}
		return e
	})
}
