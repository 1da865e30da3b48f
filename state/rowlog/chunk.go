package rowlog

import (
	"math"
	"slices"
	"sync"
	"sync/atomic"
)

const (
	rowBits   = 13
	chunkRows = 1 << rowBits
	// chunkBytes is the size of records at which a chunk takes no more batches.
	chunkBytes = 512 << 10
	// chunkOverhead is about the size of a chunk without its rows.
	chunkOverhead = 384
	// deadMark is set in the mark of a row that is gone. The other bits count the row's partners.
	deadMark = 1 << 31
)

// chunk is a run of rows. A cold one has only its summary and its blocks.
type chunk struct {
	summary
	stored stored
	// number is the chunk's place in a table, for making a Ref.
	number Ref
	// latestBefore is the latest expiry in the chunks before it in its table.
	latestBefore int64
	// marksChanged says that the marks differ from the stored ones.
	marksChanged atomic.Bool
	// killing guards live while several goroutines kill rows.
	killing sync.Mutex
	// fresh is set until the end of the round in which the chunk was begun.
	fresh bool
	// nextDue is at most the expiry of any row that Due has yet to give.
	nextDue int64

	entries  []entry
	data     []byte
	hashes   [chains][]Hash
	expiries []int64
	// olderTwins has each row's link in the chain byRecord.
	olderTwins []Ref
	more       []keyColumn

	// An excerpt is a copy of some rows of a cold chunk.
	origin     *chunk
	originRows []uint16
}

type summary struct {
	rows, live int
	// bytes is the size of the records.
	bytes int
	// earliest and latest bound the expiries.
	earliest, latest int64
}

// entry holds together what a probe reads, so that it costs one cache miss.
type entry struct {
	older Ref // the row's link in the chain byKey
	mark  uint32
	end   uint32 // of the record, in data
}

func newChunk() *chunk {
	return &chunk{summary: summary{earliest: never, latest: never}, nextDue: never}
}

func (c *chunk) reserve(options Options, rows, bytes int) {
	c.entries, c.data, c.hashes[byKey] = make([]entry, 0, rows), make([]byte, 0, bytes), make([]Hash, 0, rows)
	if options.Timed {
		c.expiries = make([]int64, 0, rows)
	}
}

// reuse takes over the memory of a chunk that is no longer in use.
func (c *chunk) reuse(old *chunk) {
	c.entries, c.data, c.hashes[byKey] = old.entries[:0], old.data[:0], old.hashes[byKey][:0]
}

// addEntries counts live rows, whose records end where given.
func (c *chunk) addEntries(ends []uint32) {
	c.entries = slices.Grow(c.entries, len(ends))[:c.rows+len(ends)]
	added := c.entries[c.rows:]
	for i, end := range ends {
		added[i] = entry{end: end}
	}
	c.rows, c.live, c.bytes = c.rows+len(ends), c.live+len(ends), len(c.data)
}

func (c *chunk) addExpiries(expiries ...int64) {
	if len(c.expiries) == 0 {
		c.latest = math.MinInt64
	}
	c.expiries = append(c.expiries, expiries...)
	earliest := slices.Min(expiries)
	c.earliest, c.nextDue = min(c.earliest, earliest), min(c.nextDue, earliest)
	c.latest = max(c.latest, slices.Max(expiries))
}

func (c *chunk) addRecordHash(hash Hash) {
	c.hashes[byRecord], c.olderTwins = append(c.hashes[byRecord], hash), append(c.olderTwins, 0)
}

// addCopy adds a live row that is not linked.
func (c *chunk) addCopy(options Options, record []byte, key Hash, expiry int64, mark uint32) {
	c.data = append(c.data, record...)
	c.addEntries([]uint32{uint32(len(c.data))})
	c.entries[c.rows-1].mark = mark
	if mark != 0 {
		c.marksChanged.Store(true)
	}
	c.hashes[byKey] = append(c.hashes[byKey], key)
	if options.Timed {
		c.addExpiries(expiry)
	}
	if options.IndexRecords {
		c.addRecordHash(hashRecord(record))
	}
}

