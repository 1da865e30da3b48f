// Package aggregate computes GROUP BY: over bounded rows, as a changelog, and by slices of time for
// windows.
//
// All three number their groups with an index and fold rows into the same accumulators. They differ
// in where a group goes when memory is short, and so in how they tell DISTINCT values apart.
package aggregate

import (
	"unsafe"

	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/internal/wire"
)

// accumulator holds the state of one aggregate function for groups that are numbered from 0.
type accumulator interface {
	// resize drops the groups from n on, or adds empty ones.
	resize(n int)
	// add takes in a value, which is not NULL unless the call keeps NULLs, or with a weight of -1
	// retracts it.
	add(group int32, values *vector.Vector, row int, weight int64) error
	appendResult(out *vector.Vector, group int32) error
	// save appends a group's state, whose encoding is part of the storage format.
	save(dst []byte, group int32) []byte
	// merge adds a saved state, whose rows came after the group's own. Into an empty group it
	// restores the state exactly.
	merge(group int32, saved *wire.Reader)
	size() int64
}

// newAccumulator ignores DISTINCT and FILTER. Choices, and calls that go by arrival, cannot retract values themselves.
func newAccumulator(c plan.AggregateCall, retracts bool) accumulator {
	if c.Func == plan.JSONArrayAgg || c.Func == plan.JSONObjectAgg {
		return newJSONText(c)
	}
	if c.Sorted || c.Func == plan.Collect {
		return &bag{call: c}
	}
	switch c.Func {
	case plan.ArrayAgg:
		return &array{}
	case plan.Percentile:
		return &percentile{fractions: c.Fractions, limit: maxFrequencies}
	case plan.Registered:
		return newRegistered(c)
	case plan.Count:
		return &counter{}
	case plan.Sum, plan.Avg:
		if c.Arg.Of.Storage() == types.StoreFloat {
			return &floatSum{call: c, exact: retracts}
		}
		return newExactSum(c)
	case plan.StddevPop, plan.StddevSamp, plan.VarPop, plan.VarSamp:
		if retracts {
			return &exactVariance{function: c.Func}
		}
		return &variance{function: c.Func}
	case plan.ListAgg:
		return &list{separator: c.Separator, limit: maxListBytes}
	default:
		return newChoice(c)
	}
}

// cells is an accumulator's state, one cell for each group. The zero value of a cell is empty.
type cells[T any] struct{ of []T }

func (c *cells[T]) resize(n int) {
	if n < len(c.of) {
		clear(c.of[n:])
		c.of = c.of[:n]
	}
	c.of = append(c.of, make([]T, n-len(c.of))...)
}

func (c *cells[T]) size() int64 {
	var cell T
	return int64(len(c.of)) * int64(unsafe.Sizeof(cell))
}

// Saved state is signed varints, and bytes after their signed length.

func appendInts(dst []byte, values ...int64) []byte {
	for _, value := range values {
		dst = wire.AppendSigned(dst, value)
	}
	return dst
}

func appendBytes(dst, value []byte) []byte {
	return append(appendInts(dst, int64(len(value))), value...)
}

func readBytes(saved *wire.Reader) []byte { return saved.Take(int(saved.Signed())) }

type counter struct{ cells[int64] }

func (c *counter) add(group int32, _ *vector.Vector, _ int, weight int64) error {
	c.of[group] += weight
	return nil
}

func (c *counter) appendResult(out *vector.Vector, group int32) error {
	out.AppendInt(c.of[group])
	return nil
}

func (c *counter) save(dst []byte, group int32) []byte   { return appendInts(dst, c.of[group]) }
func (c *counter) merge(group int32, saved *wire.Reader) { c.of[group] += saved.Signed() }
