// Package rowlog keeps one side of a streaming join: rows in order of arrival, found by the hash of
// their key.
//
// The log is a list of chunks. A row never changes once appended, except for its mark: whether it
// is dead, and how many partners it has. So a chunk is written once, when a checkpoint or the
// memory budget asks, and after that only its marks are written again.
//
// The newest chunks are hot: in memory, under a hash index. The rest are cold, and have no index,
// since one would outgrow memory. Instead the join works in rounds:
//
//  1. Append and Link the round's rows, and find the Heads of the keys that it looks for.
//  2. Say which rows it wants, and Recall them: one scan of the cold chunks' hashes copies them to
//     memory, where they are found just as hot rows are.
//  3. Take the round's rows in order: find their Partners, and change marks.
//  4. Release the copies, which writes their marks back.
//  5. EndRound, which frees what has expired and spills what does not fit.
//
// Whether a row was hot or cold cannot be seen in any answer, nor in the order of any answer.
package rowlog

import (
	"bytes"
	"math"
	"runtime"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/streamsql/streamsql/internal/record"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/state"
)

// Options describe a log. Only KeyBuckets and TimeBucket may differ when it is opened again.
type Options struct {
	Layout *record.Layout
	// Timed rows have an expiry. Methods that take a floor pass over rows whose expiry is below it.
	// Floors never fall.
	Timed bool
	// IndexRecords adds an index by the whole row, so that Twin need not walk a key's other rows.
	IndexRecords bool
	// MoreKeys is the number of keys, after the first, by which a Finder can search.
	MoreKeys int
	// KeyBuckets is the number of tables in an index. Each grows by itself.
	KeyBuckets int
	// TimeBucket is the span of expiries at which a chunk takes no more batches.
	TimeBucket int64
}

// Log is a row log. One goroutine uses it at a time, but for three stages of a round. Several may do the Packing
// that AppendUnpacked left. Several may link and find heads, each in a Shard of its own. And several may search
// and change marks, if no two take rows of one key, or if none changes a mark and the log is Shared.
type Log struct {
	options Options
	blocks  *state.Blocks
	// cold, then hot, are the chunks in order of arrival.
	cold []*chunk
	hot  table
	// recalled has excerpts of cold chunks, from Recall to Release.
	recalled table
	wanted   wanted
	// spanner is nil until IndexSpans.
	spanner Spanner
	// fullBytes is the size of the records of the last chunk that filled up.
	fullBytes int
	// compacted is the fewest rows that the log has had since it was last compacted.
	compacted int

	// spare are chunks that came and went in the last round, whose memory the next can use again.
	spare []*chunk
}

// Open opens the named log of a scope, with its checkpointed rows.
func Open(scope *state.Scope, name string, options Options) (*Log, error) {
	l := &Log{options: options, hot: newTable(options), recalled: newTable(options)}
	var saved []byte
	l.blocks, saved = scope.Blocks(name, l.save)
	l.blocks.OnShrink(func() error { return l.fit(0) })
	l.blocks.OnClose(l.freeAll)
	return l, l.restore(saved)
}

// Hash is the hash of a key or a record. Hashes are stored.
type Hash uint32

// NoKey is the hash of a row that is never looked for.
const NoKey Hash = 0

// HashOf shortens a well-mixed hash. It never gives NoKey.
func HashOf(hash uint64) Hash { return max(Hash(hash>>32), 1) }

func hashRecord(record []byte) Hash { return HashOf(xxh3.Hash(record)) }

// Append adds a live row to the log, and to dst, for each row of batch. expiries is nil unless the
// log is Timed. Each row must be linked or killed before EndRound.
func (l *Log) Append(dst []Ref, batch *vector.Batch, hashes []Hash, expiries []int64) []Ref {
	dst, packings := l.AppendUnpacked(dst, nil, batch, hashes, expiries)
	for _, packing := range packings {
		packing.Do()
	}
	return dst
}

// Packing is the writing of some records, which is most of the work of appending their rows.
type Packing struct {
	layout  *record.Layout
	chunk   *chunk
	bounds  []uint32
	columns []*vector.Vector
}

// Do writes the records. Nothing may be appended meanwhile.
func (p Packing) Do() { p.layout.Fill(p.chunk.data, p.bounds, p.columns) }

