// Package changelog holds the changes that a commit makes to stored rows, on their way to the views
// and cursors that read those rows.
package changelog

import (
	"slices"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

// mostParts bounds the memory of a Set whose changes keep switching between objects. Past it, the
// order of changes is kept within each object only.
const mostParts = 1024

// Part is a run of changes to one object.
type Part struct {
	Of   catalog.ID
	Rows *state.Spool
	// Derived is set for a view's changes, which follow from those of tables.
	Derived bool
}

// Set is the changes to several objects, in the order in which they were made. It spills what
// memory does not hold.
type Set struct {
	scope *state.Scope
	parts []Part
	// places has the indexes of each object's parts.
	places map[catalog.ID][]int
}

// NewSet returns an empty set that keeps its rows in scope.
func NewSet(scope *state.Scope) *Set { return &Set{scope: scope, places: map[catalog.ID][]int{}} }

// Append adds changes to an object.
func (s *Set) Append(of catalog.ID, changes *vector.Batch) error {
	places := s.places[of]
	if len(places) == 0 || places[len(places)-1] != len(s.parts)-1 && len(s.parts) < mostParts {
		s.Add(Part{Of: of, Rows: s.scope.NewSpool(state.SpoolOptions{})})
		places = s.places[of]
	}
	return s.parts[places[len(places)-1]].Rows.Append(changes)
}

// Add takes over whole parts.
func (s *Set) Add(parts ...Part) {
	for _, part := range parts {
		s.places[part.Of] = append(s.places[part.Of], len(s.parts))
		s.parts = append(s.parts, part)
	}
}

// All returns every part, in order.
func (s *Set) All() []Part { return s.parts }

// Of returns the parts of some objects, in order.
func (s *Set) Of(ids []catalog.ID) (parts []Part) {
	var places []int
	for _, id := range ids {
		places = append(places, s.places[id]...)
	}
	slices.Sort(places)
	for _, place := range places {
		parts = append(parts, s.parts[place])
	}
	return parts
}

// Close frees the rows.
func (s *Set) Close() {
	for _, part := range s.parts {
		part.Rows.Close()
	}
}

// WithoutPositions returns a pipeline's output as plain changes.
func WithoutPositions(rows *vector.Batch) *vector.Batch {
	return &vector.Batch{Len: rows.Len, Columns: rows.Columns, Kinds: rows.Kinds}
}

// LabelledFields describes the rows that Labelled makes of changes with the given fields.
func LabelledFields(fields []types.Field) []types.Field {
	return append([]types.Field{{Name: "epoch", Type: types.BigInt}, {Name: "op", Type: types.String}}, fields...)
}

// Labelled returns changes as plain rows, each of which begins with an epoch and with its kind.
func Labelled(changes *vector.Batch, epoch int64) *vector.Batch {
	labels := vector.NewBatch(types.Of(LabelledFields(nil)), changes.Len)
	for row := range changes.Len {
		labels.AppendValues(vector.Insert, []types.Value{{Int: epoch}, {Bytes: changes.Kind(row).String()}})
	}
	return &vector.Batch{Len: changes.Len, Columns: slices.Concat(labels.Columns, changes.Columns)}
}
