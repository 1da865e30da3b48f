// Package hashtable is the part of a Map that is in memory: open addressing over pages of entries,
// with nothing for the garbage collector to scan.
package hashtable

import (
	"bytes"
	"encoding/binary"
	"iter"
	"math/bits"

	"github.com/zeebo/xxh3"
)

// Flags say how an entry relates to what is on disk.
type Flags uint8

const (
	// Absent marks a key that has no value. The entry keeps its room for the next one.
	Absent Flags = 1 << iota
	// Dirty marks an entry that has changed since it was last written.
	Dirty
	// Stored marks a key that may have a value on disk.
	Stored
	// replaced marks an entry that has moved.
	replaced
)

const (
	// An entry is the lengths of its key and value, its flags, the key and the value.
	flagsAt    = 8
	headerSize = 9
	alignment  = 4
	// A Ref is a page's number and an offset in it. A larger entry has a page to itself.
	offsetBits = 14
	pageBytes  = alignment << offsetBits
	maxPages   = 1 << (32 - offsetBits)
	minSlots   = 16
)

// Ref is the place of an entry. It lasts until the table is compacted.
type Ref uint32

// Entry is the bytes of an entry, and whatever follows it in its page.
type Entry []byte

func (e Entry) keyEnd() int   { return headerSize + int(binary.LittleEndian.Uint32(e)) }
func (e Entry) valueEnd() int { return e.keyEnd() + int(binary.LittleEndian.Uint32(e[4:])) }
func (e Entry) size() int     { return aligned(e.valueEnd()) }

// Key returns the key.
func (e Entry) Key() []byte { return e[headerSize:e.keyEnd():e.keyEnd()] }

// Value returns the value, to be read or changed.
func (e Entry) Value() []byte { return e[e.keyEnd():e.valueEnd():e.valueEnd()] }

// Flags returns the flags.
func (e Entry) Flags() Flags { return Flags(e[flagsAt]) }

// Is reports whether the entry has any of the flags.
func (e Entry) Is(flags Flags) bool { return e.Flags()&flags != 0 }

func aligned(size int) int { return (size + alignment - 1) &^ (alignment - 1) }

// Hash is never 0. It orders a Map's runs, so changing it changes the storage format.
func Hash(key []byte) uint32 { return uint32(xxh3.Hash(key)>>32) | 1 }

// Table is a hash table. Its zero value is empty.
type Table struct {
	// A slot is a hash above a Ref, or 0. The hash's top bits choose where probing starts.
	slots []uint64
	shift uint
	used  int

	pages      [][]byte
	dirtyPages []bool
	pageBytes  int64
	// garbage counts the bytes of entries that are replaced or absent.
	garbage int64
	present int64
	warmed  uint64 // keeps Warm's loads from being optimized away
}

// Len returns the number of keys that have values.
func (t *Table) Len() int64 { return t.present }

// Bytes returns the memory held, with the slots that the next doubling will take if it is near.
func (t *Table) Bytes() int64 {
	slots := len(t.slots)
	if 8*t.used > 5*slots {
		slots *= 2
	}
	return t.pageBytes + 8*int64(slots)
}

// NearlyFull reports whether the table is running out of Refs.
func (t *Table) NearlyFull() bool { return len(t.pages) > maxPages/4*3 }

// At returns an entry.
func (t *Table) At(ref Ref) Entry {
	return t.pages[ref>>offsetBits][(ref&(1<<offsetBits-1))*alignment:]
}

// Find returns the entry of key, which is nil if there is none.
func (t *Table) Find(key []byte, hash uint32) (Entry, Ref) {
	if t.used == 0 {
		return nil, 0
	}
	for at := int(hash >> t.shift); ; at = (at + 1) & (len(t.slots) - 1) {
		slot := t.slots[at]
		if uint32(slot>>32) == hash {
			if entry := t.At(Ref(slot)); bytes.Equal(entry.Key(), key) {
				return entry, Ref(slot)
			}
		} else if slot == 0 {
			return nil, 0
		}
	}
}

