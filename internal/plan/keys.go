package plan

import (
	"slices"

	"github.com/streamsql/streamsql/internal/expr"
)

// Key is a set of columns on which no two live rows agree. An empty key means at most one row.
type Key = []expr.ColumnID

// mostKeys caps the unique keys kept for a node, since joins multiply them.
const mostKeys = 8

// UniqueKeys returns the keys that a node derives, shortest first. It leaves out those with a column
// that the node does not give, and those that include a shorter key.
func UniqueKeys(node Node) []Key {
	has := expr.SetOf(node.Columns())
	var keys []Key
	derived := slices.Clone(node.DeriveKeys())
	slices.SortStableFunc(derived, func(a, b Key) int { return len(a) - len(b) })
	for _, k := range derived {
		includes := func(shorter Key) bool {
			return !slices.ContainsFunc(shorter, func(id expr.ColumnID) bool { return !slices.Contains(k, id) })
		}
		if len(keys) < mostKeys && has.HasAll(k) && !slices.ContainsFunc(keys, includes) {
			keys = append(keys, k)
		}
	}
	return keys
}

// KeyWithin returns a unique key of node that is among the columns, if there is one.
func KeyWithin(node Node, columns []*expr.Column) (Key, bool) {
	keys := node.Props().UniqueKeys
	if i := slices.IndexFunc(keys, expr.SetOf(columns).HasAll); i >= 0 {
		return keys[i], true
	}
	return nil, false
}

// renameKey returns a key in which each column that has a new name goes by that name.
func renameKey(k Key, names map[expr.ColumnID]expr.ColumnID) Key {
	renamed := Key{}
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
