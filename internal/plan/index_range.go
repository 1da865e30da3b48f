package plan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/expr"
)

// IndexRange narrows a bounded scan of stored rows to a part of an index. The scan may give other rows too,
// so the filter and the sort that the range comes from stay above it. Its expressions read no column.
type IndexRange struct {
	// Name is empty for the primary key.
	Name string
	// Equal has a value for each of the index's first columns.
	Equal []expr.Expr
	// The next column is one of Among, or else between the bounds. Each may be missing.
	Among     []expr.Expr
	Low, High Bound
	// First, unless 0, asks for only so many rows, in the order of the index or else Descending.
	First      int64
	Descending bool
}

// Bound is one end of a range. It is missing if Value is nil.
type Bound struct {
	Value     expr.Expr
	Inclusive bool
}

func (r *IndexRange) copy(m Mapping) *IndexRange {
	if r == nil {
		return nil
	}
	c := *r
	c.Equal, c.Among = mapEach(r.Equal, m.expr), mapEach(r.Among, m.expr)
	c.Low.Value, c.High.Value = m.expr(r.Low.Value), m.expr(r.High.Value)
	return &c
}

// describe returns the range's line of EXPLAIN, or none for nil.
func (r *IndexRange) describe() []string {
	if r == nil {
		return nil
	}
	var parts []string
	if len(r.Equal) > 0 {
		parts = append(parts, "equal to "+list(r.Equal, expr.String))
	}
	if len(r.Among) > 0 {
		parts = append(parts, fmt.Sprintf("among %d values", len(r.Among)))
	}
	parts = slices.Concat(parts, r.Low.describe("above ", "from "), r.High.describe("below ", "up to "))
	switch {
	case r.First > 0 && r.Descending:
		parts = append(parts, fmt.Sprintf("the last %d", r.First))
	case r.First > 0:
		parts = append(parts, fmt.Sprintf("the first %d", r.First))
	}
	return []string{"lookup in " + cmp.Or(r.Name, "the primary key") + ": " + strings.Join(parts, "; ")}
}

func (b Bound) describe(exclusive, inclusive string) []string {
	switch {
	case b.Value == nil:
		return nil
	case b.Inclusive:
		return []string{inclusive + expr.String(b.Value)}
	default:
		return []string{exclusive + expr.String(b.Value)}
	}
}
