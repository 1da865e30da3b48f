package exec

import (
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// newReadWatermark gives NULL for a watermark that its type cannot hold, as are those before and after all rows.
func newReadWatermark(node *plan.ReadWatermark, input flow.Operator) flow.Operator {
	of := node.Watermark.Of
	least, greatest := of.Range()
	return flow.OperatorFunc(func(step *flow.Step, emit vector.Emit) error {
		watermark := flow.Watermark{Start: flow.BeforeTime}
		if node.Streaming {
			watermark = step.Watermark(node.Clock)
		}
		return input.Run(step, func(batch *vector.Batch) error {
			met := vector.New(of, batch.Len)
			for row := range batch.Len {
				value := watermark.Start
				if node.Streaming {
					value = watermark.Before(batch.Positions[row])
				}
				if value < least || value > greatest {
					met.AppendNull()
				} else {
					met.AppendInt(types.FloorTo(value, types.Tick(of.Precision)))
				}
			}
			return emit(batch.WithColumns(append(slices.Clip(batch.Columns), met)))
		})
	})
}
