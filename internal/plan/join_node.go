package plan

import (
	"slices"

	"github.com/streamsql/streamsql/internal/expr"
)

func (j *Join) Copy(m Mapping) Node {
	c := *j
	c.Condition, c.AsOf, c.Output = m.expr(j.Condition), m.column(j.AsOf), m.columns(j.Output)
	c.Hints, c.Keys = m.hints(j.Hints), m.joinKeys(j.Keys)
	if j.Band != nil {
		band := *j.Band
		band.Column, band.Low, band.High = m.column(band.Column), m.column(band.Low), m.column(band.High)
		c.Band = &band
	}
	if j.Lookup != nil {
		c.Lookup = &IndexLookup{Name: j.Lookup.Name, Columns: slices.Clone(j.Lookup.Columns)}
	}
	for side, store := range j.Stores {
		c.Stores[side].Expiry, c.Stores[side].Version = m.expr(store.Expiry), m.column(store.Version)
	}
	return &c
}

func (j *Join) Traits() Traits {
	return Traits{KeepsAppendOnly: j.Kind == Inner || j.Kind == Semi, IgnoresOrder: true}
}

func (j *Join) DeriveKeys() []Key {
	left, right := j.Sides[LeftSide], j.Sides[RightSide]
	if j.Kind.LeftOnly() || j.Algorithm == TemporalJoin {
		return left.Props().UniqueKeys
	}
	// A side keeps its keys if each of its rows has one partner at most, and it is never padded.
	var keys []Key
	for _, side := range BothSides {
		other := side.Other()
		if _, once := KeyWithin(j.Sides[other], j.KeyColumns(other)); once && !j.Kind.Preserves(other) {
			keys = append(keys, j.Sides[side].Props().UniqueKeys...)
		}
	}
	// A key of each side makes a key of the pairs. A full join pads both sides, so two of its rows
	// could have NULL in all of those columns.
	for _, l := range left.Props().UniqueKeys {
		for _, r := range right.Props().UniqueKeys {
			if j.Kind != Full || left.NeverNull(l) || right.NeverNull(r) {
				keys = append(keys, slices.Concat(l, r))
			}
		}
	}
	if j.Kind != Inner {
		return keys
	}
	// After an inner join, either column of an equality can stand for the other.
	for _, side := range BothSides {
		equals := map[expr.ColumnID]expr.ColumnID{}
		for _, key := range j.Keys {
			equals[key.Columns[side].ID] = key.Columns[side.Other()].ID
		}
		for _, key := range keys { // The range does not include what it appends.
			keys = append(keys, renameKey(key, equals))
		}
	}
	return keys
}

// DeriveOrder knows the order of an inner merge on keys alone.
func (j *Join) DeriveOrder() []SortKey {
	if j.Algorithm == SortMergeJoin && j.Band == nil && j.Kind == Inner {
		return Ascending(j.KeyColumns(LeftSide))
	}
	return nil
}

func (j *Join) Prune(needed expr.ColumnSet, p Pruner) {
	j.Output = needed.Among(j.Columns())
	reads := expr.SetOf(j.Output)
	reads.Add(expr.Columns(j.Conditions()...)...)
	reads.Add(j.AsOf)
	for _, store := range j.Stores {
		reads.Add(expr.Columns(store.Expiry)...)
		reads.Add(store.Version)
	}
	if j.Band != nil {
		reads.Add(j.Band.Column, j.Band.Low, j.Band.High)
	}
	for _, side := range BothSides {
		j.Sides[side] = p.Only(j.Sides[side], reads)
	}
}

func (*Join) NeverNull(Key) bool             { return false }
func (j *Join) Estimate(e Estimator) float64 { return e.JoinRows(j) }
