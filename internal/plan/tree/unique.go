package tree

import (
	"slices"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
)

// mostKeys caps the unique keys kept for a node, since joins multiply them.
const mostKeys = 8

type key = []expr.ColumnID

// UniqueKeys derives a node's unique keys, shortest first, from those of its inputs. They hold after
// every single change of a changelog, and count NULLs as equal.
func UniqueKeys(node plan.Node) [][]expr.ColumnID {
	has := SetOf(node.Columns())
	var keys []key
	derived := slices.Clone(deriveKeys(node))
	slices.SortStableFunc(derived, func(a, b key) int { return len(a) - len(b) })
	for _, k := range derived {
		includes := func(shorter key) bool {
			return !slices.ContainsFunc(shorter, func(id expr.ColumnID) bool { return !slices.Contains(k, id) })
		}
		if len(keys) < mostKeys && has.HasAll(k) && !slices.ContainsFunc(keys, includes) {
			keys = append(keys, k)
		}
	}
	return keys
}

// KeyWithin returns a unique key of node that is among the columns, if there is one.
func KeyWithin(node plan.Node, columns []*expr.Column) ([]expr.ColumnID, bool) {
	keys := node.Props().UniqueKeys
	if i := slices.IndexFunc(keys, SetOf(columns).HasAll); i >= 0 {
		return keys[i], true
	}
	return nil, false
}

func deriveKeys(node plan.Node) []key {
	switch node := node.(type) {
	case *plan.Scan:
		return declaredKey(node)
	case *plan.Values:
		if node.Rows <= 1 {
			return []key{{}}
		}
		return nil
	case *plan.Union:
		return nil
	case *plan.Join:
		return joinKeys(node)
	case *plan.Project:
		return renamedKeys(node)
	case *plan.Aggregate:
		return []key{IDs(node.Groups)}
	case *plan.WindowAggregate:
		return windowAggregateKeys(node)
	case *plan.Window:
		return windowKeys(node)
	case *plan.Rank:
		return rankKeys(node)
	case *plan.Limit:
		if node.Count == 0 || node.Count == 1 {
			return []key{{}}
		}
	}
	return (*node.Inputs()[0]).Props().UniqueKeys
}

func declaredKey(scan *plan.Scan) []key {
	var declared key
	for _, ordinal := range scan.Table.Key {
		i := slices.Index(scan.Ordinals, ordinal)
		if i < 0 {
			return nil
		}
		declared = append(declared, scan.Output[i].ID)
	}
	if declared == nil {
		return nil
	}
	return []key{declared}
}

func renamedKeys(project *plan.Project) []key {
	names := map[expr.ColumnID]expr.ColumnID{}
	for i, e := range slices.Backward(project.Exprs) {
		if cast, ok := e.(*expr.Call); ok && cast.Name == expr.Cast && cast.Of.IsInteger() && cast.Args[0].Type().IsInteger() {
			e = cast.Args[0]
		}
		if column, ok := e.(*expr.Column); ok {
			names[column.ID] = project.Output[i].ID
		}
	}
	var keys []key
	for _, k := range project.Input.Props().UniqueKeys {
		if !slices.ContainsFunc(k, func(id expr.ColumnID) bool { _, kept := names[id]; return !kept }) {
			keys = append(keys, rename(k, names))
		}
	}
	return keys
}

func rename(k key, names map[expr.ColumnID]expr.ColumnID) key {
	renamed := key{}
	for _, id := range k {
		if name, ok := names[id]; ok {
			id = name
		}
		if !slices.Contains(renamed, id) {
			renamed = append(renamed, id)
		}
	}
	return renamed
}

func joinKeys(join *plan.Join) []key {
	left, right := join.Sides[plan.LeftSide].Props().UniqueKeys, join.Sides[plan.RightSide].Props().UniqueKeys
	if LeftOnly(join.Kind) || join.Algorithm == plan.TemporalJoin {
		return left
	}
	var keys []key
	for _, side := range BothSides {
		other := side.Other()
		if _, once := KeyWithin(join.Sides[other], join.KeyColumns(other)); once && !join.Kind.Preserves(other) {
			keys = append(keys, join.Sides[side].Props().UniqueKeys...)
		}
	}
	for _, l := range left {
		for _, r := range right {
			// In a full join, the padded rows of both sides could otherwise have keys that are all NULL.
			if join.Kind != plan.Full || neverNull(join.Sides[plan.LeftSide], l) || neverNull(join.Sides[plan.RightSide], r) {
				keys = append(keys, slices.Concat(l, r))
			}
		}
	}
	if join.Kind != plan.Inner {
		return keys
	}
	for _, side := range BothSides {
		equals := map[expr.ColumnID]expr.ColumnID{}
		for _, k := range join.Keys {
			equals[k.Columns[side].ID] = k.Columns[side.Other()].ID
		}
		for _, k := range keys { // the range does not include what it appends
			keys = append(keys, rename(k, equals))
		}
	}
	return keys
}

// neverNull reports whether some column of the key is declared not to be NULL, and no join pads it.
func neverNull(node plan.Node, k key) bool {
	switch node := node.(type) {
	case *plan.Scan:
		for i, ordinal := range node.Ordinals {
			if slices.Contains(k, node.Output[i].ID) && (slices.Contains(node.Table.Key, ordinal) || node.Table.Columns[ordinal].NotNull) {
				return true
			}
		}
	case *plan.Project:
		var below key
		for id, columns := range Renames(node) {
			if slices.Contains(k, columns[0].ID) {
				below = append(below, id)
			}
		}
		return neverNull(node.Input, below)
	case *plan.Filter, *plan.Normalize, *plan.DropLate, *plan.ToStream, *plan.Aggregate:
		return neverNull(*node.Inputs()[0], k)
	}
	return false
}

// windowNames returns the columns each of which alone tells a row's windows apart.
func windowNames(w *plan.Windowing) []*expr.Column {
	if w.Kind == plan.Cumulate {
		return []*expr.Column{w.End, w.LastInstant}
	}
	return w.Bounds()
}

func windowKeys(window *plan.Window) []key {
	input := window.Input.Props().UniqueKeys
	if window.Kind == plan.Tumble || window.Kind == plan.Session {
		return input
	}
	var keys []key
	for _, k := range input {
		for _, column := range windowNames(&window.Windowing) {
			keys = append(keys, append(slices.Clone(k), column.ID))
		}
	}
	return keys
}

func windowAggregateKeys(aggregate *plan.WindowAggregate) []key {
	if aggregate.Windowing == nil {
		return []key{IDs(aggregate.Groups)}
	}
	var keys []key
	for _, column := range windowNames(aggregate.Windowing) {
		keys = append(keys, append(IDs(aggregate.Groups), column.ID))
	}
	return keys
}

// rankKeys drops the input's keys from a stream that shows the number: a row that changes place is
// in both places for a moment.
func rankKeys(rank *plan.Rank) []key {
	var keys []key
	switch {
	case rank.Func != plan.RowNumber:
	case rank.Keep == rank.Skip+1:
		keys = append(keys, IDs(rank.Partition))
	case rank.Number != nil:
		keys = append(keys, append(IDs(rank.Partition), rank.Number.ID))
	}
	if rank.Number == nil || rank.Strategy != plan.TopN {
		keys = append(keys, rank.Input.Props().UniqueKeys...)
	}
	return keys
}
