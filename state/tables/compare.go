package tables

import (
	"bytes"
	"errors"

	"github.com/streamsql/streamsql/internal/vector"
)

// NextID returns the ID that the next row will get. Every present row has a smaller one.
func (t *Table) NextID() int64 { return t.nextID }

// SameRows reports whether both tables have a row with each of the IDs, and those rows are equal.
// The tables are two versions of one.
func (t *Table) SameRows(other *Table, ids []int64) (bool, error) {
	var ours, theirs []byte
	for len(ids) > 0 {
		here, err := t.fetch(ids)
		var there *vector.Batch
		if err == nil {
			there, err = other.fetch(ids[:here.Len])
		}
		if errors.Is(err, errMissingRow) {
			return false, nil
		}
		if err != nil {
			return false, err
		}
		for i := range there.Len {
			ours, theirs = vector.AppendRow(ours[:0], here.Columns, i), vector.AppendRow(theirs[:0], there.Columns, i)
			if !bytes.Equal(ours, theirs) {
				return false, nil
			}
		}
		ids = ids[there.Len:]
	}
	return true, nil
}

// SameUnderKeys reports whether, for the PrimaryKey of each of the rows, both tables have the same
// row or both have none. The tables are two versions of one.
func (t *Table) SameUnderKeys(other *Table, rows *vector.Batch) (bool, error) {
	ours, err := t.primaryKey()
	if err != nil {
		return false, err
	}
	theirs, err := other.primaryKey()
	if err != nil {
		return false, err
	}
	var ids []int64
	for i := range rows.Len {
		id, found, err := ours.find(rows, i)
		if err != nil {
			return false, err
		}
		otherID, otherFound, err := theirs.find(rows, i)
		if err != nil || found != otherFound || found && id != otherID {
			return false, err
		}
		if found {
			ids = append(ids, id)
		}
	}
	return t.SameRows(other, ids)
}
