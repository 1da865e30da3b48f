package tables

import (
	"bytes"
	"fmt"
	"sync/atomic"

	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state/internal/chunk"
	"github.com/streamsql/streamsql/state/internal/runs"
)

// Snapshot is a table as it was at one moment. It is safe for concurrent use.
type Snapshot struct {
	view             *tableView
	list             chunk.List
	rows, patchCount int64
	patches          *runs.Set
	indexes          []frozenIndex
	// base is the snapshot whose blocks a forked table has borrowed, or nil.
	base    *Snapshot
	holders atomic.Int64
	unpin   func()
}

type frozenIndex struct {
	Index
	entries *runs.Set
}

// Snapshot returns the table as it is now, uncommitted changes included. Close it when done.
// Several goroutines may take snapshots at once of a table that has not changed since its commit.
func (t *Table) Snapshot() (*Snapshot, error) {
	if err := t.flush(); err != nil {
		return nil, err
	}
	s := &Snapshot{view: t.view(), list: t.list, rows: t.rows, patchCount: t.patchCount, patches: t.patches.Runs()}
	s.unpin = t.blocks.Owner().Pin()
	s.holders.Store(1)
	if t.base != nil {
		s.base = t.base.Retain()
	}
	s.view.tail = nil
	if s.view.patch != nil {
		s.view.patch = func(key []byte) ([]byte, bool, error) { return s.patches.Get(nil, key) }
	}
	for _, x := range t.indexes {
		s.indexes = append(s.indexes, frozenIndex{x.Index, x.entries.Runs()})
	}
	return s, nil
}

// Retain adds a holder to a snapshot that is open, and returns it. Each holder calls Close once.
func (s *Snapshot) Retain() *Snapshot {
	s.holders.Add(1)
	return s
}

// Rows returns the number of rows.
func (s *Snapshot) Rows() int64 { return s.rows }

// NextID returns the ID that the next row would have got.
func (s *Snapshot) NextID() int64 { return s.view.nextID }

// Scan reads the given columns, RowID among them if wanted, in insertion order.
func (s *Snapshot) Scan(columns []int) *Scan {
	return s.view.scan(s.view.chunks, s.patches.Cursor(false), columns)
}

// Matches receives rows that Lookup has found. probes[i] is the row of keys that found row i.
type Matches = func(probes []int32, rows *vector.Batch) error

// Lookup finds, for each of n rows of keys, the rows whose first len(keys) index columns equal it
// (NULL equals NULL). Keys have the index columns' types. It emits the chosen columns, in order of
// probe, index key and insertion.
func (s *Snapshot) Lookup(index string, keys []*vector.Vector, n int, columns []int, emit Matches) error {
	if !s.HasIndex(index) {
		return fmt.Errorf("the table has no index named %q", index)
	}
	var probes []int32
	var ids []int64
	flush := func() error {
		for len(ids) > 0 {
			rows, err := s.view.fetch(ids, columns)
			if err != nil {
				return err
			}
			if err := emit(probes[:rows.Len:rows.Len], rows); err != nil {
				return err
			}
			probes, ids = probes[rows.Len:], ids[rows.Len:]
		}
		return nil
	}
	cursor := s.index(index).entries.Cursor(false)
	var prefix []byte
	for probe := range n {
		prefix = vector.AppendKey(prefix[:0], keys, probe)
		entry, err := cursor.Seek(prefix)
		for ; entry != nil && bytes.HasPrefix(entry.Key, prefix); entry, err = cursor.Next() {
			if entry.Deleted {
				continue
			}
			probes, ids = append(probes, int32(probe)), append(ids, indexedID(entry.Value))
			if len(ids) == vector.BatchRows {
				if err := flush(); err != nil {
					return err
				}
			}
		}
		if err != nil {
			return err
		}
	}
	return flush()
}

// Close lets the space of rows that have since been changed be reused, once every holder has called it.
func (s *Snapshot) Close() {
	if s.holders.Add(-1) > 0 {
		return
	}
	s.unpin()
	if s.base != nil {
		s.base.Close()
	}
}
