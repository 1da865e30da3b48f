package expr

import (
	"maps"
	"slices"
)

// ColumnSet is a set of columns.
type ColumnSet map[ColumnID]bool

// SetOf returns the set of the columns.
func SetOf(columns []*Column) ColumnSet {
	set := make(ColumnSet, len(columns))
	set.Add(columns...)
	return set
}

// Add adds the columns that are not nil.
func (s ColumnSet) Add(columns ...*Column) {
	for _, column := range columns {
		if column != nil {
			s[column.ID] = true
		}
	}
}

// With returns a new set that also has those of the columns that are not nil.
func (s ColumnSet) With(columns ...*Column) ColumnSet {
	wider := make(ColumnSet, len(s)+len(columns))
	maps.Copy(wider, s)
	wider.Add(columns...)
	return wider
}

// Covers reports whether e reads no column outside the set.
func (s ColumnSet) Covers(e Expr) bool {
	return !readsColumn(e, func(id ColumnID) bool { return !s[id] })
}

// Touches reports whether e reads a column of the set.
func (s ColumnSet) Touches(e Expr) bool {
	return readsColumn(e, func(id ColumnID) bool { return s[id] })
}

// Owns reports whether e reads columns of the set, and no others.
func (s ColumnSet) Owns(e Expr) bool { return s.Touches(e) && s.Covers(e) }

// HasAll reports whether every ID is in the set.
func (s ColumnSet) HasAll(ids []ColumnID) bool {
	return !slices.ContainsFunc(ids, func(id ColumnID) bool { return !s[id] })
}

// Among returns the columns that are in the set, in their order. The result is never nil.
func (s ColumnSet) Among(columns []*Column) []*Column {
	kept := []*Column{}
	for _, column := range columns {
		if s[column.ID] {
			kept = append(kept, column)
		}
	}
	return kept
}

func readsColumn(e Expr, test func(ColumnID) bool) bool {
	switch e := e.(type) {
	case *Column:
		return test(e.ID)
	case *Call:
		return slices.ContainsFunc(e.Args, func(arg Expr) bool { return readsColumn(arg, test) })
	default:
		return false
	}
}

// IDs returns the ID of each column. The result is never nil.
func IDs(columns []*Column) []ColumnID {
	ids := make([]ColumnID, len(columns))
	for i, column := range columns {
		ids[i] = column.ID
	}
	return ids
}

// FromColumns returns the columns as expressions.
func FromColumns(columns []*Column) []Expr {
	exprs := make([]Expr, len(columns))
	for i, column := range columns {
		exprs[i] = column
	}
	return exprs
}
