package storage

import (
	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
	"github.com/streamsql/streamsql/state/tables"
)

// Operation is a kind of write. The numbers are stored in the change log.
type Operation int64

// The operations, each with the columns of the rows that it takes.
const (
	// Insert takes records.
	Insert Operation = iota
	// Upsert takes records, each of which replaces the one with its primary key.
	Upsert
	// Update takes a row's ID and then its new record. Follow a statement's last with CheckKeys.
	Update
	// Delete takes a row's ID.
	Delete
	// CheckKeys takes no rows. It checks the unique indexes, so that one statement may swap keys.
	CheckKeys
)

func (op Operation) takesIDs() bool { return op == Update || op == Delete }

// write is one operation on some rows of a table.
type write struct {
	table catalog.ID
	op    Operation
	rows  *vector.Batch
}

// apply changes a table, and gives its changelog to changes unless that is nil.
func (w write) apply(table *tables.Table, changes vector.Emit) error {
	switch w.op {
	case Insert:
		if err := table.Insert(w.rows); err != nil || changes == nil {
			return err
		}
		return changes(w.rows)
	case Upsert:
		return table.Upsert(w.rows, changes)
	case Update:
		return table.Update(w.rows.Columns[0].Ints, w.rows.WithColumns(w.rows.Columns[1:]), changes)
	case Delete:
		return table.Delete(w.rows.Columns[0].Ints, changes)
	case CheckKeys:
		return table.CheckUnique()
	default:
		return diag.DataCorrupted.Errorf(0, "the change log has an unknown operation, %d", w.op)
	}
}

// entryColumns are those of the change log's entries: the table, the operation, and one encoded row. They
// are part of the storage format.
var entryColumns = []types.Type{types.BigInt, types.BigInt, types.Bytes}

func newEntries() *vector.Batch { return vector.NewBatch(entryColumns, 0) }

func entriesSize(entries *vector.Batch) int { return 24*entries.Len + len(entries.Columns[2].Data) }

// appendEntry adds one row of the write to a record of the log. CheckKeys has one entry, with no row.
func (w write) appendEntry(entries *vector.Batch, row int) {
	entries.Columns[0].AppendInt(int64(w.table))
	entries.Columns[1].AppendInt(int64(w.op))
	encoded := entries.Columns[2]
	if w.op != CheckKeys {
		encoded.Data = vector.AppendRow(encoded.Data, w.rows.Columns, row)
	}
	encoded.EndBytes()
	entries.EndRow(vector.Insert)
}

func (w write) entryCount() int {
	if w.op == CheckKeys {
		return 1
	}
	return w.rows.Len
}

// replay gives visit the writes that a batch of entries holds. Each has a run of like entries.
func (s *Store) replay(c *catalog.Catalog, entries *vector.Batch, visit func(write) error) error {
	ids, ops := entries.Columns[0].Ints, entries.Columns[1].Ints
	for at := 0; at < entries.Len; {
		w := write{table: catalog.ID(ids[at]), op: Operation(ops[at])}
		columns, err := s.columnsOf(c, w)
		if err != nil {
			return err
		}
		w.rows = vector.NewBatch(columns, 0)
		for first := at; at < entries.Len && ids[at] == ids[first] && ops[at] == ops[first] && !w.rows.Full(); at++ {
			if w.op != CheckKeys {
				vector.DecodeRow(w.rows.Columns, entries.Columns[2].Bytes(at))
				w.rows.EndRow(vector.Insert)
			}
		}
		if err := visit(w); err != nil {
			return err
		}
	}
	return nil
}

// columnsOf returns the types of the rows that a write takes.
func (s *Store) columnsOf(c *catalog.Catalog, w write) (columns []types.Type, err error) {
	object := c.Get(w.table)
	if object == nil || !object.Stored() {
		return nil, diag.DataCorrupted.Errorf(0, "the change log writes table %d, which the catalog lacks", w.table)
	}
	if w.op.takesIDs() {
		columns = append(columns, types.BigInt)
	}
	if w.op == Delete {
		return columns, nil
	}
	table, err := s.Binder.Table(c, object)
	if err != nil {
		return nil, err
	}
	return append(columns, types.Of(table.Layout().Fields)...), nil
}

// journal is the writes of a transaction, in order. It spills their rows when memory is short.
type journal struct {
	scope *state.Scope // nil until the first write
	rows  *state.Spool
	// writes have no rows. Each but CheckKeys has the next batch of the spool.
	writes []write
}

func (j *journal) add(store *state.DB, w write) error {
	if j.scope == nil {
		j.scope = store.NewScope()
		j.rows = j.scope.NewSpool(state.SpoolOptions{})
	}
	if w.entryCount() == 0 {
		return nil
	}
	j.writes = append(j.writes, write{table: w.table, op: w.op})
	if w.op == CheckKeys {
		return nil
	}
	return j.rows.Append(w.rows)
}

func (j *journal) each(visit func(write) error) (err error) {
	next := 0
	for _, w := range j.writes {
		if w.op != CheckKeys {
			w.rows, err = j.rows.Batch(next)
			if err != nil {
				return err
			}
			next++
		}
		if err := visit(w); err != nil {
			return err
		}
	}
	return nil
}
