package plan

import (
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/schema"
)

// Scan reads a table: Output[i] is its column Ordinals[i], computed and metadata columns included.
// A source of changes is read as it comes; Normalize and Materialize make a table of it.
type Scan struct {
	Leaf
	Table    *schema.Table
	Alias    string
	Ordinals []int
	// Rank is the scan's turn in the query's text, which breaks ties between sources.
	Rank int
	// Picked, unless 0, lets EXPLAIN WHY find a scan again once the plan has been optimized.
	Picked int

	// The rest is for a bounded scan, and is set once the plan is otherwise complete.

	// Condition, unless nil, leaves out the rows for which it is not true. It cannot fail. It reads Tested, which
	// are the table's physical columns TestedOrdinals, and need not be in Output.
	Condition      expr.Expr
	Tested         []*expr.Column
	TestedOrdinals []int
	KeyFilters     []KeyFilter
	// InSource has the connector apply the filters. The scan then shares its reading with no other.
	InSource bool
	// Range, unless nil, is the part of an index that has all the rows that are needed.
	Range *IndexRange
}

// KeyFilter lets a scan leave out the rows whose physical column Ordinal has no partner in the build side of a
// join above it. The join has a key whose Filter is Number.
type KeyFilter struct {
	Number, Ordinal int
	// Keys names the build side's column, for EXPLAIN.
	Keys string
	// Always is set if the rows with one value must all be left out or all be kept, since they are grouped on
	// their way to the join. Otherwise the scan gives up a filter that removes little.
	Always bool
}

func (s *Scan) Copy(m Mapping) Node {
	c := *s
	c.Output, c.Ordinals = m.columns(s.Output), slices.Clone(s.Ordinals)
	c.Condition, c.Tested = m.expr(s.Condition), m.columns(s.Tested)
	c.TestedOrdinals, c.KeyFilters = slices.Clone(s.TestedOrdinals), slices.Clone(s.KeyFilters)
	c.Range = s.Range.copy(m)
	return &c
}

// Traits leaves it to the table, and to Normalize above the scan, to say whether rows are retracted.
func (*Scan) Traits() Traits {
	return Traits{KeepsAppendOnly: true, IgnoresOrder: true, RowOrder: FixedOrder}
}

// DeriveKeys returns the table's primary key, if the scan reads all of it.
func (s *Scan) DeriveKeys() []Key {
	var declared Key
	for _, ordinal := range s.Table.Key {
		i := slices.Index(s.Ordinals, ordinal)
		if i < 0 {
			return nil
		}
		declared = append(declared, s.Output[i].ID)
	}
	if declared == nil {
		return nil
	}
	return []Key{declared}
}

func (s *Scan) NeverNull(key Key) bool {
	for i, ordinal := range s.Ordinals {
		if !slices.Contains(key, s.Output[i].ID) {
			continue
		}
		if slices.Contains(s.Table.Key, ordinal) || s.Table.Columns[ordinal].NotNull {
			return true
		}
	}
	return false
}

func (s *Scan) Prune(needed expr.ColumnSet, _ Pruner) {
	places := neededPlaces(s.Output, needed)
	s.Output, s.Ordinals = pick(s.Output, places), pick(s.Ordinals, places)
}

func (*Scan) DeriveOrder() []SortKey         { return nil }
func (s *Scan) Estimate(e Estimator) float64 { return e.ScanRows(s) }

func (s *Scan) Describe() Description {
	title := "Scan " + s.Table.Name
	if s.Alias != "" && !strings.EqualFold(s.Alias, s.Table.Name) {
		title += " AS " + s.Alias
	}
	d := Description{Title: title + " (" + list(s.Output, func(c *expr.Column) string { return c.Name }) + ")"}
	if len(s.Clock) > 0 {
		watermark := s.Table.Watermark
		line := "watermark: " + s.Table.Columns[watermark.Column].Name
		if watermark.Delay > 0 {
			line += " - " + interval(watermark.Delay)
		}
		d.Details = []string{line}
	}
	if s.Condition != nil {
		d.Details = append(d.Details, "filter: "+expr.String(s.Condition))
	}
	if len(s.KeyFilters) > 0 {
		d.Details = append(d.Details, "key filter: "+list(s.KeyFilters, func(f KeyFilter) string {
			return s.Table.Columns[f.Ordinal].Name + " among " + f.Keys
		}))
	}
	d.Details = append(d.Details, s.Range.describe()...)
	return d.remembering(s.Output, s.Remembered())
}
