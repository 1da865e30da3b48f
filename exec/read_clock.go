package exec

import (
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/vector"
)

func newReadClock(node *plan.ReadClock, input flow.Operator) flow.Operator {
	place := plan.IndexOf(node.Columns(), node.Time.ID)
	return eachBatch(input, func(step *flow.Step, batch *vector.Batch) (*vector.Batch, error) {
		columns := slices.Clone(batch.Columns)
		columns[place] = vector.FromInts(slices.Repeat([]int64{step.Now.UnixMicro()}, batch.Len))
		return batch.WithColumns(columns), nil
	})
}
