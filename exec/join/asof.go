package join

import (
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/plan/timebound"
	"github.com/streamsql/streamsql/internal/vector"
)

// NewAsof returns the operator of an ASOF join.
func NewAsof(env *flow.Env, node *plan.AsofJoin, left, right flow.Operator) (flow.Operator, error) {
	right = withoutNulls(right, asofRequired(node, plan.RightSide))
	switch {
	case node.Strategy == plan.AsofByMerge:
		return newAsofMerge(node, left, right), nil
	case node.Strategy != plan.AsofByWatermark:
		return newAsofSorted(env, node, left, right)
	case node.Forward:
		return newAsofForward(env, node, left, right)
	default:
		return newAsofBackward(env, node, left, right)
	}
}

// asofRequired returns the places in a side of the columns in which a NULL leaves a row without a partner.
func asofRequired(node *plan.AsofJoin, side plan.Side) []int {
	return plan.Indexes(node.Sides[side].Columns(), append(nullRejecting(node.Keys, side), node.Times[side]))
}

func nullRejecting(keys []plan.JoinKey, side plan.Side) (columns []*expr.Column) {
	for _, key := range keys {
		if !key.NullsMatch {
			columns = append(columns, key.Columns[side])
		}
	}
	return columns
}

func hasNull(batch *vector.Batch, places []int, row int) bool {
	for _, place := range places {
		if batch.Columns[place].IsNull(row) {
			return true
		}
	}
	return false
}

// withoutNulls leaves out the rows that have a NULL at one of some places.
func withoutNulls(input flow.Operator, places []int) flow.Operator {
	return flow.OperatorFunc(func(step *flow.Step, emit vector.Emit) error {
		return input.Run(step, func(batch *vector.Batch) error {
			if !slices.ContainsFunc(places, func(place int) bool { return batch.Columns[place].Nulls != nil }) {
				return emit(batch)
			}
			kept := make([]int32, 0, batch.Len)
			for row := range batch.Len {
				if !hasNull(batch, places, row) {
					kept = append(kept, int32(row))
				}
			}
			if len(kept) == 0 {
				return nil
			}
			return emit(batch.Take(kept))
		})
	})
}

// isWithin reports whether two times are near enough. The difference of any two fits in an unsigned integer.
func isWithin(node *plan.AsofJoin, a, b int64) bool {
	return node.Within == 0 || uint64(max(a, b)-min(a, b)) < uint64(node.Within.Microseconds())
}

// newAsofBackward runs the join as a temporal one, in which each right row is the next version of its key.
func newAsofBackward(env *flow.Env, node *plan.AsofJoin, left, right flow.Operator) (flow.Operator, error) {
	versioned := &plan.Join{
		Properties: node.Properties, Kind: node.Kind, Sides: node.Sides, Keys: node.Keys, Output: node.Columns(),
		AsOf: node.Times[plan.LeftSide],
	}
	versioned.Stores[plan.RightSide].Version = node.Times[plan.RightSide]
	if node.Within > 0 {
		end := timebound.Shift(node.Times[plan.RightSide], node.Within)
		versioned.Condition = expr.Comparison{Operator: expr.Less, Left: versioned.AsOf, Right: end}.Expr()
	}
	j, err := newTemporalJoin(env, versioned, left, right)
	if err != nil {
		return nil, err
	}
	j.strict, j.lifetime = node.Strict, node.Within.Microseconds()
	return j, nil
}
