package changelog

import (
	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

// Difference finds the changes that turn the table which one changelog leaves into that which another does.
type Difference struct{ netting netting }

// NewDifference returns the difference of two empty tables. Key has the places of a key that is unique in
// both, or is nil. With upserts set, an update by that key has no -U.
func NewDifference(scope *state.Scope, columns []types.Type, key []int, upserts bool) (*Difference, error) {
	pending, err := scope.SortedMap("")
	return &Difference{netting{
		columns: columns, keyPlaces: key, keyed: key != nil, upserts: upserts, pending: pending, runEnd: new(int64(1)),
	}}, err
}

// Add takes changes of the table that is wanted.
func (d *Difference) Add(changes *vector.Batch) error { return d.count(changes, 1) }

// Subtract takes changes of the table that is there.
func (d *Difference) Subtract(changes *vector.Batch) error { return d.count(changes, -1) }

func (d *Difference) count(changes *vector.Batch, weight int64) error {
	keys := changes.Pick(d.netting.keyPlaces)
	for row := range changes.Len {
		if err := d.netting.count(changes, keys, row, weight); err != nil {
			return err
		}
	}
	return d.netting.pending.Trim()
}

// Emit gives the changes. It may be called once.
func (d *Difference) Emit(emit vector.Emit) error {
	d.netting.out = flow.NewOutput(d.netting.columns, emit)
	if err := d.netting.release(0); err != nil {
		return err
	}
	return d.netting.out.Flush()
}
