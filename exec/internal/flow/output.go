package flow

import (
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

// Output is the batch that an operator is filling a row at a time. Flush it before Run returns.
type Output struct {
	*vector.Batch
	emit vector.Emit
}

// NewOutput returns an empty output.
func NewOutput(columns []types.Type, emit vector.Emit) *Output {
	return &Output{Batch: vector.NewBatch(columns, 0), emit: emit}
}

// FlushIfFull emits the batch if it is long enough.
func (o *Output) FlushIfFull() error {
	if !o.Full() {
		return nil
	}
	return o.Flush()
}

// Flush emits the rows so far, if there are any.
func (o *Output) Flush() error {
	full := o.Batch
	if full.Len == 0 {
		return nil
	}
	o.Batch = full.Successor()
	return o.emit(full)
}

// AddEncoded adds a change whose row vector.AppendRow encoded.
func (o *Output) AddEncoded(kind vector.Kind, row []byte, at vector.Position) error {
	vector.DecodeRow(o.Columns, row)
	o.EndChange(kind, at)
	return o.FlushIfFull()
}

// Prefetch tells a map which keys the rows of a batch are about to ask for.
func Prefetch(store *state.Map, keys []*vector.Vector, rows int) error {
	return store.Prefetch(rows, func(dst []byte, row int) []byte { return vector.AppendKey(dst, keys, row) })
}
