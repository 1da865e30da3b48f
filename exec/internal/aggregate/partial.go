package aggregate

import (
	"slices"

	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/internal/wire"
)

// A window aggregate may have a first phase, in which any worker folds a batch by itself. That leaves the first
// row of each group in each slice, with one more column: the states of the group's calls. Slices.Add merges
// those. A row whose column is empty is an ordinary one.

// FoldsInParts reports whether the results of calls do not depend on how their rows are grouped into parts,
// nor on the order of those.
func FoldsInParts(calls []plan.AggregateCall) bool {
	return !slices.ContainsFunc(calls, func(c plan.AggregateCall) bool {
		switch c.Func {
		case plan.Min, plan.Max:
			return c.Sorted
		case plan.Count:
			return c.Sorted || c.Distinct
		case plan.Sum, plan.Avg:
			return c.Sorted || c.Distinct || c.Arg.Of.Storage() == types.StoreFloat
		default:
			return true
		}
	})
}

// Fold is the first phase for a batch whose rows are in the given slices. It returns nil if that would leave more
// than so many rows.
func Fold(node *plan.WindowAggregate, batch *vector.Batch, slices []int64, most int) (*vector.Batch, error) {
	layout := node.Input.Columns()
	numbers := newIndex(append([]types.Type{types.BigInt}, plan.Types(node.Groups)...))
	key := append([]*vector.Vector{vector.FromInts(slices)}, batch.Pick(plan.Indexes(layout, node.Groups))...)
	groups := numbers.find(key, batch.Len)
	if numbers.len() > most {
		return nil, nil
	}
	calls := newCalls(node.Calls, layout, false)
	calls.resize(numbers.len())
	calls.bind(batch)
	for _, c := range calls {
		if err := c.addAll(groups); err != nil {
			return nil, err
		}
	}
	firstRows, states := make([]int32, 0, numbers.len()), vector.New(types.Bytes, numbers.len())
	for row, group := range groups {
		if int(group) == len(firstRows) {
			firstRows, states.Data = append(firstRows, int32(row)), calls.save(states.Data, group)
			states.EndBytes()
		}
	}
	folded := batch.Take(firstRows)
	folded.Columns = append(folded.Columns, states)
	return folded, nil
}

// Unfolded returns a batch of ordinary rows with the column that Fold adds.
func Unfolded(batch *vector.Batch) *vector.Batch {
	states := &vector.Vector{Storage: types.StoreBytes, Offsets: make([]uint32, batch.Len+1)}
	return batch.WithColumns(append(slices.Clip(batch.Columns), states))
}

// addFolded adds the rows of the bound batch, some of which have states, to their groups.
func (cs calls) addFolded(groups []int32, states *vector.Vector) error {
	saved := wire.NewReader(nil)
	for row, group := range groups {
		saved.Reset(states.Bytes(row))
		if saved.More() {
			cs.merge(group, saved)
			continue
		}
		for _, c := range cs {
			if !c.takes(row) {
				continue
			}
			if err := c.add(group, c.values, row, 1); err != nil {
				return err
			}
		}
	}
	return nil
}
