package join

import (
	"github.com/streamsql/streamsql/exec/internal/keyset"
	"github.com/streamsql/streamsql/internal/vector"
)

// denseIndex finds a block's rows by the rank of their one integer key among its values. That needs no hash
// and no comparison, and probes that come in order read memory in order.
type denseIndex struct {
	keys *keyset.Set
	// entries has the rows by key, and within a key by arrival.
	entries []uint64
	// The key of rank r has entries[starts[r]:starts[r+1]]. starts is nil if each key has one row.
	starts []int32
}

func newDenseIndex(keys *keyset.Set, column *vector.Vector) *denseIndex {
	x := &denseIndex{keys: keys, entries: make([]uint64, len(column.Ints))}
	if keys.Len() == len(column.Ints) {
		for row, key := range column.Ints {
			rank, _ := keys.Ranks(key)
			x.entries[rank] = uint64(row)
		}
		return x
	}
	// This is a counting sort. A key's count is kept two places on, so that its start comes to be one place on,
	// from where filling moves it to its end, which is the start of the next.
	x.starts = make([]int32, keys.Len()+2)
	for row, key := range column.Ints {
		if _, next := keys.Ranks(key); !column.IsNull(row) {
			x.starts[next+1]++
		}
	}
	for rank := 1; rank < len(x.starts); rank++ {
		x.starts[rank] += x.starts[rank-1]
	}
	for row, key := range column.Ints {
		if _, next := keys.Ranks(key); !column.IsNull(row) {
			x.entries[x.starts[next]] = uint64(row)
			x.starts[next]++
		}
	}
	return x
}

func (x *denseIndex) find(column *vector.Vector) candidates {
	spans := make([]span, len(column.Ints))
	for row, key := range column.Ints {
		spans[row].from, spans[row].to = x.keys.Ranks(key)
	}
	for row, isNull := range column.Nulls {
		if isNull {
			spans[row].to = spans[row].from
		}
	}
	if x.starts != nil {
		for row, ranks := range spans {
			spans[row] = span{x.starts[ranks.from], x.starts[ranks.to]}
		}
	}
	return candidates{spans: spans, entries: x.entries, keysEqual: true}
}

// exactKeys returns the set of a block's keys if a denseIndex can serve it, or else nil.
func (j *boundedJoin) exactKeys(block *vector.Batch) *keyset.Set {
	if len(j.node.Keys) != 1 || j.node.Keys[0].NullsMatch {
		return nil
	}
	if published := j.keySlots[0]; published != nil && published.Set != nil {
		return published.Set.IfExact()
	}
	return j.keySet(keyset.Exact, block, 0)
}

// keySet makes a set of one of a block's keys, if there is memory for it.
func (j *boundedJoin) keySet(build func(*vector.Vector, int64) *keyset.Set, block *vector.Batch, key int) *keyset.Set {
	const shareOfFree = 4
	set := build(block.Columns[j.keyPlaces[j.buildSide][key]], (j.held.Allowance()-j.held.Held())/shareOfFree)
	if set != nil {
		j.held.Add(set.Size())
	}
	return set
}

// publishKeys gives the scans below the probe side the keys of the whole build side.
func (j *boundedJoin) publishKeys(block *vector.Batch) {
	for key, slot := range j.keySlots {
		if slot != nil {
			slot.Set = j.keySet(keyset.New, block, key)
		}
	}
}
