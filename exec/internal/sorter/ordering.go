package sorter

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/vector"
)

// ordering is sort keys, resolved to places in a batch.
type ordering struct {
	places []int
	orders []vector.Order
}

func newOrdering(layout []*expr.Column, keys []plan.SortKey) ordering {
	places, orders := plan.SortPlaces(layout, keys)
	return ordering{places: places, orders: orders}
}

// sortEntry has the first 16 bytes of a row's key, which decide most comparisons without a cache miss.
type sortEntry struct {
	high, low uint64
	row       int32
}

// sort returns the batch's rows in order, ties as they came.
func (o ordering) sort(batch *vector.Batch) []int32 {
	const prefixBytes = 16
	columns, entries := batch.Pick(o.places), make([]sortEntry, batch.Len)
	// Row i's key goes on with rests[ends[i]:ends[i+1]].
	var key, rests []byte
	ends := make([]int, 1, batch.Len+1)
	for row := range entries {
		var prefix [prefixBytes]byte
		key = vector.AppendOrderedKey(key[:0], columns, o.orders, row)
		rests = append(rests, key[copy(prefix[:], key):]...)
		ends = append(ends, len(rests))
		entries[row] = sortEntry{binary.BigEndian.Uint64(prefix[:]), binary.BigEndian.Uint64(prefix[8:]), int32(row)}
	}
	slices.SortFunc(entries, func(a, b sortEntry) int {
		switch {
		case a.high != b.high:
			return cmp.Compare(a.high, b.high)
		case a.low != b.low:
			return cmp.Compare(a.low, b.low)
		default:
			byRest := bytes.Compare(rests[ends[a.row]:ends[a.row+1]], rests[ends[b.row]:ends[b.row+1]])
			return cmp.Or(byRest, cmp.Compare(a.row, b.row))
		}
	})
	order := make([]int32, len(entries))
	for i, entry := range entries {
		order[i] = entry.row
	}
	return order
}
