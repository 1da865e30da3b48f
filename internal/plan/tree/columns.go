// Package tree holds the small operations on plans and expressions that the optimizer's passes share.
package tree

import (
	"slices"

	"github.com/streamsql/streamsql/internal/expr"
)

// ColumnSet is a set of columns.
type ColumnSet map[expr.ColumnID]bool

// SetOf returns the set of the columns.
func SetOf(columns []*expr.Column) ColumnSet {
	set := make(ColumnSet, len(columns))
	set.Add(columns...)
	return set
}

// Add adds the columns that are not nil.
func (s ColumnSet) Add(columns ...*expr.Column) {
	for _, column := range columns {
		if column != nil {
			s[column.ID] = true
		}
	}
}

// Covers reports whether e reads no column outside the set.
func (s ColumnSet) Covers(e expr.Expr) bool {
	return !reads(e, func(id expr.ColumnID) bool { return !s[id] })
}

// Touches reports whether e reads a column of the set.
func (s ColumnSet) Touches(e expr.Expr) bool {
	return reads(e, func(id expr.ColumnID) bool { return s[id] })
}

// Owns reports whether e reads columns of the set, and no others.
func (s ColumnSet) Owns(e expr.Expr) bool { return s.Touches(e) && s.Covers(e) }

// HasAll reports whether every ID is in the set.
func (s ColumnSet) HasAll(ids []expr.ColumnID) bool {
	return !slices.ContainsFunc(ids, func(id expr.ColumnID) bool { return !s[id] })
}

// Among returns the columns that are in the set, in their order. The result is never nil.
func (s ColumnSet) Among(columns []*expr.Column) []*expr.Column {
	kept := []*expr.Column{}
	for _, column := range columns {
		if s[column.ID] {
			kept = append(kept, column)
		}
	}
	return kept
}

func reads(e expr.Expr, test func(expr.ColumnID) bool) bool {
	switch e := e.(type) {
	case *expr.Column:
		return test(e.ID)
	case *expr.Call:
		return slices.ContainsFunc(e.Args, func(arg expr.Expr) bool { return reads(arg, test) })
	default:
		return false
	}
}

// IDs returns the ID of each column. The result is never nil.
func IDs(columns []*expr.Column) []expr.ColumnID {
	ids := make([]expr.ColumnID, len(columns))
	for i, column := range columns {
		ids[i] = column.ID
	}
	return ids
}

// Exprs returns the columns as expressions.
func Exprs(columns []*expr.Column) []expr.Expr {
	exprs := make([]expr.Expr, len(columns))
	for i, column := range columns {
		exprs[i] = column
	}
	return exprs
}
