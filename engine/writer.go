package engine

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/engine/internal/constraint"
	"github.com/streamsql/streamsql/engine/internal/storage"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state/tables"
)

// writer changes the rows of a stored table or stream within a transaction, keeping its constraints.
type writer struct {
	st      *statement
	id      catalog.ID
	adding  storage.Operation
	notNull constraint.NotNull
}

func (st *statement) writerOf(object *catalog.Object, table *schema.Table) *writer {
	w := &writer{st: st, id: object.ID, adding: storage.Insert, notNull: constraint.NotNullOf(table)}
	if storage.ReplacesByKey(table) {
		w.adding = storage.Upsert
	}
	return w
}

func (w *writer) write(op storage.Operation, rows *vector.Batch) error {
	w.st.written += int64(rows.Len)
	return w.st.tx.Write(w.id, op, &vector.Batch{Len: rows.Len, Columns: rows.Columns})
}

func (w *writer) insert(rows *vector.Batch) error {
	if err := w.notNull.Check(rows); err != nil {
		return err
	}
	return w.write(w.adding, rows)
}

// update takes each row's ID and then its new record. Follow the last with checkKeys.
func (w *writer) update(rows *vector.Batch) error {
	if err := w.notNull.Check(&vector.Batch{Len: rows.Len, Columns: rows.Columns[1:]}); err != nil {
		return err
	}
	return w.write(storage.Update, rows)
}

func (w *writer) checkKeys() error {
	if w.st.written == 0 {
		return nil
	}
	return w.st.tx.Write(w.id, storage.CheckKeys, nil)
}

// delete takes each row's ID.
func (w *writer) delete(rows *vector.Batch) error { return w.write(storage.Delete, rows) }

// clear deletes every row, without counting them as changed.
func (w *writer) clear() error {
	snapshot, err := w.st.tx.Read(w.st.ctx, w.id)
	if err != nil {
		return err
	}
	defer snapshot.Close()
	return snapshot.Scan([]int{tables.RowID}).Each(func(ids *vector.Batch) error {
		return cmp.Or(w.st.tx.Write(w.id, storage.Delete, ids), w.st.ctx.Err())
	})
}

// explainDuplicate names the columns and values behind a *storage.DuplicateError, and passes on any other.
func (st *statement) explainDuplicate(err error) error {
	duplicate, ok := errors.AsType[*storage.DuplicateError](err)
	if !ok {
		return err
	}
	table, err := st.names.bind(duplicate.Table)
	if err != nil {
		return err
	}
	ordinals, constraint := table.Key, "primary key"
	at := slices.IndexFunc(table.Indexes, func(index schema.Index) bool { return index.Name == duplicate.Index })
	if at >= 0 {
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
	fault := diag.UniqueViolation.Errorf(0, "duplicate key: the %s of %s allows only one row with %s",
		constraint, table.Name, strings.Join(parts, ", "))
	if duplicate.Index == tables.PrimaryKey && table.Kind == schema.StoredTable && table.KeyEnforced {
		return fault.WithHint("with PRIMARY KEY (..) NOT ENFORCED an insert replaces the row that is there")
	}
	return fault
}