// IsLarge reports whether the table has outgrown the processor's cache.
func (t *Table) IsLarge() bool { return t.pageBytes > 1<<20 }

// Warm brings the entries with the given hashes into the processor's cache. Its loads are in loops so
// short that their misses overlap.
func (t *Table) Warm(hashes []uint32) {
	sum, entries := t.warmed, make([]*byte, 0, len(hashes))
	for _, hash := range hashes {
		sum += t.slots[hash>>t.shift]
	}
	for _, hash := range hashes {
		for at := int(hash >> t.shift); t.slots[at] != 0; at = (at + 1) & (len(t.slots) - 1) {
			if slot := t.slots[at]; uint32(slot>>32) == hash {
				entries = append(entries, &t.At(Ref(slot))[0])
				break
			}
		}
	}
	for _, entry := range entries {
		sum += uint64(*entry)
	}
	t.warmed = sum
}

// WarmEntries is Warm for the start of entries whose Refs are known, as the low halves of items.
func (t *Table) WarmEntries(items []uint64) {
	const cacheLine = 64
	sum := t.warmed
	for _, item := range items {
		entry := t.At(Ref(item))
		sum += uint64(entry[0]) + uint64(entry[min(cacheLine, len(entry)-1)])
	}
	t.warmed = sum
}

// Add makes the entry of a key that has none, with a value of size zero bytes.
func (t *Table) Add(key []byte, hash uint32, size int, flags Flags) (Entry, Ref) {
	t.Reserve(1)
	entry, ref := t.allocate(key, size, flags)
	t.link(uint64(hash)<<32 | uint64(ref))
	t.used++
	return entry, ref
}

func (t *Table) link(slot uint64) {
	at := int(uint32(slot>>32) >> t.shift)
	for t.slots[at] != 0 {
		at = (at + 1) & (len(t.slots) - 1)
	}
	t.slots[at] = slot
}

// Reserve makes slots for so many more keys. Call it before adding keys in the order of their hashes:
// a table that grew as they came would have them all in one cluster, and take quadratic time.
func (t *Table) Reserve(more int) {
	if 4*(t.used+more) > 3*len(t.slots) {
		t.grow(t.used + more)
	}
}

func (t *Table) grow(keys int) {
	old := t.slots
	t.slots = make([]uint64, max(1<<bits.Len(uint((4*keys-1)/3)), minSlots))
	t.shift = uint(32 - bits.TrailingZeros(uint(len(t.slots))))
	for _, slot := range old {
		if slot != 0 {
			t.link(slot)
		}
	}
}

func (t *Table) allocate(key []byte, valueSize int, flags Flags) (Entry, Ref) {
	size, last := aligned(headerSize+len(key)+valueSize), len(t.pages)-1
	if last < 0 || len(t.pages[last])+size > cap(t.pages[last]) {
		// Pages start small, as most maps stay small.
		capacity := max(size, int(min(max(t.pageBytes, 512), pageBytes)))
		t.pages, t.dirtyPages = append(t.pages, make([]byte, 0, capacity)), append(t.dirtyPages, false)
		t.pageBytes += int64(capacity)
		last++
	}
	offset := len(t.pages[last])
	t.pages[last] = t.pages[last][:offset+size]
	entry, ref := Entry(t.pages[last][offset:]), Ref(last<<offsetBits|offset/alignment)
	binary.LittleEndian.PutUint32(entry, uint32(len(key)))
	binary.LittleEndian.PutUint32(entry[4:], uint32(valueSize))
	copy(entry[headerSize:], key)
	entry[flagsAt], t.garbage = byte(Absent), t.garbage+int64(size)
	t.SetFlags(entry, ref, flags)
	return entry, ref
}

