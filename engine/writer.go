package engine

import (
	"errors"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/engine/internal/constraint"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state/tables"
)

// writer changes the rows of a stored table or stream within a transaction, keeping its constraints.
type writer struct {
	tx      *transaction
	table   *schema.Table
	stored  *relation
	notNull constraint.NotNull
	changes vector.Emit // may be nil
}

func (tx *transaction) writerOf(r *relation, table *schema.Table) (*writer, error) {
	if err := tx.touch(r, table); err != nil {
		return nil, err
	}
	return &writer{tx: tx, table: table, stored: r, notNull: constraint.NotNullOf(table), changes: tx.changesOf(r)}, nil
}

// replacesByKey reports whether an insert under a key that is there takes its place. A stream's key
// that is NOT ENFORCED is only a promise to the planner.
func replacesByKey(table *schema.Table) bool {
	return table.Kind == schema.StoredTable && len(table.Key) > 0 && !table.KeyEnforced
}

func (w *writer) insert(rows *vector.Batch) error {
	if err := w.notNull.Check(rows); err != nil {
		return err
	}
	w.tx.changed += int64(rows.Len)
	rows = &vector.Batch{Len: rows.Len, Columns: rows.Columns}
	if replacesByKey(w.table) {
		return w.explained(w.stored.rows.Upsert(rows, w.changes))
	}
	if err := w.stored.rows.Insert(rows); err != nil || w.changes == nil {
		return w.explained(err)
	}
	return w.changes(rows)
}

// update takes each row's ID and then its new record. Follow the last with checkKeys.
func (w *writer) update(rows *vector.Batch) error {
	records := &vector.Batch{Len: rows.Len, Columns: rows.Columns[1:]}
	if err := w.notNull.Check(records); err != nil {
		return err
	}
	w.tx.changed += int64(rows.Len)
	return w.explained(w.stored.rows.Update(rows.Columns[0].Ints, records, w.changes))
}

func (w *writer) checkKeys() error { return w.explained(w.stored.rows.CheckUnique()) }

// delete takes each row's ID.
func (w *writer) delete(rows *vector.Batch) error {
	w.tx.changed += int64(rows.Len)
	return w.stored.rows.Delete(rows.Columns[0].Ints, w.changes)
}

// clear deletes every row, without counting them as changed.
func (w *writer) clear() error {
	snapshot, err := w.stored.rows.Snapshot()
	if err != nil {
		return err
	}
	defer snapshot.Close()
	defer func(changed int64) { w.tx.changed = changed }(w.tx.changed)
	for reader := snapshot.Scan([]int{tables.RowID}); ; {
		ids, err := reader.Next()
		if ids == nil || err != nil {
			return err
		}
		if err := errors.Join(w.delete(ids), w.tx.ctx.Err()); err != nil {
			return err
		}
	}
}

func (w *writer) explained(err error) error { return w.tx.explainDuplicate(w.table, err) }

// explainDuplicate names the columns and values behind a *tables.DuplicateError, and passes on any other.
func (st *statement) explainDuplicate(table *schema.Table, err error) error {
	duplicate, ok := errors.AsType[*tables.DuplicateError](err)
	if !ok {
		return err
	}
	ordinals, constraint := table.Key, "primary key"
	if at := slices.IndexFunc(table.Indexes, func(index schema.Index) bool { return index.Name == duplicate.Index }); at >= 0 {
		ordinals, constraint = table.Indexes[at].Columns, "unique index "+duplicate.Index
	}
	parts := make([]string, len(ordinals))
	for i, ordinal := range ordinals {
		column := table.Columns[ordinal]
		value := text.Format(column.Type, duplicate.Key[i], st.settings.TimeZone)
		if column.Type.Storage() == types.StoreBytes {
			value = text.Excerpt([]byte(value))
		}
		parts[i] = column.Name + " = " + value
	}
	fault := diag.Errorf(0, "duplicate key: the %s of %s allows only one row with %s", constraint, table.Name, strings.Join(parts, ", "))
	if duplicate.Index == tables.PrimaryKey && table.Kind == schema.StoredTable && table.KeyEnforced {
		return fault.WithHint("with PRIMARY KEY (..) NOT ENFORCED an insert replaces the row that is there")
	}
	return fault
}
