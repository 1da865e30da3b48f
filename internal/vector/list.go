package vector

import (
	"slices"

	"github.com/streamsql/streamsql/internal/types"
)

// NewList wraps the parts of a vector with StoreList. The offsets run from 0 to the length of the children,
// and a NULL has no entries. nulls may be nil.
func NewList(offsets []uint32, nulls []bool, children ...*Vector) *Vector {
	return &Vector{Storage: types.StoreList, Offsets: offsets, Nulls: nulls, Fields: children}
}

// Entries returns where the entries of collection i lie in Fields: from from to to-1.
func (v *Vector) Entries(i int) (from, to int) { return int(v.Offsets[i]), int(v.Offsets[i+1]) }

// EndList adds, as one collection, whatever the caller has appended to Fields since the last value.
func (v *Vector) EndList() {
	v.Offsets = append(v.Offsets, uint32(v.Fields[0].Len()))
	v.markPresent()
}

// EndRow adds, as one ROW, the value that the caller has appended to each of Fields.
func (v *Vector) EndRow() { v.markPresent() }

// Truncate drops all but the first n values of a vector that is being built, and any unfinished one.
func (v *Vector) Truncate(n int) {
	if v.Nulls != nil {
		v.Nulls = v.Nulls[:n]
	}
	switch v.Storage {
	case types.StoreInt:
		v.Ints = v.Ints[:n]
	case types.StoreFloat:
		v.Floats = v.Floats[:n]
	case types.StoreDecimal:
		v.Decimals = v.Decimals[:n]
	case types.StoreBytes:
		v.Offsets, v.Data = v.Offsets[:n+1], v.Data[:v.Offsets[n]]
	case types.StoreList:
		v.Offsets, n = v.Offsets[:n+1], int(v.Offsets[n])
	}
	for _, field := range v.Fields {
		field.Truncate(n)
	}
}

// RangeBytes returns about how many bytes values from to to-1 take, with all that is nested in them.
func (v *Vector) RangeBytes(from, to int) int {
	bytes := 8 * (to - from)
	switch v.Storage {
	case types.StoreBytes:
		bytes += int(v.Offsets[to] - v.Offsets[from])
	case types.StoreList:
		from, to = int(v.Offsets[from]), int(v.Offsets[to])
	}
	for _, field := range v.Fields {
		bytes += field.RangeBytes(from, to)
	}
	return bytes
}

// FromZero returns offsets that are as far apart, and start at 0.
func FromZero(offsets []uint32) []uint32 {
	if offsets[0] == 0 {
		return offsets
	}
	shifted := make([]uint32, len(offsets))
	for i, offset := range offsets {
		shifted[i] = offset - offsets[0]
	}
	return shifted
}

func (v *Vector) listValue(i int) types.Value {
	from, to := v.Entries(i)
	parts := slices.Grow([]types.Value(nil), (to-from)*len(v.Fields))
	for entry := from; entry < to; entry++ {
		for _, child := range v.Fields {
			parts = append(parts, child.Value(entry))
		}
	}
	return types.Value{Fields: parts}
}

func (v *Vector) appendLists(src *Vector, from, to int) {
	shift := v.Offsets[len(v.Offsets)-1] - src.Offsets[from]
	offsets := extend(&v.Offsets, to-from)
	for i, end := range src.Offsets[from+1 : to+1] {
		offsets[i] = end + shift
	}
	for f, child := range v.Fields {
		child.AppendRange(src.Fields[f], int(src.Offsets[from]), int(src.Offsets[to]))
	}
}

func (v *Vector) gatherLists(src *Vector, rows []int32) {
	start := v.Offsets[len(v.Offsets)-1]
	offsets, end := extend(&v.Offsets, len(rows)), start
	for i, row := range rows {
		if row != NullRow {
			end += src.Offsets[row+1] - src.Offsets[row]
		}
		offsets[i] = end
	}
	entries := make([]int32, 0, end-start)
	for _, row := range rows {
		if row != NullRow {
			for entry := src.Offsets[row]; entry < src.Offsets[row+1]; entry++ {
				entries = append(entries, int32(entry))
			}
		}
	}
	for f, child := range v.Fields {
		child.AppendRows(src.Fields[f], entries)
	}
}

// compareLists orders by the first entries that differ, and else puts the shorter first.
func compareLists(a *Vector, i int, b *Vector, j int) int {
	x, aEnd := a.Entries(i)
	y, bEnd := b.Entries(j)
	for ; x < aEnd && y < bEnd; x, y = x+1, y+1 {
		if order := CompareRows(a.Fields, x, b.Fields, y); order != 0 {
			return order
		}
	}
	return compareFlags(x < aEnd, y < bEnd)
}

func (v *Vector) mixListsInto(hashes []uint64) {
	entries := Hash(nil, v.Fields, int(v.Offsets[len(hashes)]))
	for i, hash := range hashes {
		from, to := v.Entries(i)
		for _, entry := range entries[from:to] {
			hash = mix(hash, entry)
		}
		hashes[i] = mix(hash, uint64(to-from))
	}
}

// SortMaps returns v, of type t, with the entries of every MAP and MULTISET in it in the order that the type
// requires: by key, and each key once. Of a MAP's entries with one key the last stays, and a MULTISET's add
// up. v is not changed, and is returned if it needs nothing.
func SortMaps(t types.Type, v *Vector) *Vector {
	for f, field := range t.Fields {
		if sorted := SortMaps(field.Type, v.Fields[f]); sorted != v.Fields[f] {
			changed := *v
			changed.Fields = slices.Clone(v.Fields)
			changed.Fields[f], v = sorted, &changed
		}
	}
	if !t.IsKeyed() || v.keysAscend() {
		return v
	}
	return v.sortEntries(t.Kind == types.KindMultiset)
}

func (v *Vector) keysAscend() bool {
	keys := v.Fields[0]
	for i := range v.Len() {
		from, to := v.Entries(i)
		for entry := from + 1; entry < to; entry++ {
			if Compare(keys, entry-1, keys, entry) >= 0 {
				return false
			}
		}
	}
	return true
}

func (v *Vector) sortEntries(addCounts bool) *Vector {
	keys, values := v.Fields[0], v.Fields[1]
	byKey := func(a, b int32) int { return Compare(keys, int(a), keys, int(b)) }
	offsets, kept := make([]uint32, 1, len(v.Offsets)), make([]int32, 0, keys.Len())
	var order []int32
	var counts []int64
	for i := range v.Len() {
		order = order[:0]
		for entry := v.Offsets[i]; entry < v.Offsets[i+1]; entry++ {
			order = append(order, int32(entry))
		}
		slices.SortStableFunc(order, byKey)
		var count int64
		for at, entry := range order {
			if addCounts {
				count += values.Ints[entry]
			}
			if at+1 < len(order) && byKey(entry, order[at+1]) == 0 {
				continue
			}
			kept = append(kept, entry)
			if addCounts {
				counts, count = append(counts, count), 0
			}
		}
		offsets = append(offsets, uint32(len(kept)))
	}
	if addCounts {
		return NewList(offsets, v.Nulls, keys.Take(kept), FromInts(counts))
	}
	return NewList(offsets, v.Nulls, keys.Take(kept), values.Take(kept))
}
