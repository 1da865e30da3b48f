// Package rank numbers the rows of partitions: by sorting a bounded input, or by keeping each
// partition's leading rows current as a stream changes.
package rank

import (
	"math"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/exec/internal/sorter"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/vector"
)

// New returns the operator for the node's strategy.
func New(env *flow.Env, node *plan.Rank, input flow.Operator) (flow.Operator, error) {
	switch {
	case node.Strategy == plan.RankBySort && node.KeepsLast():
		return lastBySort(env, node, input), nil
	case node.Strategy == plan.RankBySort:
		return bySort(env, node, input), nil
	case node.Strategy == plan.WindowTopN:
		return newWindowTopN(env, node, input)
	case node.Strategy == plan.KeepFirst && len(node.Order) > 0:
		// In time order the first row to come is the first, and is never taken back.
		inTimeOrder, err := newTimeOrder(env, node, input)
		if err != nil {
			return nil, err
		}
		return newTopN(env, node, inTimeOrder)
	default:
		return newTopN(env, node, input)
	}
}

// numbering gives the numbers of one partition's rows, taken in order.
type numbering struct {
	function     plan.RankFunc
	rows, number int64
}

func (n *numbering) next(tiesWithPrevious bool) int64 {
	n.rows++
	switch {
	case n.function == plan.RowNumber:
		n.number = n.rows
	case tiesWithPrevious:
	case n.function == plan.DenseRank:
		n.number++
	default:
		n.number = n.rows
	}
	return n.number
}

func lastKept(node *plan.Rank) int64 {
	if node.Keep == plan.NoLimit {
		return math.MaxInt64
	}
	return node.Keep
}

func bySort(env *flow.Env, node *plan.Rank, input flow.Operator) flow.Operator {
	layout, keep := node.Input.Columns(), lastKept(node)
	var sortedRows int64
	if len(node.Partition) == 0 && node.Func == plan.RowNumber {
		sortedRows = max(node.Keep, 0)
	}
	sorted := sorter.New(env, layout, slices.Concat(plan.Ascending(node.Partition), node.Order), sortedRows, input)
	partitionPlaces := plan.Indexes(layout, node.Partition)
	orderPlaces, _ := plan.SortPlaces(layout, node.Order)
	return flow.OperatorFunc(func(step *flow.Step, emit vector.Emit) error {
		var counter numbering
		var previous *vector.Batch
		return sorted.Run(step, func(batch *vector.Batch) error {
			samePartition, tied := repeats(previous, batch, partitionPlaces), repeats(previous, batch, orderPlaces)
			previous = batch
			var kept []int32
			var numbers []int64
			for row := range batch.Len {
				if !samePartition[row] {
					counter = numbering{function: node.Func}
				}
				number := counter.next(samePartition[row] && tied[row])
				if number > node.Skip && number <= keep {
					kept, numbers = append(kept, int32(row)), append(numbers, number)
				}
			}
			result := batch.Take(kept)
			if node.Number != nil {
				result.Columns = append(result.Columns, vector.FromInts(numbers))
			}
			return emit(result)
		})
	})
}

// byArrival reports whether a rank keeps the last row by processing time. It then ignores the column,
// since workers read the clock for their rows in no fixed order.
func byArrival(node *plan.Rank) bool {
	return node.KeepsLast() && node.OrderedBy == plan.ProcessingTime
}

// lastBySort keeps each partition's last row in time. It sorts in the reverse of the rank's order, which
// leaves equal rows in order of arrival, and takes the row that ends each partition.
func lastBySort(env *flow.Env, node *plan.Rank, input flow.Operator) flow.Operator {
	layout, keys := node.Input.Columns(), plan.Ascending(node.Partition)
	if !byArrival(node) {
		reversed := node.Order[0]
		reversed.Descending = false
		keys = append(keys, reversed)
	}
	sorted, partitionPlaces := sorter.New(env, layout, keys, 0, input), plan.Indexes(layout, node.Partition)
	return flow.OperatorFunc(func(step *flow.Step, emit vector.Emit) error {
		give := func(rows *vector.Batch) error {
			if node.Number != nil {
				numbers := vector.FromInts(slices.Repeat([]int64{1}, rows.Len))
				rows = rows.WithColumns(append(slices.Clip(rows.Columns), numbers))
			}
			return emit(rows)
		}
		var last *vector.Batch // This is the one row that ended the batch before.
		err := sorted.Run(step, func(batch *vector.Batch) error {
			samePartition := repeats(last, batch, partitionPlaces)
			if last != nil && !samePartition[0] {
				if err := give(last); err != nil {
					return err
				}
			}
			last = batch.Slice(batch.Len-1, batch.Len)
			var kept []int32
			for row := range batch.Len - 1 {
				if !samePartition[row+1] {
					kept = append(kept, int32(row))
				}
			}
			return give(batch.Take(kept))
		})
		if err != nil || last == nil {
			return err
		}
		return give(last)
	})
}

// repeats reports, for each row, whether some columns equal those of the row before it.
func repeats(previous, batch *vector.Batch, places []int) []bool {
	same, columns := make([]bool, batch.Len), batch.Pick(places)
	same[0] = previous != nil && vector.CompareRows(previous.Pick(places), previous.Len-1, columns, 0) == 0
	for row := 1; row < batch.Len; row++ {
		same[row] = vector.CompareRows(columns, row-1, columns, row) == 0
	}
	return same
}
