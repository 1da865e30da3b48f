package storage

import (
	"errors"
	"slices"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/state/tables"
)

// ReplacesByKey reports whether an insert under a key that is there takes its place. A stream's key
// that is NOT ENFORCED is only a promise to the planner.
func ReplacesByKey(table *schema.Table) bool {
	return table.Kind == schema.StoredTable && len(table.Key) > 0 && !table.KeyEnforced
}

// indexesOf returns the indexes that a table's rows need, the primary key first.
func indexesOf(table *schema.Table) (indexes []tables.Index) {
	key := schema.Index{Name: tables.PrimaryKey, Columns: table.Key, Unique: table.KeyEnforced || ReplacesByKey(table)}
	if table.Kind == schema.MaterializedView && len(key.Columns) == 0 {
		// A retraction must find its row by something.
		for ordinal := range table.Columns {
			key.Columns = append(key.Columns, ordinal)
		}
	}
	for _, index := range append([]schema.Index{key}, table.Indexes...) {
		stored := tables.Index{Name: index.Name, Unique: index.Unique}
		for _, ordinal := range index.Columns {
			stored.Columns = append(stored.Columns, table.FieldIndex(ordinal))
		}
		if len(stored.Columns) > 0 {
			indexes = append(indexes, stored)
		}
	}
	return indexes
}

func hasIndex(indexes []tables.Index, wanted tables.Index) bool {
	return slices.ContainsFunc(indexes, func(index tables.Index) bool {
		return index.Name == wanted.Name && index.Unique == wanted.Unique && slices.Equal(index.Columns, wanted.Columns)
	})
}

// dropOldIndexes removes the indexes that an object does not declare, and returns those that it does.
func (s *Store) dropOldIndexes(rows *tables.Table, c *catalog.Catalog, object *catalog.Object) ([]tables.Index, error) {
	table, err := s.Binder.Table(c, object)
	if err != nil {
		return nil, err
	}
	wanted := indexesOf(table)
	for _, index := range rows.Indexes() {
		if !hasIndex(wanted, index) {
			rows.DropIndex(index.Name)
		}
	}
	return wanted, nil
}

// syncIndexes gives rows exactly the indexes that their object declares.
func (s *Store) syncIndexes(rows *tables.Table, c *catalog.Catalog, object *catalog.Object) error {
	wanted, err := s.dropOldIndexes(rows, c, object)
	if err != nil {
		return err
	}
	for _, index := range wanted {
		if hasIndex(rows.Indexes(), index) {
			continue
		}
		if err := rows.CreateIndex(index); err != nil {
			return naming(object, err)
		}
	}
	return nil
}

// DuplicateError is a write that a unique index of a table has refused.
type DuplicateError struct {
	Table *catalog.Object
	*tables.DuplicateError
}

// naming adds the table to the error of a unique index, and passes on any other.
func naming(table *catalog.Object, err error) error {
	if duplicate, ok := errors.AsType[*tables.DuplicateError](err); ok {
		return &DuplicateError{Table: table, DuplicateError: duplicate}
	}
	return err
}
