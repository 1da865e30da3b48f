package rank

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/streamsql/streamsql/exec/internal/flow"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

const turnBytes = 8

// rankedRows are rows of any number of partitions, each an entry of a sorted map.
type rankedRows struct {
	// ranked maps partition, order and turn to the row.
	ranked *state.SortedMap
	// byRow has partition, order, row and turn, so that a retraction need not search the ties. It is nil if no row
	// is ever retracted.
	byRow *state.SortedMap
	// turns orders ties. It is negated for a row that goes before its equals, such as a former leader.
	turns *int64
	// untrimmed counts the bytes changed since the maps were trimmed.
	untrimmed int
}

func newRankedRows(env *flow.Env, name, turnsName string, retracts bool) (r *rankedRows, err error) {
	r = &rankedRows{turns: flow.Counter(env.Scope, turnsName)}
	r.ranked, err = env.Scope.SortedMap(name)
	if err == nil && retracts {
		r.byRow, err = env.Scope.SortedMap(name + " by row")
	}
	return r, err
}

// addLast adds a row after those that it ties with, and addFirst before them. They return its key.
func (r *rankedRows) addLast(partition []byte, e entry) []byte  { return r.add(partition, e, 1) }
func (r *rankedRows) addFirst(partition []byte, e entry) []byte { return r.add(partition, e, -1) }

func (r *rankedRows) add(partition []byte, e entry, direction int64) []byte {
	*r.turns++
	key := append(append(make([]byte, 0, len(partition)+len(e.order)+turnBytes), partition...), e.order...)
	key = vector.AppendIntKey(key, direction**r.turns)
	r.ranked.Put(key, e.row)
	if r.byRow != nil {
		r.byRow.Put(withRow(key, e.row), nil)
	}
	r.untrimmed += len(key) + len(e.row)
	return key
}

func withRow(key, row []byte) []byte {
	turn := len(key) - turnBytes
	return slices.Concat(key[:turn], row, key[turn:])
}

func entryOf(partition, key, row []byte) entry {
	return entry{order: key[len(partition) : len(key)-turnBytes], row: row}
}

// find returns the key of the last copy of a row, or nil.
func (r *rankedRows) find(partition []byte, e entry) (key []byte, err error) {
	found, _, err := r.byRow.Last(state.Range{Prefix: slices.Concat(partition, e.order, e.row)})
	if found == nil {
		return nil, err
	}
	return slices.Concat(partition, e.order, found[len(found)-turnBytes:]), nil
}

// first returns a copy of a partition's first row whose order is not below from, and its key, which is nil if there
// is none.
func (r *rankedRows) first(partition, from []byte) (e entry, key []byte, err error) {
	key, row, err := r.ranked.First(state.Range{Prefix: partition, From: slices.Concat(partition, from)})
	if key == nil {
		return entry{}, nil, err
	}
	key = bytes.Clone(key)
	return entryOf(partition, key, bytes.Clone(row)), key, nil
}

func (r *rankedRows) delete(key, row []byte) {
	if r.byRow != nil {
		r.byRow.Delete(withRow(key, row))
	}
	r.untrimmed += len(key) + len(row)
	r.ranked.Delete(key)
}

func (r *rankedRows) drop(partition []byte) error {
	within := state.Range{Prefix: partition}
	err := flow.Drain(r.ranked, within, nil)
	if err == nil && r.byRow != nil {
		err = flow.Drain(r.byRow, within, nil)
	}
	return cmp.Or(err, r.trim())
}

func (r *rankedRows) trim() error {
	r.untrimmed = 0
	if r.byRow == nil {
		return r.ranked.Trim()
	}
	return cmp.Or(r.ranked.Trim(), r.byRow.Trim())
}

// trimIfDue is for a loop that may change any number of rows.
func (r *rankedRows) trimIfDue() error {
	if r.untrimmed < vector.BatchBytes/4 {
		return nil
	}
	return r.trim()
}
