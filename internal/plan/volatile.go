package plan

import (
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/schema"
)

// A function such as NOW, RAND or UUID gives another value each time. Over rows that can be retracted,
// a node that calls one remembers its value for each live row, so that the retraction carries the
// values of the insert. The planner leaves no such call in the condition of a join over those rows.

// Remembered returns the places in Exprs of the values that are kept for each live row.
func (p *Project) Remembered() []int {
	var places []int
	for i, e := range p.Exprs {
		if p.Input.Props().Updating && !expr.Deterministic(e) {
			places = append(places, i)
		}
	}
	return places
}

// Remembers reports whether the result of Condition is kept for each live row.
func (f *Filter) Remembers() bool {
	return f.Input.Props().Updating && !expr.Deterministic(f.Condition)
}

// Remembered returns the places in Output of the computed columns that are kept for each live row.
// Those of a connector's table are kept by the Normalize above its scan.
func (s *Scan) Remembered() []int {
	var places []int
	for i, ordinal := range s.Ordinals {
		if s.Updating && s.Table.Kind != schema.External && !expr.Deterministic(s.Table.Columns[ordinal].Computed) {
			places = append(places, i)
		}
	}
	return places
}

// IdentifyingOrdinals returns the columns that tell the table's rows apart: its key, or else all that
// it stores.
func (s *Scan) IdentifyingOrdinals() []int {
	if len(s.Table.Key) > 0 {
		return s.Table.Key
	}
	var ordinals []int
	for ordinal, column := range s.Table.Columns {
		if column.Physical() {
			ordinals = append(ordinals, ordinal)
		}
	}
	return ordinals
}

// remembering adds to a description the columns, at some places, whose values the node keeps.
func (d Description) remembering(columns []*expr.Column, places []int) Description {
	if len(places) > 0 {
		d.Details = append(d.Details, clause("remembers for each live row: ", pick(columns, places)))
	}
	return d
}
