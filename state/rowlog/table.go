package rowlog

import (
	"math"
	"runtime"
	"sync/atomic"
)

// Ref names a row of a table, by its chunk's number and its place there. Refs rise with arrival.
// Zero is no row.
type Ref uint32

const (
	// GroupRows is the most rows that are linked or looked up at once: as many as stay in the nearest cache.
	GroupRows = 256
	// recalledRef is set in what Partners gives for a row of the recalled table.
	recalledRef Ref = 1 << 31
	// maxChunks is half of the numbers that a Ref has room for. The rest are for one round's chunks.
	maxChunks = 1 << (30 - rowBits)
)

// chain is a way to find rows. Rows with the same hash are linked, from the newest to the oldest.
type chain uint8

const (
	byKey chain = iota
	byRecord
	chains
)

// table is chunks in memory, and the indexes over them.
//
// Chunks leave from the front, which takes no work in the indexes: a chain ends at the first Ref
// that is below the first chunk. A row that is gone is unlinked by the first walk to meet it,
// unless it is the head, so no walk is much longer than its result.
type table struct {
	chunks []*chunk
	// first is the number of chunks[0].
	first Ref
	// freed is the floor at the end of the last round, and shared is as in Log.SetShared.
	freed   int64
	shared  bool
	indexes [chains]index
	// more has the index of each further key.
	more  []index
	spans spanIndexes
}

func newTable(options Options) table {
	t := table{first: 1, freed: math.MinInt64}
	t.indexes[byKey] = newIndex(options.KeyBuckets, 1)
	if options.IndexRecords {
		t.indexes[byRecord] = newIndex(options.KeyBuckets, 1)
	}
	for range options.MoreKeys {
		t.more = append(t.more, newIndex(options.KeyBuckets, 1))
	}
	return t
}

func (t *table) oldest() Ref { return t.first << rowBits }

func (t *table) row(ref Ref) Row { return Row{t.chunks[ref>>rowBits-t.first], uint32(ref % chunkRows)} }

func (t *table) add(c *chunk) {
	c.number, c.latestBefore = t.first+Ref(len(t.chunks)), math.MinInt64
	if n := len(t.chunks); n > 0 {
		c.latestBefore = max(t.chunks[n-1].latestBefore, t.chunks[n-1].latest)
	}
	t.chunks = append(t.chunks, c)
}

// linkChunk links a chunk's live rows from the given one on.
func (t *table) linkChunk(c *chunk, from int) {
	refs, keys := make([]Ref, 0, GroupRows), make([]Hash, 0, GroupRows)
	for at := from; at < c.rows; at++ {
		if c.entries[at].mark&deadMark == 0 {
			refs, keys = append(refs, c.ref(at)), append(keys, c.hashes[byKey][at])
		}
		if len(refs) == GroupRows || at == c.rows-1 {
			t.link(refs, keys)
			t.linkMore(refs)
			refs, keys = refs[:0], keys[:0]
		}
	}
}

func (t *table) removeFirst() {
	t.chunks[0] = nil
	t.chunks = t.chunks[1:]
	t.first++
}

// link puts up to GroupRows rows, which have the given keys, at the heads of their chains. A dead
// row stays out of them, but is still linked to the rows before it.
func (t *table) link(refs []Ref, keys []Hash) {
	t.linkBy(byKey, refs, keys)
	if t.twinChain() == byRecord {
		t.linkRecords(refs, keys, func(Hash) bool { return true })
	}
}

// linkRecords links those of up to GroupRows rows, with the given keys, whose record's hash is chosen.
func (t *table) linkRecords(refs []Ref, keys []Hash, chosen func(Hash) bool) {
	var rows [GroupRows]Ref
	var hashes [GroupRows]Hash
	n := 0
	for i, ref := range refs {
		row := t.row(ref)
		if hash := row.chunk.hashes[byRecord][row.at]; keys[i] != NoKey && chosen(hash) {
			rows[n], hashes[n] = ref, hash
			n++
		}
	}
	t.linkBy(byRecord, rows[:n], hashes[:n])
}

func (t *table) linkBy(by chain, refs []Ref, hashes []Hash) {
	x, oldest, findsTwins := &t.indexes[by], t.oldest(), by == t.twinChain()
	runtime.KeepAlive(x.warm(hashes))
	for i, hash := range hashes {
		switch row := t.row(refs[i]); {
		case hash == NoKey:
		case row.chunk.entries[row.at].mark&deadMark == 0:
			*row.chunk.link(by, row.at) = x.exchange(hash, refs[i], oldest)
		case findsTwins:
			*row.chunk.link(by, row.at) = x.newest(hash)
		}
	}
}

// twinChain returns the shortest chain that has all the rows that equal a given one.
func (t *table) twinChain() chain {
	if t.indexes[byRecord].buckets != nil {
		return byRecord
	}
	return byKey
}

func (t *table) appendPartners(refs []Ref, search *Search, head, tag Ref) []Ref {
	if len(search.Spans) > 0 {
		return t.appendOverlapping(refs, search, head, tag)
	}
	return t.appendChain(refs, search, head, tag)
}

// appendChain appends what a search finds in the chain from head, newest first, each with the bits of tag.
func (t *table) appendChain(refs []Ref, search *Search, head, tag Ref) []Ref {
	var link *Ref
	for ref, oldest, earliest := head, t.oldest(), max(search.Earliest, search.Floor); ref >= oldest; {
		row := t.row(ref)
		c := row.chunk
		if max(c.latest, c.latestBefore) < earliest {
			break
		}
		older := &c.entries[row.at].older
		next := follow(older)
		switch gone := c.gone(row.at, search.Floor); {
		case !gone && search.admits(row):
			refs = append(refs, ref|tag)
			if search.cutsAt(len(refs)) {
				return refs
			}
		case !gone:
			search.Passed++
		case link != nil && t.mayUnlink(byKey, row):
			atomic.StoreUint32((*uint32)(link), uint32(next))
			older = link
		}
		link, ref = older, next
	}
	return refs
}

// newest returns the first live row of the chain from head that accept is true of.
func (t *table) newest(by chain, head Ref, floor int64, accept func(Row) bool) (Row, bool) {
	var link *Ref
	for ref := head; ref >= t.oldest(); {
		row := t.row(ref)
		if max(row.chunk.latest, row.chunk.latestBefore) < floor {
			break
		}
		older := row.chunk.link(by, row.at)
		next := follow(older)
		switch gone := row.chunk.gone(row.at, floor); {
		case !gone && accept(row):
			return row, true
		case gone && link != nil && t.mayUnlink(by, row):
			atomic.StoreUint32((*uint32)(link), uint32(next))
			older = link
		}
		link, ref = older, next
	}
	return Row{}, false
}

// follow reads a link. Goroutines that unlink from one chain at once may put a row that is gone back, but
// cannot lose a live one.
func follow(link *Ref) Ref { return Ref(atomic.LoadUint32((*uint32)(link))) }

// mayUnlink reports whether a row that is gone for one search is gone for every other. A chain of records
// always counts as shared, since rows of different keys may have one hash there.
func (t *table) mayUnlink(by chain, row Row) bool {
	return by == byKey && !t.shared || row.chunk.gone(row.at, t.freed)
}

func (t *table) memoryBytes() int64 {
	bytes := int64(lineBytes * (t.indexes[byKey].lines() + t.indexes[byRecord].lines()))
	bytes += t.spans.memoryBytes()
	for _, x := range t.more {
		bytes += int64(lineBytes * x.lines())
	}
	for _, c := range t.chunks {
		bytes += c.memoryBytes()
	}
	return bytes
}
