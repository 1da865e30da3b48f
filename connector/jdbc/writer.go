package jdbc

import (
	"context"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/vector"
)

// writer turns changes into statements.
type writer struct {
	dialect dialect
	name    string
	columns []boundColumn
	// key has the places of the declared key's columns. Without one, rows are only appended.
	key []int
	// rowsPerStatement keeps a statement within the limit on parameters.
	rowsPerStatement int
}

func (t *table) newWriter(ctx context.Context, s session, layout connector.Layout) (*writer, error) {
	remote, err := t.describe(ctx, s)
	if err != nil {
		return nil, err
	}
	w := &writer{
		dialect: t.server.dialect, name: remote.name, key: layout.Key,
		rowsPerStatement: min(t.batchRows, maxArguments/len(layout.Fields)),
	}
	w.columns, err = remote.bind(layout.Fields)
	return w, err
}

// apply runs within a transaction. Only the last change to each key counts, and deletes go first, so that a
// value that is unique in the table can pass from one row to another.
func (w *writer) apply(ctx context.Context, s session, changes *vector.Batch) error {
	var puts, deletes []int32
	keys, seen := changes.Pick(w.key), map[string]bool{}
	for row := changes.Len - 1; row >= 0; row-- {
		if len(w.key) > 0 {
			key := string(vector.AppendKey(nil, keys, row))
			if seen[key] {
				continue
			}
			seen[key] = true
		}
		if changes.Kind(row).Retracts() {
			deletes = append(deletes, int32(row))
		} else {
			puts = append(puts, int32(row))
		}
	}
	slices.Reverse(puts)
	for rows := range slices.Chunk(deletes, w.rowsPerStatement) {
		if err := s.exec(ctx, w.deletion(keys, rows)); err != nil {
			return err
		}
	}
	for rows := range slices.Chunk(puts, w.rowsPerStatement) {
		if err := s.exec(ctx, w.insertion(changes, rows)); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) deletion(keys []*vector.Vector, rows []int32) *statement {
	columns := pick(w.columns, w.key)
	names := strings.Join(quotedNames(w.dialect, columns), ", ")
	command := newStatement(w.dialect, "DELETE FROM ", w.name, " WHERE (", names, ") IN (")
	command.bindRows(columns, keys, rows)
	command.add(")")
	return command
}

func (w *writer) insertion(changes *vector.Batch, rows []int32) *statement {
	names := quotedNames(w.dialect, w.columns)
	command := newStatement(w.dialect, "INSERT INTO ", w.name, " (", strings.Join(names, ", "), ") VALUES ")
	command.bindRows(w.columns, changes.Columns, rows)
	if len(w.key) > 0 {
		key := pick(names, w.key)
		others := slices.DeleteFunc(names, func(name string) bool { return slices.Contains(key, name) })
		command.add(w.dialect.onConflict(key, others))
	}
	return command
}
