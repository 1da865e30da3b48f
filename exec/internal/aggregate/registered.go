package aggregate

import (
	"errors"
	"fmt"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/internal/wire"
)

// registered is an aggregate of the program that embeds the engine. A saved state is the text of a failure, which is
// usually empty, and then the state as vector.AppendRow encodes it, which is empty if the group has had no row.
type registered struct {
	cells[programState]
	name string
	// function is nil if the program no longer has the one that was planned.
	function *expr.Registered
	// bytes is the estimate for all the cells' states.
	bytes   int64
	encoded []byte
}

type programState struct {
	state expr.AggregateState
	// failure is that of a merge or a save, which cannot return one. The group's next row or result does.
	failure error
	// measured is the size of the state when it was last encoded, and since that of the values that came later. It
	// is encoded again when they are as large, so measuring costs a constant for each row on average.
	measured, since int64
}

// A state in Go's memory is taken to need so many bytes, and so many times as much again as its encoding.
const (
	stateOverhead = 128
	stateSwelling = 4
)

func newRegistered(c plan.AggregateCall) *registered {
	r := &registered{name: c.Program.Name}
	if f := expr.FindRegistered(r.name); f != nil && f.Signature() == c.Program.Signature {
		r.function = f
	}
	return r
}

func (r *registered) resize(n int) {
	for group := n; group < len(r.of); group++ {
		r.restart(int32(group))
	}
	r.cells.resize(n)
}

func (r *registered) restart(group int32) {
	r.setSize(&r.of[group], 0, 0)
	r.of[group] = programState{}
}

func (r *registered) size() int64 { return r.cells.size() + int64(len(r.of))*stateOverhead + r.bytes }

func (r *registered) setSize(cell *programState, measured, since int64) {
	r.bytes += stateSwelling * (measured + since - cell.measured - cell.since)
	cell.measured, cell.since = measured, since
}

// use runs an operation on a group's state, which it makes if need be.
func (r *registered) use(group int32, operation func(expr.AggregateState) error) error {
	cell := &r.of[group]
	switch {
	case r.function == nil:
		return expr.Changed(r.name)
	case cell.failure != nil:
		return cell.failure
	case cell.state == nil:
		cell.state = r.function.NewState()
	}
	if err := operation(cell.state); err != nil {
		return fmt.Errorf("%s: %w", r.name, err)
	}
	return nil
}

func (r *registered) add(group int32, values *vector.Vector, row int, weight int64) error {
	const leastUnmeasured = 512
	err := r.use(group, func(state expr.AggregateState) error {
		if weight < 0 {
			return state.Retract(values.Value(row).Fields)
		}
		return state.Add(values.Value(row).Fields)
	})
	cell := &r.of[group]
	r.setSize(cell, cell.measured, cell.since+int64(values.RangeBytes(row, row+1)))
	if err == nil && cell.since > max(cell.measured, leastUnmeasured) {
		return r.encode(group)
	}
	return err
}

// encode leaves a group's state in r.encoded.
func (r *registered) encode(group int32) error {
	return r.use(group, func(state expr.AggregateState) error {
		value, err := state.Save()
		if err != nil {
			return err
		}
		one := vector.New(r.function.State, 1)
		one.AppendValue(value)
		r.encoded = vector.AppendRow(r.encoded[:0], []*vector.Vector{one}, 0)
		r.setSize(&r.of[group], int64(len(r.encoded)), 0)
		if len(r.encoded) > maxGatheredBytes {
			return diag.LimitExceeded.Wrap(
				fmt.Errorf("the state of a group is larger than the limit of %d MiB", maxGatheredBytes>>20))
		}
		return nil
	})
}

func (r *registered) save(dst []byte, group int32) []byte {
	cell := &r.of[group]
	r.encoded = r.encoded[:0]
	if cell.state != nil {
		cell.failure = r.encode(group)
	}
	if cell.failure != nil {
		return appendBytes(appendBytes(dst, []byte(cell.failure.Error())), nil)
	}
	return appendBytes(appendBytes(dst, nil), r.encoded)
}

func (r *registered) merge(group int32, saved *wire.Reader) {
	cell, failure, encoded := &r.of[group], readBytes(saved), readBytes(saved)
	if len(failure) > 0 {
		cell.failure = diag.ExternalRoutine.Wrap(errors.New(string(failure)))
	}
	if len(encoded) == 0 {
		return
	}
	wasEmpty := cell.state == nil
	cell.failure = r.use(group, func(state expr.AggregateState) error {
		one := vector.New(r.function.State, 1)
		vector.DecodeRow([]*vector.Vector{one}, encoded)
		if wasEmpty {
			return state.Load(one.Value(0))
		}
		return state.Merge(one.Value(0))
	})
	r.setSize(cell, cell.measured+int64(len(encoded)), cell.since)
}

func (r *registered) appendResult(out *vector.Vector, group int32) error {
	return r.use(group, func(state expr.AggregateState) error {
		value, err := state.Result()
		if err == nil {
			one := vector.New(r.function.Result, 1)
			one.AppendValue(value)
			out.AppendRange(vector.SortMaps(r.function.Result, one), 0, 1)
		}
		return err
	})
}