// AppendUnpacked is Append, but may leave the writing of records to the caller, by adding to packings. The
// rows can be linked before that is done.
func (l *Log) AppendUnpacked(
	dst []Ref, packings []Packing, batch *vector.Batch, hashes []Hash, expiries []int64,
) ([]Ref, []Packing) {
	for from := 0; from < batch.Len; {
		tail := l.tail(batch.Len - from)
		first := tail.rows
		to := min(batch.Len, from+chunkRows-first)
		p := Packing{layout: l.options.Layout, chunk: tail, bounds: make([]uint32, to-from+1)}
		p.columns = p.layout.Measure(len(tail.data), p.bounds, batch.Slice(from, to).Columns)
		end := int(p.bounds[to-from])
		tail.data = slices.Grow(tail.data, end-len(tail.data))[:end]
		tail.addEntries(p.bounds[1:])
		tail.hashes[byKey] = append(tail.hashes[byKey], hashes[from:to]...)
		if l.options.Timed {
			tail.addExpiries(expiries[from:to]...)
		}
		dst = slices.Grow(dst, to-from)[:len(dst)+to-from]
		added, firstRef := dst[len(dst)-(to-from):], tail.ref(first)
		for i := range added {
			added[i] = firstRef + Ref(i)
		}
		if l.options.IndexRecords {
			p.Do()
			for at := first; at < tail.rows; at++ {
				tail.addRecordHash(hashRecord(Row{tail, uint32(at)}.Record()))
			}
		} else {
			packings = append(packings, p)
		}
		from = to
	}
	return dst, packings
}

// KillAppended kills those of the rows that one call has just appended which are not to be kept.
func (l *Log) KillAppended(rows []Ref, kept []bool) {
	for len(rows) > 0 {
		first := l.hot.row(rows[0])
		c := first.chunk
		entries, killed := c.entries[first.at:], 0
		n := min(len(entries), len(rows))
		for i, keep := range kept[:n] {
			if !keep {
				entries[i].mark = deadMark
				killed++
			}
		}
		if killed > 0 {
			c.live -= killed
			c.marksChanged.Store(true)
		}
		rows, kept = rows[n:], kept[n:]
	}
}

// tail returns the chunk that takes new rows, of which so many are at hand.
func (l *Log) tail(coming int) *chunk {
	if n := len(l.hot.chunks); n > 0 {
		switch last := l.hot.chunks[n-1]; {
		case last.full():
			l.fullBytes = len(last.data)
		case !l.options.Timed || uint64(last.latest-last.earliest) <= uint64(l.options.TimeBucket):
			return last
		}
	}
	c := newChunk()
	c.fresh = true
	if n := len(l.spare); n > 0 {
		c.reuse(l.spare[n-1])
		l.spare = l.spare[:n-1]
	} else if coming >= vector.BatchRows/8 && l.fullBytes > 0 && l.fullBytes < 2*chunkBytes {
		c.reserve(l.options, chunkRows, l.fullBytes+l.fullBytes/32)
	}
	l.hot.add(c)
	return c
}

// Link lets appended rows, which have the given keys, be found. Rows are linked in order of arrival,
// and may be linked before their turn, since a search only ever goes from a row to older ones.
func (l *Log) Link(rows []Ref, keys []Hash) {
	for from := 0; from < len(rows); from += GroupRows {
		to := min(from+GroupRows, len(rows))
		l.hot.link(rows[from:to], keys[from:to])
	}
}

// Shard returns the hashes of one of so many shards: from first to end-1. Shards have no part of an index in common.
func (l *Log) Shard(shard, shards int) (first, end int64) {
	buckets := int64(l.options.KeyBuckets)
	start := func(shard int) int64 { return (int64(shard)*buckets/int64(shards)<<32 + buckets - 1) / buckets }
	return start(shard), start(shard + 1)
}

// LinkKeys is the half of Link that concerns the index of keys.
func (l *Log) LinkKeys(rows []Ref, keys []Hash) {
	for from := 0; from < len(rows); from += GroupRows {
		to := min(from+GroupRows, len(rows))
		l.hot.linkBy(byKey, rows[from:to], keys[from:to])
	}
}

// LinkRecords is the other half of Link, for those of the rows whose record's hash is in one shard. It may run
// beside LinkKeys.
func (l *Log) LinkRecords(rows []Ref, keys []Hash, shard, shards int) {
	first, end := l.Shard(shard, shards)
	inShard := func(hash Hash) bool { return int64(hash) >= first && int64(hash) < end }
	for from := 0; from < len(rows) && l.options.IndexRecords; from += GroupRows {
		to := min(from+GroupRows, len(rows))
		l.hot.linkRecords(rows[from:to], keys[from:to], inShard)
	}
}