// SetFlags replaces the flags of an entry.
func (t *Table) SetFlags(entry Entry, ref Ref, flags Flags) {
	switch was, is := entry.Is(Absent), flags&Absent != 0; {
	case was && !is:
		t.present, t.garbage = t.present+1, t.garbage-int64(entry.size())
	case is && !was:
		t.present, t.garbage = t.present-1, t.garbage+int64(entry.size())
	}
	entry[flagsAt] = byte(flags)
	if flags&Dirty != 0 {
		t.dirtyPages[ref>>offsetBits] = true
	}
}

// Resize gives an entry new flags and a value of size bytes, whose content is undefined.
func (t *Table) Resize(entry Entry, ref Ref, hash uint32, size int, flags Flags) Entry {
	if aligned(entry.keyEnd()+size) == entry.size() {
		binary.LittleEndian.PutUint32(entry[4:], uint32(size))
		t.SetFlags(entry, ref, flags)
		return entry
	}
	t.SetFlags(entry, ref, Absent|replaced)
	moved, movedRef := t.allocate(entry.Key(), size, flags)
	at := int(hash >> t.shift)
	for t.slots[at] != uint64(hash)<<32|uint64(ref) {
		at = (at + 1) & (len(t.slots) - 1)
	}
	t.slots[at] = uint64(hash)<<32 | uint64(movedRef)
	return moved
}

func (t *Table) eachInPage(page int, visit func(Entry, Ref) bool) bool {
	for offset := 0; offset < len(t.pages[page]); {
		entry := Entry(t.pages[page][offset:])
		if !entry.Is(replaced) && !visit(entry, Ref(page<<offsetBits|offset/alignment)) {
			return false
		}
		offset += entry.size()
	}
	return true
}

// All visits the entries in the order that they were made.
func (t *Table) All() iter.Seq2[Entry, Ref] {
	return func(visit func(Entry, Ref) bool) {
		for page := 0; page < len(t.pages) && t.eachInPage(page, visit); page++ {
		}
	}
}

// EachDirty visits the dirty entries, without looking at pages that have none.
func (t *Table) EachDirty(visit func(Entry, Ref)) {
	for page, dirty := range t.dirtyPages {
		if dirty {
			t.eachInPage(page, func(entry Entry, ref Ref) bool {
				if entry.Is(Dirty) {
					visit(entry, ref)
				}
				return true
			})
		}
	}
}

// DirtyBytes returns the size of the pages that have dirty entries.
func (t *Table) DirtyBytes() (bytes int64) {
	for page, dirty := range t.dirtyPages {
		if dirty {
			bytes += int64(len(t.pages[page]))
		}
	}
	return bytes
}

// TakeDirty visits the dirty entries, and records that the disk has them or soon will.
func (t *Table) TakeDirty(visit func(Entry)) {
	t.EachDirty(func(entry Entry, _ Ref) {
		visit(entry)
		if entry.Is(Absent) {
			entry[flagsAt] = byte(Absent)
		} else {
			entry[flagsAt] = byte(Stored)
		}
	})
	clear(t.dirtyPages)
}

// Wasteful reports whether most of the table is entries without values.
func (t *Table) Wasteful() bool { return t.garbage > 2*pageBytes && 2*t.garbage > t.pageBytes }

// Compact drops the entries without values, except deletions that the disk has yet to learn of.
func (t *Table) Compact() {
	old := *t
	*t, old.slots = Table{}, nil
	t.Reserve(int(old.present))
	for page := range old.pages {
		old.eachInPage(page, func(entry Entry, _ Ref) bool {
			if !entry.Is(Absent) || entry.Is(Dirty) && entry.Is(Stored) {
				kept, _ := t.Add(entry.Key(), Hash(entry.Key()), len(entry.Value()), entry.Flags())
				copy(kept.Value(), entry.Value())
			}
			return true
		})
		old.pages[page] = nil
	}
	// The deletions that were kept must not make the table look wasteful at once.
	t.garbage = 0
}
