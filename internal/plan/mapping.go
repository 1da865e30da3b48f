package plan

import (
	"slices"

	"github.com/streamsql/streamsql/internal/expr"
)

// Mapping says what Copy puts in place of a node's columns and expressions. Neither function is
// called with nil, and a function that is nil changes nothing.
type Mapping struct {
	// Column maps a field that has to be a column, whether the node makes it or reads it.
	Column func(*expr.Column) *expr.Column
	// Expr maps a field that can be any expression.
	Expr func(expr.Expr) expr.Expr
}

// Expressions returns the fields of a node that can be any expression.
func Expressions(node Node) []expr.Expr {
	var found []expr.Expr
	node.Copy(Mapping{Expr: func(e expr.Expr) expr.Expr {
		found = append(found, e)
		return e
	}})
	return found
}

func (m Mapping) column(column *expr.Column) *expr.Column {
	if column == nil || m.Column == nil {
		return column
	}
	return m.Column(column)
}

func (m Mapping) expr(e expr.Expr) expr.Expr {
	if e == nil || m.Expr == nil {
		return e
	}
	return m.Expr(e)
}

func (m Mapping) columns(columns []*expr.Column) []*expr.Column { return mapEach(columns, m.column) }

func (m Mapping) sortKeys(keys []SortKey) []SortKey {
	return mapEach(keys, func(key SortKey) SortKey {
		key.Column = m.column(key.Column)
		return key
	})
}

func (m Mapping) joinKeys(keys []JoinKey) []JoinKey {
	return mapEach(keys, func(key JoinKey) JoinKey {
		key.Columns = [2]*expr.Column(m.columns(key.Columns[:]))
		return key
	})
}

func (m Mapping) hints(hints []Hint) []Hint {
	return mapEach(hints, func(hint Hint) Hint {
		hint.Columns = mapEach(hint.Columns, func(id expr.ColumnID) expr.ColumnID {
			return m.column(&expr.Column{ID: id}).ID
		})
		return hint
	})
}

// mapEach returns a new list of the results, which is nil only if the list is.
func mapEach[T any](list []T, apply func(T) T) []T {
	mapped := slices.Clone(list)
	for i, item := range mapped {
		mapped[i] = apply(item)
	}
	return mapped
}
