// Package tree is the part of a SortedMap that is in memory: a chain of leaves that hold their
// entries as plain bytes, so that the garbage collector sees a few pointers a leaf and none an entry.
package tree

import (
	"bytes"
	"encoding/binary"
	"slices"
	"unsafe"

	"github.com/tidwall/btree"
)

// Flags say how an entry relates to what is on disk.
type Flags uint8

const (
	// Dirty marks an entry that has changed since it was last written.
	Dirty Flags = 1 << iota
	// Stored marks a key that may have a value on disk.
	Stored
)

const (
	// An entry is the lengths of its key and value, its flags, the key and the value.
	flagsAt    = 8
	headerSize = 9

	leafEntries  = 128
	leafBytes    = 16 << 10
	leafOverhead = 192
)

type entry []byte

func (e entry) keyEnd() int   { return headerSize + int(binary.LittleEndian.Uint32(e)) }
func (e entry) size() int     { return e.keyEnd() + int(binary.LittleEndian.Uint32(e[4:])) }
func (e entry) key() []byte   { return e[headerSize:e.keyEnd():e.keyEnd()] }
func (e entry) value() []byte { return e[e.keyEnd():e.size():e.size()] }

// leaf holds the keys from low up to the next leaf's. Only the first leaf may be empty.
type leaf struct {
	low        string
	prev, next *leaf
	// data is only appended to or replaced, so that a key stays valid while it is being deleted.
	data     []byte
	offsets  []uint32 // in key order
	garbage  int
	searched int
	dirtyAt  int // its place in Tree.dirty, plus one
}

func (l *leaf) at(i int) entry { return l.data[l.offsets[i]:] }

func (l *leaf) bytes() int64 {
	return int64(leafOverhead + len(l.low) + cap(l.data) + 4*cap(l.offsets))
}

// search returns the place of the first key that is not below key. It starts where the last search
// ended and just after, so that keys which are added or deleted in order are found at once.
func (l *leaf) search(key []byte) (at int, found bool) {
	end := len(l.offsets)
	for tries := 0; at < end && !found; tries++ {
		middle := (at + end) / 2
		if near := l.searched + tries; tries < 2 && at <= near && near < end {
			middle = near
		}
		switch order := bytes.Compare(l.at(middle).key(), key); {
		case order < 0:
			at = middle + 1
		case order > 0:
			end = middle
		default:
			at, found = middle, true
		}
	}
	l.searched = at
	return at, found
}

// fill makes the leaf hold entries from to to-1 of source, with room for more bytes.
func (l *leaf) fill(source *leaf, from, to, more int) {
	size := more
	for i := from; i < to; i++ {
		size += source.at(i).size()
	}
	data, offsets := slices.Grow([]byte(nil), size), slices.Grow([]uint32(nil), to-from+1)
	for i := from; i < to; i++ {
		e := source.at(i)
		offsets, data = append(offsets, uint32(len(data))), append(data, e[:e.size()]...)
	}
	l.data, l.offsets, l.garbage = data, offsets, 0
}

// Tree is an ordered map. Its zero value is empty.
type Tree struct {
	leaves      btree.Map[string, *leaf]
	first, last *leaf
	recent      *leaf // tried first, as one key is usually near the one before
	dirty       []*leaf
	count       int64
	bytes       int64
}

// Len returns the number of entries.
func (t *Tree) Len() int64 { return t.count }

// Bytes returns the memory held.
func (t *Tree) Bytes() int64 { return t.bytes }

func (t *Tree) leafOf(key []byte) *leaf {
	wanted := unsafe.String(unsafe.SliceData(key), len(key))
	if l := t.recent; l != nil && l.low <= wanted && (l.next == nil || wanted < l.next.low) {
		return l
	}
	t.leaves.Descend(wanted, func(_ string, l *leaf) bool {
		t.recent = l
		return false
	})
	return t.recent
}

// Get returns the value of key.
func (t *Tree) Get(key []byte) (value []byte, found bool) {
	if t.count == 0 {
		return nil, false
	}
	l := t.leafOf(key)
	at, found := l.search(key)
	if !found {
		return nil, false
	}
	return l.at(at).value(), true
}

