package aggregate

import (
	"bytes"
	"slices"

	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

const noGroup int32 = -1

const (
	minSlots = 16
	// cachedSlots is about the most that stay in the processor's cache.
	cachedSlots = 1 << 15
	tagMask     = 0xffffffff << 32
)

// index numbers distinct keys from 0, in order of arrival. It is a hash table with linear probing,
// at most half full.
type index struct {
	keys   *vector.Batch // one row for each group
	hashes []uint64      // of each group
	// A slot is zero, or a hash's high half and then a group's number plus one.
	slots []uint64
	// closed stops new keys from getting a number.
	closed bool

	rowHashes []uint64
	rowGroups []int32
	touched   uint64
}

func newIndex(key []types.Type) *index {
	return &index{keys: vector.NewBatch(key, 0), slots: make([]uint64, minSlots)}
}

func (x *index) len() int { return x.keys.Len }

// room returns how many groups there can be before the table next doubles.
func (x *index) room() int { return len(x.slots) / 2 }

func (x *index) size() int64 { return x.keys.Size() + 8*int64(cap(x.hashes)+len(x.slots)) }

// reset forgets every key, in time proportional to their number.
func (x *index) reset() {
	slots := minSlots
	for slots < 2*x.len() {
		slots *= 2
	}
	x.keys, x.hashes, x.slots = x.keys.Empty(x.len()), x.hashes[:0], x.slots[:slots]
	clear(x.slots)
}

// find returns the group of each of n rows, valid until the next call. It is noGroup for a key
// that is new to a closed index.
func (x *index) find(key []*vector.Vector, n int) []int32 {
	if len(key) == 0 {
		x.keys.Len, x.rowGroups = 1, slices.Grow(x.rowGroups[:0], n)[:n] // never written, so all zero
		return x.rowGroups
	}
	x.rowHashes, x.rowGroups = vector.Hash(x.rowHashes, key, n), slices.Grow(x.rowGroups[:0], n)[:n]
	// Most rows are resolved a column at a time. Cache misses then overlap, as no row waits for the one before.
	x.guess()
	for c, column := range key {
		confirm(x.rowGroups, column, x.keys.Columns[c])
	}
	for row, group := range x.rowGroups {
		switch {
		case group != noGroup:
		case row > 0 && x.rowHashes[row] == x.rowHashes[row-1] && sameRow(key, row, key, row-1):
			x.rowGroups[row] = x.rowGroups[row-1]
		default:
			x.rowGroups[row] = x.findRow(key, row)
		}
	}
	return x.rowGroups
}

// guess gives each row the first group that has its hash's high half, or noGroup.
func (x *index) guess() {
	slots, groups, mask := x.slots, x.rowGroups, uint64(len(x.slots)-1)
	if len(slots) > cachedSlots {
		// These loads wait for no branch, so their cache misses overlap.
		var touched uint64
		for _, hash := range x.rowHashes {
			touched += slots[hash&mask]
		}
		x.touched = touched
	}
	for row, hash := range x.rowHashes {
		slot := slots[hash&mask]
		for at := hash + 1; (slot^hash)&tagMask != 0 && slot != 0; at++ {
			slot = slots[at&mask]
		}
		groups[row] = int32(slot) - 1
	}
}

// confirm takes back the guesses whose group differs from the row in one column, or of which it cannot tell.
func confirm(groups []int32, column, keys *vector.Vector) {
	switch column.Storage {
	case types.StoreInt:
		values := keys.Ints
		for row, value := range column.Ints[:len(groups)] {
			if group := groups[row]; group != noGroup && values[group] != value {
				groups[row] = noGroup
			}
		}
	case types.StoreBytes:
		for row, group := range groups {
			if group != noGroup && !sameBytes(column.Bytes(row), keys.Bytes(int(group))) {
				groups[row] = noGroup
			}
		}
	default:
		for row, group := range groups {
			if group != noGroup && vector.Compare(column, row, keys, int(group)) != 0 {
				groups[row] = noGroup
			}
		}
	}
	for row := 0; (column.Nulls != nil || keys.Nulls != nil) && row < len(groups); row++ {
		if group := groups[row]; group != noGroup && column.IsNull(row) != keys.IsNull(int(group)) {
			groups[row] = noGroup
		}
	}
}

// sameBytes saves a call for flags and codes of one letter.
func sameBytes(a, b []byte) bool {
	if len(a) == 1 && len(b) == 1 {
		return a[0] == b[0]
	}
	return bytes.Equal(a, b)
}

func (x *index) findRow(key []*vector.Vector, row int) int32 {
	hash, mask := x.rowHashes[row], uint64(len(x.slots)-1)
	for at := hash & mask; ; at = (at + 1) & mask {
		slot := x.slots[at]
		if slot == 0 {
			return x.insert(at, hash, key, row)
		}
		if group := int32(slot) - 1; (slot^hash)&tagMask == 0 && sameRow(key, row, x.keys.Columns, int(group)) {
			return group
		}
	}
}

// sameRow is vector.CompareRows for equality alone, with the common types in line.
func sameRow(a []*vector.Vector, i int, b []*vector.Vector, j int) bool {
	for c, left := range a {
		right := b[c]
		var same bool
		switch left.Storage {
		case types.StoreInt:
			same = left.Ints[i] == right.Ints[j]
		case types.StoreBytes:
			same = bytes.Equal(left.Bytes(i), right.Bytes(j))
		default:
			same = vector.Compare(left, i, right, j) == 0
		}
		if !same || left.IsNull(i) != right.IsNull(j) {
			return false
		}
	}
	return true
}

func (x *index) insert(at, hash uint64, key []*vector.Vector, row int) int32 {
	if x.closed {
		return noGroup
	}
	for c, column := range x.keys.Columns {
		appendCanonical(column, key[c], row)
	}
	x.keys.Len++
	x.hashes, x.slots[at] = append(x.hashes, hash), hash&tagMask|uint64(x.len())
	if 2*x.len() > len(x.slots) {
		x.grow()
	}
	return int32(x.len() - 1)
}

// appendCanonical stores -0.0 as 0.0, so that a group's key does not depend on which row came first.
func appendCanonical(dst, src *vector.Vector, row int) {
	switch {
	case src.IsNull(row):
		dst.AppendNull()
	case src.Storage == types.StoreInt:
		dst.AppendInt(src.Ints[row])
	case src.Storage == types.StoreBytes:
		dst.AppendBytes(src.Bytes(row))
	default:
		var buffer [32]byte
		vector.DecodeKey([]*vector.Vector{dst}, vector.AppendKey(buffer[:0], []*vector.Vector{src}, row))
	}
}

func (x *index) grow() {
	x.slots = make([]uint64, 2*len(x.slots))
	// Appending would grow these by a quarter at a time, and so copy them and touch new memory five times over.
	x.hashes = slices.Grow(x.hashes, x.room()-x.len())
	for _, column := range x.keys.Columns {
		if column.Storage == types.StoreInt {
			column.Ints = slices.Grow(column.Ints, x.room()-x.len())
		}
	}
	mask := uint64(len(x.slots) - 1)
	for group, hash := range x.hashes {
		at := hash & mask
		for x.slots[at] != 0 {
			at = (at + 1) & mask
		}
		x.slots[at] = hash&tagMask | uint64(group+1)
	}
}
