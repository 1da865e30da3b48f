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
	if len(x.slots) > cachedSlots {
		// These loads do not wait for each other, so their cache misses overlap.
		var touched uint64
		for _, hash := range x.rowHashes {
			touched += x.slots[hash&uint64(len(x.slots)-1)]
		}
		x.touched = touched
	}
	for row, hash := range x.rowHashes {
		mask := uint64(len(x.slots) - 1)
		for at := hash & mask; ; at = (at + 1) & mask {
			slot := x.slots[at]
			if slot == 0 {
				x.rowGroups[row] = x.insert(at, hash, key, row)
				break
			}
			if group := int32(slot) - 1; (slot^hash)&tagMask == 0 && sameRow(key, row, x.keys.Columns, int(group)) {
				x.rowGroups[row] = group
				break
			}
		}
	}
	return x.rowGroups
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
	mask := uint64(len(x.slots) - 1)
	for group, hash := range x.hashes {
		at := hash & mask
		for x.slots[at] != 0 {
			at = (at + 1) & mask
		}
		x.slots[at] = hash&tagMask | uint64(group+1)
	}
}
