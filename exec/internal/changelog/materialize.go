package changelog

import (
	"encoding/binary"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/exec/internal/sorter"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/vector"
)

// NewMaterialize returns the operator that gives the table which a whole changelog leaves. An
// append-only one keeps its order. Any other is sorted, so that the order does not depend on spilling.
func NewMaterialize(env *flow.Env, node *plan.Materialize, changelog flow.Operator) (flow.Operator, error) {
	if !node.Input.Props().Updating {
		return flow.OperatorFunc(func(step *flow.Step, emit vector.Emit) error {
			return changelog.Run(step, func(batch *vector.Batch) error {
				return emit(&vector.Batch{Len: batch.Len, Columns: batch.Columns})
			})
		}), nil
	}
	counts, err := env.Scope.Map("")
	rowsLeft := flow.OperatorFunc(func(step *flow.Step, emit vector.Emit) error {
		defer counts.Close()
		table := &multiset{counts: counts}
		if err := changelog.Run(step, table.apply); err != nil {
			return err
		}
		return table.emitAll(flow.NewOutput(plan.Types(node.Columns()), emit))
	})
	return sorter.New(env, node.Columns(), plan.Ascending(node.Columns()), 0, rowsLeft), err
}

func (m *multiset) emitAll(out *flow.Output) error {
	err := m.counts.Each(func(row, count []byte) error {
		for range binary.LittleEndian.Uint64(count) {
			vector.DecodeRow(out.Columns, row)
			out.EndRow(vector.Insert)
			if err := out.FlushIfFull(); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return out.Flush()
}
