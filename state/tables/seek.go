package tables

import (
	"bytes"
	"slices"

	"github.com/streamsql/streamsql/internal/vector"
)

// KeyRange is the keys of an index from From up to, but without, To. A nil To is above every key.
type KeyRange struct{ From, To []byte }

// KeysWith returns the range of the keys that begin with a prefix.
func KeysWith(prefix []byte) KeyRange {
	end := bytes.Clone(prefix)
	for len(end) > 0 && end[len(end)-1] == 0xff {
		end = end[:len(end)-1]
	}
	if len(end) == 0 {
		return KeyRange{From: prefix}
	}
	end[len(end)-1]++
	return KeyRange{From: prefix, To: end}
}

// HasIndex reports whether the table had an index of that name.
func (s *Snapshot) HasIndex(name string) bool { return s.index(name) != nil }

func (s *Snapshot) index(name string) *frozenIndex {
	at := slices.IndexFunc(s.indexes, func(x frozenIndex) bool { return x.Name == name })
	if at < 0 {
		return nil
	}
	return &s.indexes[at]
}

// AppendIDs adds the IDs of the rows in a range of an index that the table has, in the order of the index or
// else descending, until there are so many in all.
func (s *Snapshot) AppendIDs(ids []int64, index string, keys KeyRange, descending bool, most int) ([]int64, error) {
	cursor, start := s.index(index).entries.Cursor(descending), keys.From
	if descending {
		start = keys.To
	}
	entry, err := cursor.Seek(start)
	for ; entry != nil && len(ids) < most; entry, err = cursor.Next() {
		if bytes.Compare(entry.Key, keys.From) < 0 || keys.To != nil && bytes.Compare(entry.Key, keys.To) >= 0 {
			break
		}
		if !entry.Deleted {
			ids = append(ids, indexedID(entry.Value))
		}
	}
	return ids, err
}

// Fetch reads some columns of the rows with the given IDs, in that order.
func (s *Snapshot) Fetch(ids []int64, columns []int) *Fetch {
	return &Fetch{view: s.view, ids: ids, columns: columns}
}

// Fetch reads rows by their IDs.
type Fetch struct {
	view    *tableView
	ids     []int64
	columns []int
}

// Next returns the next batch, which is not empty, or nil at the end.
func (f *Fetch) Next() (*vector.Batch, error) {
	if len(f.ids) == 0 {
		return nil, nil
	}
	rows, err := f.view.fetch(f.ids, f.columns)
	if err != nil {
		return nil, err
	}
	f.ids = f.ids[rows.Len:]
	return rows, nil
}
