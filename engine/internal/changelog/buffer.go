package changelog

import (
	"slices"

	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

// Buffer gathers the changes that one commit makes to the result of a query.
type Buffer struct {
	scope *state.Scope
	rows  *state.Spool
	// retracts is set once a change has taken a row away. Until then no changes can cancel.
	retracts bool
}

// NewBuffer returns an empty buffer that keeps its rows in scope.
func NewBuffer(scope *state.Scope) *Buffer {
	return &Buffer{scope: scope, rows: scope.NewSpool(state.SpoolOptions{})}
}

// Append adds changes.
func (b *Buffer) Append(changes *vector.Batch) error {
	b.retracts = b.retracts || slices.ContainsFunc(changes.Kinds, vector.Kind.Retracts)
	return b.rows.Append(WithoutPositions(changes))
}

// Net gives emit the net effect of the changes, as the function Net does.
func (b *Buffer) Net(key []int, emit vector.Emit) error {
	if !b.retracts {
		return b.rows.Each(emit)
	}
	return Net(b.scope, b.rows.Each, key, emit)
}

// Close frees the rows.
func (b *Buffer) Close() { b.rows.Close() }
