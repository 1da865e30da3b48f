package engine

import (
	"slices"

	"github.com/streamsql/streamsql/engine/internal/storage"
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/planner"
	"github.com/streamsql/streamsql/state/tables"
)

// inserter returns what writes the rows of an INSERT to a stored table, as its ON CONFLICT says.
func (w *writer) inserter(planned *planner.Plan) vector.Emit {
	switch planned.OnConflict {
	case ast.DoNothing:
		w.adding = storage.Insert
		return func(rows *vector.Batch) error { return w.insertAbsent(planned, rows) }
	case ast.DoUpdate:
		w.adding = storage.Insert
		updated := rowSet{}
		return func(rows *vector.Batch) error { return w.insertOrUpdate(rows, updated) }
	case ast.DoError:
		w.adding = storage.Insert
	case ast.DoDeduplicate:
		w.adding = storage.Upsert
	}
	return w.insert
}

// uniqueKey is one of a table's unique keys, for one batch of proposed rows.
type uniqueKey struct {
	columns []*vector.Vector
	// taken has the encoded keys of the batch that the table has, or that a row before has claimed.
	taken map[string]bool
}

// of returns a row's key, which is empty if it has a NULL and so conflicts with none.
func (k uniqueKey) of(row int) string {
	if slices.ContainsFunc(k.columns, func(column *vector.Vector) bool { return column.IsNull(row) }) {
		return ""
	}
	return string(vector.AppendKey(nil, k.columns, row))
}

// insertAbsent inserts, in order, each row that has no conflict.
func (w *writer) insertAbsent(planned *planner.Plan, rows *vector.Batch) error {
	if err := w.notNull.Check(rows); err != nil {
		return err
	}
	keys, err := w.lookUpKeys(planned, rows)
	if err != nil {
		return err
	}
	var absent []int32
	for row := range rows.Len {
		if slices.ContainsFunc(keys, func(key uniqueKey) bool { return key.taken[key.of(row)] }) {
			continue
		}
		absent = append(absent, int32(row))
		for _, key := range keys {
			claimed := key.of(row)
			key.taken[claimed] = claimed != ""
		}
	}
	if len(absent) == 0 {
		return nil
	}
	return w.write(w.adding, rows.Take(absent))
}

// lookUpKeys sees the rows that the statement has written so far.
func (w *writer) lookUpKeys(planned *planner.Plan, rows *vector.Batch) (keys []uniqueKey, err error) {
	snapshot, err := w.st.tx.Read(w.st.ctx, w.id)
	if err != nil {
		return nil, err
	}
	defer snapshot.Close()
	for _, index := range planned.Arbiters {
		key := uniqueKey{taken: map[string]bool{}}
		for _, ordinal := range index.Columns {
			key.columns = append(key.columns, rows.Columns[planned.Target.FieldIndex(ordinal)])
		}
		note := func(probes []int32, _ *vector.Batch) error {
			for _, row := range probes {
				found := key.of(int(row))
				key.taken[found] = found != ""
			}
			return nil
		}
		if err := snapshot.Lookup(index.Name, key.columns, rows.Len, []int{tables.RowID}, note); err != nil {
			return nil, err
		}
		keys = append(keys, key)
	}
	return keys, nil
}

// rowSet is a sparse bitmap of row IDs.
type rowSet map[int64]uint64

// add reports whether the ID is new.
func (s rowSet) add(id int64) bool {
	word, bit := s[id/64], uint64(1)<<(id%64)
	s[id/64] = word | bit
	return word&bit == 0
}

// insertOrUpdate takes the ID of the row to update, or NULL, and then the record. Follow the last with checkKeys.
func (w *writer) insertOrUpdate(rows *vector.Batch, updated rowSet) error {
	var inserts, updates []int32
	for row, ids := 0, rows.Columns[0]; row < rows.Len; row++ {
		switch {
		case ids.IsNull(row):
			inserts = append(inserts, int32(row))
		case updated.add(ids.Ints[row]):
			updates = append(updates, int32(row))
		default:
			return diag.CardinalityViolation.Errorf(0, "ON CONFLICT DO UPDATE would change one row twice").
				WithHint("give it one row for each key")
		}
	}
	if len(updates) > 0 {
		if err := w.update(rows.Take(updates)); err != nil {
			return err
		}
	}
	if len(inserts) == 0 {
		return nil
	}
	return w.insert(rows.WithColumns(rows.Columns[1:]).Take(inserts))
}
