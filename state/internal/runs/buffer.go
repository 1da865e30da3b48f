package runs

import "math/bits"

const (
	offsetBits = 16
	pageBytes  = 1 << offsetBits
	// MaxBufferBytes is the most that a Buffer may be given. Half of each page may go unused.
	MaxBufferBytes = 1 << 30
)

// Buffer holds copies of entries, so that a map can go on changing while they are written. Its zero value is empty.
type Buffer struct {
	// An entry that is larger than a page has one to itself.
	pages [][]byte
	bytes int64
}

// Bytes returns the memory held.
func (b *Buffer) Bytes() int64 { return b.bytes }

// Add copies an entry, and returns its place.
func (b *Buffer) Add(e *Entry) uint32 {
	const longestLengths = 10
	size, last := longestLengths+len(e.Key)+len(e.Value), len(b.pages)-1
	if last < 0 || len(b.pages[last])+size > min(cap(b.pages[last]), pageBytes) {
		// Pages start small, as most buffers stay small.
		capacity := max(size, min(512<<bits.Len(uint(b.bytes/512)), pageBytes))
		b.pages, b.bytes, last = append(b.pages, make([]byte, 0, capacity)), b.bytes+int64(capacity), last+1
	}
	place := uint32(last<<offsetBits | len(b.pages[last]))
	b.pages[last] = appendEntry(b.pages[last], e)
	return place
}

// Read sets e to the entry at a place.
func (b *Buffer) Read(place uint32, e *Entry) {
	e.decode(b.pages[place>>offsetBits], int(place%pageBytes))
}

// InOrder gives the entries whose places are the low halves of items.
func (b *Buffer) InOrder(items []uint64) Source {
	const warmedEntries, cacheLine = 64, 64
	var state struct {
		entry  Entry
		warmed byte // keeps the loads below from being optimized away
	}
	return func() (*Entry, error) {
		if len(items) == 0 {
			return nil, nil
		}
		if len(items)%warmedEntries == 0 {
			// These loads do not wait for each other, so their cache misses overlap.
			for _, item := range items[:warmedEntries] {
				start := b.pages[uint32(item)>>offsetBits][item%pageBytes:]
				state.warmed += start[0] + start[min(cacheLine, len(start)-1)]
			}
		}
		b.Read(uint32(items[0]), &state.entry)
		items = items[1:]
		return &state.entry, nil
	}
}
