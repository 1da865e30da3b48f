package flow

import (
	"encoding/binary"

	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

// Mark returns the byte that follows a value in the keys of a sorted map. Entries have Mark(false), so a bound
// with that is at the start of a value's entries, and one with Mark(true) is past them.
func Mark(past bool) byte {
	if past {
		return 1
	}
	return 0
}

// Multiset is a sorted map of rows. An entry's key is a prefix and the row. Its value is two uvarints: how often
// the row is there, and its length.
type Multiset struct {
	*state.SortedMap
	key, value []byte
}

// Change adds a row or takes one away, if it is there. It returns how often the row was there before.
func (m *Multiset) Change(prefix, row []byte, kind vector.Kind) (was int, err error) {
	m.key = append(append(m.key[:0], prefix...), row...)
	stored, _, err := m.Get(m.key)
	before, _ := binary.Uvarint(stored)
	count := int(before) + 1
	if kind.Retracts() {
		count -= 2
	}
	if count <= 0 {
		m.Delete(m.key)
		return int(before), err
	}
	m.value = binary.AppendUvarint(binary.AppendUvarint(m.value[:0], uint64(count)), uint64(len(row)))
	m.Put(m.key, m.value)
	return int(before), err
}

// CountedRow reads an entry of a Multiset.
func CountedRow(key, value []byte) (row []byte, count int) {
	copies, width := binary.Uvarint(value)
	length, _ := binary.Uvarint(value[width:])
	return key[len(key)-int(length):], int(copies)
}
