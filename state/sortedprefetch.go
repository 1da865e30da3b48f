package state

import (
	"bytes"
	"slices"

	"github.com/streamsql/streamsql/state/internal/hashtable"
)

// Prefetch looks n keys up in one pass, if the map has spilled, so that Get need not read the disk for them. key
// appends the i-th to dst. What it finds lasts until the next Prefetch or Trim. It leaves out the last keys if
// they would not all fit.
func (m *SortedMap) Prefetch(n int, key func(dst []byte, i int) []byte) error {
	m.fetched = hashtable.Table{}
	if !m.spilled {
		return nil
	}
	const keyOverhead = 64 // in the table, and in the lists below
	room := max(m.blocks.memory.Allowance()/2, minEviction)
	var data []byte
	var sought [][]byte
	for i := 0; i < n && room > 0; i++ {
		start := len(data)
		data = key(data, i)
		sought, room = append(sought, data[start:]), room-int64(2*len(data[start:])+keyOverhead)
	}
	slices.SortFunc(sought, bytes.Compare)
	sought = slices.DeleteFunc(slices.CompactFunc(sought, bytes.Equal), func(key []byte) bool {
		_, live := m.live.Get(key)
		return live
	})
	m.fetched.Reserve(len(sought))
	absent, err := m.runs.GetAll(len(sought), func(i int32) []byte { return sought[i] }, func(i int32, value []byte) {
		if m.fetched.Bytes() < m.blocks.memory.Allowance() {
			entry, _ := m.fetched.Add(sought[i], hashtable.Hash(sought[i]), len(value), 0)
			copy(entry.Value(), value)
		}
	})
	for _, i := range absent {
		m.fetched.Add(sought[i], hashtable.Hash(sought[i]), 0, hashtable.Absent)
	}
	return err
}

// getStored returns what the runs have for a key.
func (m *SortedMap) getStored(key []byte) (value []byte, found bool, err error) {
	switch entry, _ := m.fetched.Find(key, hashtable.Hash(key)); {
	case entry == nil:
		return m.runs.Get(nil, key)
	case entry.Is(hashtable.Absent):
		return nil, false, nil
	default:
		return entry.Value(), true, nil
	}
}
