package exec

import (
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

func newReadWatermark(node *plan.ReadWatermark, input flow.Operator) flow.Operator {
	of := node.Watermark.Of
	return flow.OperatorFunc(func(step *flow.Step, emit vector.Emit) error {
		var watermark flow.Watermark
		if node.Streaming {
			watermark = step.Watermark(node.Clock)
		}
		return input.Run(step, func(batch *vector.Batch) error {
			met := vector.New(of, batch.Len)
			for row := range batch.Len {
				value := flow.BeforeTime
				if node.Streaming {
					value = watermarkMet(step, watermark, batch.Positions[row])
				}
				if value == flow.BeforeTime || value == flow.AfterTime {
					met.AppendNull()
				} else {
					met.AppendInt(types.FloorTo(value, types.Tick(of.Precision)))
				}
			}
			return emit(batch.WithColumns(append(slices.Clip(batch.Columns), met)))
		})
	})
}

// watermarkMet gives none to a row that has set it itself, which would otherwise seem late.
func watermarkMet(step *flow.Step, watermark flow.Watermark, at vector.Position) int64 {
	if _, foreseen := slices.BinarySearch(step.Foreseen, at); foreseen {
		return flow.BeforeTime
	}
	return watermark.Before(at)
}