// Heads appends the newest hot row that has been linked for each of up to GroupRows keys, or 0.
func (l *Log) Heads(heads []Ref, keys []Hash) []Ref {
	x, oldest := &l.hot.indexes[byKey], l.hot.oldest()
	runtime.KeepAlive(x.warm(keys))
	for _, key := range keys {
		head := x.newest(key)
		if head < oldest {
			head = 0
		}
		heads = append(heads, head)
	}
	return heads
}

// Before returns what a head was before a given row was linked.
func (l *Log) Before(head, row Ref) Ref {
	for head >= row {
		newer := l.hot.row(head)
		head = newer.chunk.entries[newer.at].older
	}
	return head
}

// Warm brings into the processor's cache what Partners will first read of up to GroupRows heads.
func (l *Log) Warm(heads []Ref) {
	// A record starts where the one before it ends, which is often in another cache line.
	var own, previous [GroupRows]*entry
	n, oldest := 0, l.hot.oldest()
	for _, head := range heads {
		if head >= oldest {
			row := l.hot.row(head)
			own[n], previous[n] = &row.chunk.entries[row.at], &row.chunk.entries[max(row.at, 1)-1]
			n++
		}
	}
	var sum uint32
	for i, e := range own[:n] {
		sum += e.end + previous[i].end
	}
	runtime.KeepAlive(sum)
}

// Search asks for the live rows whose key has a hash, and whose expiry is from Earliest to Latest.
type Search struct {
	Key                     Hash
	Floor, Earliest, Latest int64
	// Spans, unless empty, has one for each way to search. Rows that overlap in none may then be left out.
	Spans []Span
	// Limit, unless 0, is enough rows, whichever they are. Cut says that Partners stopped there.
	Limit int
	Cut   bool
	// Passed counts the live rows of chains whose expiries were out of range.
	Passed int
	// found is kept from one use to the next.
	found []Ref
}

func (s *Search) cutsAt(rows int) bool {
	s.Cut = s.Limit > 0 && rows >= s.Limit
	return s.Cut
}

// admits reads the row's expiry, at the cost of a cache miss, only if its chunk's leave a doubt.
func (s *Search) admits(row Row) bool {
	c := row.chunk
	return c.earliest >= s.Earliest && c.latest <= s.Latest ||
		c.expiries[row.at] >= s.Earliest && c.expiries[row.at] <= s.Latest
}

// Partners returns what a search finds in memory, oldest first. head is its key's.
// The slice is valid until the search is next used.
func (l *Log) Partners(search *Search, head Ref) []Ref {
	search.Cut = false
	refs := l.hot.appendPartners(search.found[:0], search, head, 0)
	if len(l.recalled.chunks) > 0 && !search.Cut {
		refs = l.recalled.appendPartners(refs, search, l.recalled.indexes[byKey].newest(search.Key), recalledRef)
	}
	slices.Reverse(refs)
	search.found = refs
	return refs
}

// Row returns the row that Append or Partners referred to.
func (l *Log) Row(ref Ref) Row {
	if ref&recalledRef != 0 {
		return l.recalled.row(ref &^ recalledRef)
	}
	return l.hot.row(ref)
}

// Twin returns the newest live row before the given one that equals it.
func (l *Log) Twin(row Row, floor int64) (Row, bool) {
	record := row.Record()
	return l.newest(l.hot.twinChain(), row, floor, func(other Row) bool { return bytes.Equal(other.Record(), record) })
}

// SameKey returns the newest live row before the given live one that agrees with it on its first so many columns.
func (l *Log) SameKey(row Row, columns int, floor int64) (Row, bool) {
	layout := l.options.Layout
	return l.newest(byKey, row, floor, func(other Row) bool {
		return layout.Agree(row.Record(), layout, other.Record(), columns)
	})
}

func (l *Log) newest(by chain, like Row, floor int64, accept func(Row) bool) (Row, bool) {
	row, ok := l.hot.newest(by, follow(like.chunk.link(by, like.at)), floor, accept)
	if ok || len(l.recalled.chunks) == 0 {
		return row, ok
	}
	return l.recalled.newest(by, l.recalled.indexes[by].newest(like.chunk.hashes[by][like.at]), floor, accept)
}

// SetShared says whether goroutines that are at different floors search for the same keys. A row that has
// expired for one must then stay in its chain for the others.
func (l *Log) SetShared(shared bool) { l.hot.shared, l.recalled.shared = shared, shared }

// Spilled reports whether some rows are cold.
func (l *Log) Spilled() bool { return len(l.cold) > 0 }

// never is the expiry of a row in a log that is not Timed.
const never = math.MaxInt64
