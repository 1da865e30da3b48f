package changelog

import (
	"encoding/binary"

	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

// multiset counts the copies of each row.
type multiset struct {
	counts *state.Map
	row    []byte
}

const countBytes = 8

// apply adds and removes rows. It ignores the retraction of a row that is not there.
func (m *multiset) apply(batch *vector.Batch) error {
	encode := func(dst []byte, row int) []byte { return vector.AppendRow(dst, batch.Columns, row) }
	if err := m.counts.Prefetch(batch.Len, encode); err != nil {
		return err
	}
	for row := range batch.Len {
		m.row = encode(m.row[:0], row)
		if _, err := m.add(m.row, sign(batch.Kind(row))); err != nil {
			return err
		}
	}
	return m.counts.Trim()
}

// add changes the count of an encoded row, unless it would fall below zero.
func (m *multiset) add(row []byte, copies int64) (applied bool, err error) {
	value, _, err := m.counts.Update(row, countBytes)
	if err != nil {
		return false, err
	}
	count := int64(binary.LittleEndian.Uint64(value)) + copies
	binary.LittleEndian.PutUint64(value, uint64(count))
	if count <= 0 {
		m.counts.Delete(row)
	}
	return count >= 0, nil
}

func sign(kind vector.Kind) int64 {
	if kind.Retracts() {
		return -1
	}
	return 1
}
