package exec

import (
	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/vector"
)

func newUnion(node *plan.Union, branches []flow.Operator) flow.Operator {
	if node.Streaming {
		return interleaved(branches)
	}
	return flow.OperatorFunc(func(step *flow.Step, emit vector.Emit) error {
		for _, branch := range branches {
			if err := branch.Run(step, emit); err != nil {
				return err
			}
		}
		return nil
	})
}

// interleaved gives the branches' rows by position, and at equal positions by branch.
func interleaved(branches []flow.Operator) flow.Operator {
	if len(branches) == 1 {
		return branches[0]
	}
	left, right := interleaved(branches[:len(branches)/2]), interleaved(branches[len(branches)/2:])
	return flow.OperatorFunc(func(step *flow.Step, emit vector.Emit) error {
		return flow.Zip(step, left, right, func(left, right *vector.Batch) error {
			switch {
			case left == nil:
				return emit(right)
			case right == nil:
				return emit(left)
			default:
				return emit(interleave(left, right))
			}
		})
	})
}

func interleave(left, right *vector.Batch) *vector.Batch {
	both := left.Empty(left.Len + right.Len)
	both.AppendRange(left, 0, left.Len)
	both.AppendRange(right, 0, right.Len)
	order := make([]int32, 0, both.Len)
	for l, r := 0, left.Len; len(order) < both.Len; {
		if r == both.Len || l < left.Len && both.Positions[l] <= both.Positions[r] {
			order = append(order, int32(l))
			l++
		} else {
			order = append(order, int32(r))
			r++
		}
	}
	return both.Take(order)
}
