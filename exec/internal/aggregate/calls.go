package aggregate

import (
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/internal/wire"
)

const noColumn = -1

// call is an accumulator, and where in the input its values are.
type call struct {
	accumulator
	arg, filter int
	of          types.Type // of the argument
	// distinct says that the accumulator must see each value of a group once.
	distinct   bool
	keepsNulls bool

	// The columns of the batch that bind was given; nil if the call has none.
	values, passes *vector.Vector
	// Scratch space.
	decoded *vector.Vector
	weights []int8
}

// calls is the aggregate functions of one operator.
type calls []*call

func newCalls(list []plan.AggregateCall, layout []*expr.Column, retracts bool) calls {
	place := func(column *expr.Column) int {
		if column == nil {
			return noColumn
		}
		return plan.IndexOf(layout, column.ID)
	}
	result := make(calls, len(list))
	for i, c := range list {
		result[i] = &call{
			accumulator: newAccumulator(c, retracts), arg: place(c.Arg), filter: place(c.Filter),
			distinct:   c.Distinct && c.Arg != nil && c.Func != plan.Min && c.Func != plan.Max,
			keepsNulls: c.KeepsNulls,
		}
		if c.Arg != nil {
			result[i].of, result[i].decoded = c.Arg.Of, vector.New(c.Arg.Of, 0)
		}
	}
	return result
}

func (cs calls) bind(batch *vector.Batch) {
	for _, c := range cs {
		if c.arg != noColumn {
			c.values = batch.Columns[c.arg]
		}
		if c.filter != noColumn {
			c.passes = batch.Columns[c.filter]
		}
	}
}

// takes reports whether a row of the bound batch counts. A NULL condition's slot holds 0.
func (c *call) takes(row int) bool {
	return (c.passes == nil || c.passes.Ints[row] != 0) && (c.values == nil || !c.values.IsNull(row) || c.keepsNulls)
}

// addAll adds the rows of the bound batch to their groups.
func (c *call) addAll(groups []int32) error {
	// COUNT has a loop of its own, which saves an indirect call for each row.
	switch a := c.accumulator.(type) {
	case *counter:
		for row, group := range groups {
			if c.takes(row) {
				a.of[group]++
			}
		}
	default:
		for row, group := range groups {
			if !c.takes(row) {
				continue
			}
			if err := a.add(group, c.values, row, 1); err != nil {
				return err
			}
		}
	}
	return nil
}

func (cs calls) resize(groups int) {
	for _, c := range cs {
		c.resize(groups)
	}
}

func (cs calls) size() (bytes int64) {
	for _, c := range cs {
		bytes += c.size()
	}
	return bytes
}

func (cs calls) appendResults(out []*vector.Vector, group int32) error {
	for i, c := range cs {
		if err := c.appendResult(out[i], group); err != nil {
			return err
		}
	}
	return nil
}

func (cs calls) save(dst []byte, group int32) []byte {
	for _, c := range cs {
		dst = c.save(dst, group)
	}
	return dst
}

func (cs calls) merge(group int32, saved *wire.Reader) {
	for _, c := range cs {
		c.merge(group, saved)
	}
}

// addEncoded adds a value that vector.AppendKey encoded.
func (c *call) addEncoded(to accumulator, group int32, value []byte) error {
	// The scratch vector is only ever appended to, so it is replaced before it grows large.
	if c.decoded.Len() >= vector.BatchRows || c.decoded.RangeBytes(0, c.decoded.Len()) >= vector.BatchBytes {
		c.decoded = c.decoded.Empty(0)
	}
	vector.DecodeKey([]*vector.Vector{c.decoded}, value)
	return to.add(group, c.decoded, c.decoded.Len()-1, 1)
}