// Put sets the value of key, and adds flags to those that it has.
func (t *Tree) Put(key, value []byte, flags Flags) {
	if t.first == nil {
		t.first = &leaf{}
		t.last, t.recent, t.bytes = t.first, t.first, t.first.bytes()
		t.leaves.Set("", t.first)
	}
	l := t.leafOf(key)
	if flags&Dirty != 0 {
		t.markDirty(l)
	}
	t.bytes -= l.bytes()
	at, found := l.search(key)
	if found {
		old := l.at(at)
		flags |= Flags(old[flagsAt])
		if len(old.value()) == len(value) {
			old[flagsAt] = byte(flags)
			copy(old.value(), value)
			t.bytes += l.bytes()
			return
		}
		t.cut(l, at)
	}
	if size := headerSize + len(key) + len(value); len(l.data)+size > cap(l.data) {
		l.fill(l, 0, len(l.offsets), size+min(len(l.data)-l.garbage, leafBytes)/2)
	}
	l.offsets = slices.Insert(l.offsets, at, uint32(len(l.data)))
	l.data = binary.LittleEndian.AppendUint32(l.data, uint32(len(key)))
	l.data = binary.LittleEndian.AppendUint32(l.data, uint32(len(value)))
	l.data = append(append(append(l.data, byte(flags)), key...), value...)
	t.count++
	if len(l.offsets) > leafEntries || len(l.offsets) > 1 && len(l.data)-l.garbage > leafBytes {
		t.split(l, at)
	}
	t.bytes += l.bytes()
}

func (t *Tree) cut(l *leaf, at int) {
	l.garbage += l.at(at).size()
	l.offsets = slices.Delete(l.offsets, at, at+1)
	t.count--
}

// split moves half of a leaf to a new one; or, where keys come in order, only the newest.
func (t *Tree) split(l *leaf, newest int) {
	count := len(l.offsets)
	middle, room := count/2, 0
	if l.next == nil && newest == count-1 {
		middle, room = newest, min(len(l.data), leafBytes)
	}
	right := &leaf{low: string(l.at(middle).key()), prev: l, next: l.next}
	right.fill(l, middle, count, room)
	l.fill(l, 0, middle, 0)
	l.next = right
	if right.next == nil {
		t.last = right
	} else {
		right.next.prev = right
	}
	t.leaves.Set(right.low, right)
	t.bytes += right.bytes()
	if l.dirtyAt != 0 {
		t.markDirty(right)
	}
}

func (t *Tree) markDirty(l *leaf) {
	if l.dirtyAt == 0 {
		t.dirty = append(t.dirty, l)
		l.dirtyAt = len(t.dirty)
	}
}

// Delete removes key, and returns the flags that it had.
func (t *Tree) Delete(key []byte) (flags Flags, found bool) {
	if t.count == 0 {
		return 0, false
	}
	l := t.leafOf(key)
	at, found := l.search(key)
	if !found {
		return 0, false
	}
	flags = Flags(l.at(at)[flagsAt])
	t.bytes -= l.bytes()
	t.cut(l, at)
	if len(l.offsets) == 0 && l != t.first {
		t.unlink(l)
		return flags, true
	}
	if 4*(len(l.data)-l.garbage)+256 < cap(l.data) {
		l.fill(l, 0, len(l.offsets), 0)
	}
	t.bytes += l.bytes()
	return flags, true
}

func (t *Tree) unlink(l *leaf) {
	t.leaves.Delete(l.low)
	l.prev.next, t.recent = l.next, l.prev
	if l.next == nil {
		t.last = l.prev
	} else {
		l.next.prev = l.prev
	}
	if l.dirtyAt != 0 {
		moved := t.dirty[len(t.dirty)-1]
		t.dirty[l.dirtyAt-1], moved.dirtyAt = moved, l.dirtyAt
		t.dirty = slices.Delete(t.dirty, len(t.dirty)-1, len(t.dirty))
	}
}

// DirtyBytes returns the size of the leaves that have dirty entries.
func (t *Tree) DirtyBytes() (bytes int64) {
	for _, l := range t.dirty {
		bytes += int64(len(l.data) - l.garbage)
	}
	return bytes
}

// MarkWritten records that the disk has every change, or soon will.
func (t *Tree) MarkWritten() {
	for _, l := range t.dirty {
		for i := range l.offsets {
			l.at(i)[flagsAt] = byte(Stored)
		}
		l.dirtyAt = 0
	}
	t.dirty = nil
}
