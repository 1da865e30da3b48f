// Package schema describes tables, streams and views after their definitions are bound.
package schema

import (
	"strings"
	"time"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/types"
)

// Kind says where a table's rows come from.
type Kind uint8

// The kinds of table.
const (
	StoredTable Kind = iota
	StoredStream
	External // a connector's
	View
	MaterializedView
)

// RowID, as a column ordinal, is the BIGINT that identifies a stored row for UPDATE and DELETE.
const RowID = -1

// Place, as a column ordinal, is the text that says where a row is in its source. It is NULL unless EXPLAIN WHY
// has picked the row.
const Place = -2

// Table is anything that a FROM clause can name. It is immutable, and a query meets each table
// through one pointer, which is how a source that is used twice is read once.
type Table struct {
	Name    string
	Kind    Kind
	Columns []Column
	// Stream is set for a stored stream, and for a connector table that is read as a stream.
	Stream bool
	// Key holds the ordinals of the primary key. KeyEnforced is false for NOT ENFORCED.
	Key         []int
	KeyEnforced bool
	KeyName     string // after CONSTRAINT
	Watermark   *Watermark
	Indexes     []Index // not counting the primary key

	// NamesIn is the database that was current when a view was made, or empty for the default one.
	NamesIn string
	// FilesIn, unless empty, is the folder that a client's table, or the files that its view names, must stay in.
	FilesIn string

	// PartitionBy holds the ordinals of PARTITIONED BY.
	PartitionBy []int

	Options   []connector.Option
	Connector connector.Connector // External only
	Inferred  bool                // the columns came from the connector
}

// Column is a physical column, unless Computed or Metadata is set.
type Column struct {
	Name    string
	Type    types.Type
	NotNull bool
	// Computed reads the table's other columns, none of them computed, with their ordinals as IDs.
	Computed expr.Expr
	// Default, unless nil, is the value of a column that a write leaves out. It reads no column.
	Default expr.Expr
	// ProcessingTime marks a column computed as PROCTIME().
	ProcessingTime bool
	// Metadata is the connector's key for the column. A Virtual one is read but not written.
	Metadata string
	Virtual  bool
}

// Origin is the column of a table or a view that a column of a result shows. Table is nil if there is none.
type Origin struct {
	Table   *Table
	Ordinal int
}

// Physical reports whether a record holds the column.
func (c Column) Physical() bool { return c.Computed == nil && c.Metadata == "" }

// Watermark declares a table's event time.
type Watermark struct {
	Column int
	Delay  time.Duration
}

// Index is a secondary index of a stored table.
type Index struct {
	Name    string
	Columns []int
	Unique  bool
}

// Ordinal finds a column by name, ignoring case.
func (t *Table) Ordinal(name string) (int, bool) {
	for i, column := range t.Columns {
		if strings.EqualFold(column.Name, name) {
			return i, true
		}
	}
	return 0, false
}

// FieldIndex returns the place of a physical column among the fields of Layout.
func (t *Table) FieldIndex(ordinal int) int {
	index := 0
	for _, column := range t.Columns[:ordinal] {
		if column.Physical() {
			index++
		}
	}
	return index
}

// Layout describes the table's records: what a connector reads, and what a stored table keeps.
func (t *Table) Layout() connector.Layout {
	layout := connector.Layout{Table: t.Name, Inferred: t.Inferred}
	for _, column := range t.Columns {
		if column.Physical() && column.NotNull {
			layout.NotNull = append(layout.NotNull, len(layout.Fields))
		}
		if column.Physical() {
			layout.Fields = append(layout.Fields, types.Field{Name: column.Name, Type: column.Type})
		}
	}
	for _, ordinal := range t.Key {
		layout.Key = append(layout.Key, t.FieldIndex(ordinal))
	}
	for _, ordinal := range t.PartitionBy {
		layout.PartitionBy = append(layout.PartitionBy, t.FieldIndex(ordinal))
	}
	return layout
}

// AppendOnly reports whether the table, read as it changes, gives only inserts.
func (t *Table) AppendOnly() bool {
	if t.Kind == External {
		return t.Connector.Traits().Gives == connector.AppendOnly
	}
	return t.Kind == StoredStream
}
