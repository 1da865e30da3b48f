// Package tables keeps the rows of stored tables, stored streams and materialized views, with their
// indexes and snapshots. A table is a store of a state.Scope, and is committed with it.
package tables

import (
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
	"github.com/streamsql/streamsql/state/internal/chunk"
)

// RowID, as a column number, is a row's BIGINT identity. It equals schema.RowID.
const RowID = -1

const (
	maxChunkRows = 2 * vector.BatchRows
	// Patches are compacted into the chunks when there is one for every few rows, so that rewriting
	// chunks costs a constant for each change.
	rowsPerPatch        = 4
	minCompactedPatches = 256
)

// Table is a stored table, stream or view result. After an error from a method that changes it,
// call Rollback, or go back to a Savepoint.
// Where a method takes changes, that receives the changelog, unless nil.
//
// Rows are numbered as they come, and kept by column in immutable chunks. An update or deletion is
// a patch that overrides its row. Between commits all of a table is in blocks, cached or not, which
// is what makes snapshots and rollback cheap.
type Table struct {
	scope   *state.Scope
	blocks  *state.Blocks
	columns []types.Type
	list    chunk.List
	// tail has the rows that are in no chunk yet. Their IDs end at nextID.
	tail         *vector.Batch
	rows, nextID int64
	// patches maps a row's ID to its patch. patchCount counts those written since the last compact.
	patches    *state.InnerMap
	patchCount int64
	indexes    []*index
	// dirty is set while part of the table is not in blocks.
	dirty bool
	// saved is the table's record, or nil if the table has changed since.
	saved      []byte
	key, value []byte
	// base is the snapshot that the table was forked from, or nil.
	base *Snapshot
}

// Rows returns the number of rows.
func (t *Table) Rows() int64 { return t.rows }

func (t *Table) touch() { t.dirty, t.saved = true, nil }

func (t *Table) account() {
	t.blocks.Memory().Set(t.tail.Size() + chunk.Overhead*int64(len(t.list.Chunks)))
}

// trim ends the work on a batch.
func (t *Table) trim() error {
	t.account()
	for _, index := range t.indexes {
		if err := index.trim(); err != nil {
			return err
		}
	}
	return t.patches.Trim()
}

// flush puts all of the table in blocks.
func (t *Table) flush() error {
	if !t.dirty {
		return nil
	}
	if err := t.sealTail(); err != nil {
		return err
	}
	for _, index := range t.indexes {
		if err := index.entries.Flush(); err != nil {
			return err
		}
	}
	if err := t.patches.Flush(); err != nil {
		return err
	}
	if t.patchCount >= max(t.rows/rowsPerPatch, minCompactedPatches) {
		if err := t.compact(); err != nil {
			return err
		}
	}
	t.dirty = false
	t.account()
	return nil
}

// view returns the table as it is, for use until it next changes.
func (t *Table) view() *tableView {
	view := &tableView{
		owner: t.blocks.Owner(), columns: t.columns, chunks: t.list.Chunks, tail: t.tail, nextID: t.nextID,
	}
	if t.patchCount > 0 {
		view.patch = t.patches.Get
	}
	return view
}