func (c *chunk) full() bool { return c.rows == chunkRows || c.bytes >= chunkBytes }

func (c *chunk) ref(at int) Ref { return c.number<<rowBits | Ref(at) }

// gone reports whether a row is dead or has expired.
func (c *chunk) gone(at uint32, floor int64) bool {
	return atomic.LoadUint32(&c.entries[at].mark)&deadMark != 0 || c.earliest < floor && c.expiries[at] < floor
}

// spent reports whether every row is gone, as far as the summary tells.
func (s *summary) spent(floor int64) bool { return s.live == 0 || s.latest < floor }

func (c *chunk) link(by chain, at uint32) *Ref {
	if by == byKey {
		return &c.entries[at].older
	}
	return &c.olderTwins[at]
}

func (c *chunk) memoryBytes() int64 {
	return int64(chunkOverhead + cap(c.data) + 12*cap(c.entries) + 8*cap(c.expiries) + 2*cap(c.originRows) +
		4*(cap(c.hashes[byKey])+cap(c.hashes[byRecord])+cap(c.olderTwins)) + 8*len(c.more)*cap(c.entries))
}

// Row is a row in memory. It is valid until the log's next Release, if it was cold, or else EndRound.
type Row struct {
	chunk *chunk
	at    uint32
}

// Record returns the row's columns, as the log's Layout packs them.
func (r Row) Record() []byte {
	var start uint32
	if r.at > 0 {
		start = r.chunk.entries[r.at-1].end
	}
	return r.chunk.data[start:r.chunk.entries[r.at].end]
}

// Key returns the hash of the row's key.
func (r Row) Key() Hash { return r.chunk.hashes[byKey][r.at] }

// Expiry returns the row's expiry, or the greatest time if the log is not Timed.
func (r Row) Expiry() int64 {
	if r.chunk.expiries == nil {
		return never
	}
	return r.chunk.expiries[r.at]
}

// Matches returns the row's count of partners. A dead row keeps it until EndRound.
func (r Row) Matches() int { return int(r.chunk.entries[r.at].mark &^ deadMark) }

// SetMatches sets the row's count of partners.
func (r Row) SetMatches(n int) {
	mark := &r.chunk.entries[r.at].mark
	// Only a chain of records leads the goroutine of another key to this row, and an atomic store is slow.
	if r.chunk.olderTwins != nil {
		atomic.StoreUint32(mark, *mark&deadMark|uint32(n))
	} else {
		*mark = *mark&deadMark | uint32(n)
	}
	r.chunk.noteMarks()
}

// NoteMatch gives a row that has no partner yet a count of 1. Several goroutines may call it for one row, even
// while the log is Shared. It leaves a cold row as it is, so that no marks need be written back.
func (r Row) NoteMatch() {
	mark := &r.chunk.entries[r.at].mark
	if r.chunk.origin == nil && atomic.LoadUint32(mark) == 0 && atomic.CompareAndSwapUint32(mark, 0, 1) {
		r.chunk.noteMarks()
	}
}

// Dead reports whether the row has been killed.
func (r Row) Dead() bool { return atomic.LoadUint32(&r.chunk.entries[r.at].mark)&deadMark != 0 }

// Kill removes a live row from the log.
func (r Row) Kill() {
	atomic.OrUint32(&r.chunk.entries[r.at].mark, deadMark)
	r.chunk.noteMarks()
	r.chunk.killing.Lock()
	r.chunk.live--
	r.chunk.killing.Unlock()
}

// noteMarks sets marksChanged. It reads first, so that cores need not pass the cache line back and forth.
func (c *chunk) noteMarks() {
	if !c.marksChanged.Load() {
		c.marksChanged.Store(true)
	}
}
