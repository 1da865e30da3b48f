package aggregate

import (
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/internal/wire"
)

// Detached is one aggregate, not DISTINCT, whose states are bytes that its owner keeps and may copy. No bytes are the
// state of no rows.
type Detached struct {
	*call
	saved wire.Reader
}

// NewDetached returns the aggregate of a call over rows with some columns.
func NewDetached(planned plan.AggregateCall, layout []*expr.Column, memoryLimit int64) *Detached {
	return &Detached{call: newCalls([]plan.AggregateCall{planned}, layout, false).limitLists(memoryLimit)[0]}
}

func (d *Detached) restore(state []byte) {
	d.resize(0)
	d.resize(1)
	if len(state) > 0 {
		d.saved.Reset(state)
		d.merge(0, &d.saved)
	}
}

// Add appends the state that follows from another and the first row of a batch.
func (d *Detached) Add(dst, state []byte, batch *vector.Batch) ([]byte, error) {
	calls{d.call}.bind(batch)
	if !d.takes(0) {
		return append(dst, state...), nil
	}
	d.restore(state)
	if err := d.add(0, d.values, 0, 1); err != nil {
		return nil, err
	}
	return d.save(dst, 0), nil
}

// AppendResult appends the result of a state.
func (d *Detached) AppendResult(out *vector.Vector, state []byte) error {
	d.restore(state)
	return d.appendResult(out, 0)
}
