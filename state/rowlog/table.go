package rowlog

// Ref names a row of a table, by its chunk's number and its place there. Refs rise with arrival.
// Zero is no row.
type Ref uint32

const (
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
// that is below the first chunk. A row that is gone is unlinked by the first walk to meet it, so
// no row is passed over twice.
type table struct {
	chunks []*chunk
	// first is the number of chunks[0].
	first   Ref
	indexes [chains]index
}

func newTable(options Options) table {
	t := table{first: 1}
	t.indexes[byKey] = newIndex(options.KeyBuckets)
	if options.IndexRecords {
		t.indexes[byRecord] = newIndex(options.KeyBuckets)
	}
	return t
}

func (t *table) oldest() Ref { return t.first << rowBits }

func (t *table) row(ref Ref) Row { return Row{t.chunks[ref>>rowBits-t.first], uint32(ref % chunkRows)} }

func (t *table) add(c *chunk) {
	c.number = t.first + Ref(len(t.chunks))
	t.chunks = append(t.chunks, c)
}

// addLinked adds a chunk and links its live rows.
func (t *table) addLinked(c *chunk) {
	t.add(c)
	for at, e := range c.entries {
		if e.mark&deadMark == 0 {
			t.link(Row{c, uint32(at)})
		}
	}
}

func (t *table) removeFirst() {
	t.chunks[0] = nil
	t.chunks = t.chunks[1:]
	t.first++
}

func (t *table) link(row Row) {
	c, key := row.chunk, row.Key()
	if key == NoKey {
		return
	}
	ref := c.number<<rowBits | Ref(row.at)
	c.entries[row.at].older = t.indexes[byKey].exchange(key, ref, t.oldest())
	if c.olderTwins != nil {
		c.olderTwins[row.at] = t.indexes[byRecord].exchange(c.hashes[byRecord][row.at], ref, t.oldest())
	}
}

// appendChain appends the live rows whose key has a hash, newest first, each with the bits of tag.
func (t *table) appendChain(refs []Ref, key Hash, floor int64, tag Ref) []Ref {
	_, s := t.indexes[byKey].find(key)
	for link := &s.newest; *link >= t.oldest(); {
		row := t.row(*link)
		if older := &row.chunk.entries[row.at].older; row.chunk.gone(row.at, floor) {
			*link = *older
		} else {
			refs, link = append(refs, *link|tag), older
		}
	}
	return refs
}

// newest returns the newest live row of a chain that accept is true of.
func (t *table) newest(by chain, hash Hash, floor int64, accept func(Row) bool) (Row, bool) {
	_, s := t.indexes[by].find(hash)
	for link := &s.newest; *link >= t.oldest(); {
		switch row := t.row(*link); {
		case row.chunk.gone(row.at, floor):
			*link = *row.chunk.link(by, row.at)
		case accept(row):
			return row, true
		default:
			link = row.chunk.link(by, row.at)
		}
	}
	return Row{}, false
}

// warm reads the slots of keys, and perhaps their newest rows' entries. It returns a sum of what it
// read, without which the compiler would leave the reads out.
func (t *table) warm(keys []Hash, rowsToo bool) (sum uint32) {
	x := &t.indexes[byKey]
	for _, key := range keys {
		b, at := x.home(key)
		sum += uint32(b.slots[at].hash)
	}
	if !rowsToo {
		return sum
	}
	var found [WarmKeys]Ref
	n := 0
	for _, key := range keys {
		_, s := x.find(key)
		found[n] = s.newest
		if s.newest >= t.oldest() {
			n++
		}
	}
	for _, ref := range found[:n] {
		row := t.row(ref)
		sum += row.chunk.entries[row.at].end
	}
	return sum
}

// WarmKeys is the most keys that Warm takes: as many as stay in the nearest caches.
const WarmKeys = 256

func (t *table) memoryBytes() int64 {
	bytes := int64(slotBytes * (t.indexes[byKey].slots + t.indexes[byRecord].slots))
	for _, c := range t.chunks {
		bytes += c.memoryBytes()
	}
	return bytes
}
