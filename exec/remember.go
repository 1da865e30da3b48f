package exec

import (
	"slices"

	"github.com/streamsql/streamsql/exec/internal/changelog"
	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/exec/internal/source"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/plan/tree"
	"github.com/streamsql/streamsql/internal/vector"
)

// These operators call functions such as NOW and RAND over rows that can be retracted. Each computes
// its values for every change, and has a memo replace those of a retraction.

// withRemembered returns an operator that gives a node's columns, and after them the expressions. Those
// at the remembered places have, in a retraction, the values of the addition.
func withRemembered(
	env *flow.Env, from plan.Node, exprs []expr.Expr, remembered []int, input flow.Operator,
) (flow.Operator, error) {
	layout := from.Columns()
	computed, err := newProjection(env, layout, append(expr.FromColumns(layout), exprs...), input)
	if err != nil {
		return nil, err
	}
	identity := plan.Indexes(layout, layout)
	if key, ok := plan.KeyWithin(from, layout); ok {
		identity = plan.Indexes(layout, slices.DeleteFunc(slices.Clone(layout), func(column *expr.Column) bool {
			return !slices.Contains(key, column.ID)
		}))
	}
	places := make([]int, len(remembered))
	for i, place := range remembered {
		places[i] = len(layout) + place
	}
	return changelog.NewMemo(env, identity, places, computed)
}

func newRememberingProject(env *flow.Env, node *plan.Project, input flow.Operator) (flow.Operator, error) {
	width := len(node.Input.Columns())
	rows, err := withRemembered(env, node.Input, node.Exprs, node.Remembered(), input)
	return eachBatch(rows, func(_ *flow.Step, batch *vector.Batch) (*vector.Batch, error) {
		return batch.WithColumns(batch.Columns[width:]), nil
	}), err
}

func newRememberingFilter(env *flow.Env, node *plan.Filter, input flow.Operator) (flow.Operator, error) {
	width := len(node.Input.Columns())
	rows, err := withRemembered(env, node.Input, []expr.Expr{node.Condition}, []int{0}, input)
	return eachBatch(rows, func(_ *flow.Step, batch *vector.Batch) (*vector.Batch, error) {
		passed, kept := batch.Columns[width], make([]int32, 0, batch.Len)
		for row, value := range passed.Ints {
			if value != 0 && !passed.IsNull(row) {
				kept = append(kept, int32(row))
			}
		}
		return batch.WithColumns(batch.Columns[:width]).Take(kept), nil
	}), err
}

// rememberingScan reads a stored table with volatile computed columns. It also reads the columns that
// tell the table's rows apart, and then drops them.
func (b *builder) rememberingScan(env *flow.Env, node *plan.Scan, merge *source.Merge) (flow.Operator, error) {
	wide := node.Copy(plan.Mapping{}).(*plan.Scan)
	var identity []int
	for _, ordinal := range node.IdentifyingOrdinals() {
		tree.ScanColumn(wide, ordinal, &plan.IDs{})
		identity = append(identity, slices.Index(wide.Ordinals, ordinal))
	}
	scan, err := b.scan(env, wide, merge)
	if err != nil {
		return nil, err
	}
	rows, err := changelog.NewMemo(env, identity, node.Remembered(), scan)
	return eachBatch(rows, func(_ *flow.Step, batch *vector.Batch) (*vector.Batch, error) {
		return batch.WithColumns(batch.Columns[:len(node.Output)]), nil
	}), err
}
