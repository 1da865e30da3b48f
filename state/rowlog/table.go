package rowlog

import "math"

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
	first   Ref
	indexes [chains]index
	// touched takes the sums of warming.
	touched uint32
}

func newTable(options Options) table {
	t := table{first: 1}
	t.indexes[byKey] = newIndex(options.KeyBuckets, 1)
	if options.IndexRecords {
		t.indexes[byRecord] = newIndex(options.KeyBuckets, 1)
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
	x, oldest := &t.indexes[byKey], t.oldest()
	t.touched += x.warm(keys)
	for i, key := range keys {
		if key == NoKey {
			continue
		}
		row := t.row(refs[i])
		c, e := row.chunk, &row.chunk.entries[row.at]
		if e.mark&deadMark != 0 {
			by := t.twinChain()
			*c.link(by, row.at) = t.indexes[by].newest(c.hashes[by][row.at])
			continue
		}
		e.older = x.exchange(key, refs[i], oldest)
		if c.olderTwins != nil {
			c.olderTwins[row.at] = t.indexes[byRecord].exchange(c.hashes[byRecord][row.at], refs[i], oldest)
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

// appendChain appends what a search finds in the chain from head, newest first, each with the bits of tag.
func (t *table) appendChain(refs []Ref, search *Search, head, tag Ref) []Ref {
	for link, oldest := &head, t.oldest(); *link >= oldest; {
		ref := *link
		row := t.row(ref)
		c := row.chunk
		if max(c.latest, c.latestBefore) < search.Earliest {
			break
		}
		older := &c.entries[row.at].older
		switch gone := c.gone(row.at, search.Floor); {
		case gone && link != &head:
			*link = *older
			continue
		case !gone && search.admits(row):
			refs = append(refs, ref|tag)
		}
		link = older
	}
	return refs
}

// newest returns the first live row of the chain from head that accept is true of.
func (t *table) newest(by chain, head Ref, floor int64, accept func(Row) bool) (Row, bool) {
	for link := &head; *link >= t.oldest(); {
		row := t.row(*link)
		switch gone := row.chunk.gone(row.at, floor); {
		case gone && link != &head:
			*link = *row.chunk.link(by, row.at)
			continue
		case !gone && accept(row):
			return row, true
		}
		link = row.chunk.link(by, row.at)
	}
	return Row{}, false
}

func (t *table) memoryBytes() int64 {
	bytes := int64(lineBytes * (t.indexes[byKey].lines + t.indexes[byRecord].lines))
	for _, c := range t.chunks {
		bytes += c.memoryBytes()
	}
	return bytes
}
