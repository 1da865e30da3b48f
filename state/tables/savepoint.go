package tables

import (
	"slices"

	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

// Savepoint is a moment that a table can go back to. End it with Release or Rollback, before the
// table's scope is next committed. A table has one savepoint at most.
type Savepoint struct {
	table  *Table
	before *Snapshot
}

// Savepoint marks the table as it is now.
func (t *Table) Savepoint() (*Savepoint, error) {
	before, err := t.Snapshot()
	if err != nil {
		return nil, err
	}
	t.blocks.Owner().Savepoint()
	return &Savepoint{table: t, before: before}, nil
}

// Release keeps the changes made since the savepoint.
func (s *Savepoint) Release() {
	s.table.blocks.Owner().ReleaseSavepoint()
	s.before.Close()
}

// Rollback undoes the changes made since the savepoint, also one that has failed halfway.
func (s *Savepoint) Rollback() {
	t := s.table
	t.patches.Abandon()
	for _, x := range t.indexes {
		x.entries.Abandon()
		if x.waiting != nil {
			x.waiting.Abandon()
		}
	}
	t.blocks.Owner().RollbackToSavepoint()
	t.restore(s.before)
	s.before.Close()
}

// Fork returns a private table that starts with the snapshot's rows, without copying them. Its changes
// go to scope, which must be a new transient one. The snapshot must stay open as long as the scope does.
func (s *Snapshot) Fork(scope *state.Scope) *Table {
	t := &Table{scope: scope, columns: s.view.columns, base: s}
	t.blocks, _ = scope.TableBlocks(t.save)
	t.blocks.Owner().Borrow(s.view.owner)
	t.restore(s)
	return t
}

// restore makes a snapshot's content the table's.
func (t *Table) restore(s *Snapshot) {
	t.list, t.tail = s.list, vector.NewBatch(t.columns, 0)
	t.list.Owner, t.list.Chunks = t.blocks.Owner(), slices.Clone(s.list.Chunks)
	t.rows, t.nextID, t.patchCount = s.rows, s.view.nextID, s.patchCount
	t.patches, t.indexes = t.blocks.InnerMapOf(s.patches), nil
	for _, x := range s.indexes {
		t.indexes = append(t.indexes, &index{Index: x.Index, entries: t.blocks.InnerMapOf(x.entries)})
	}
	t.dirty, t.saved = false, nil
	t.account()
}
