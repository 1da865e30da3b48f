package rowlog

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/streamsql/streamsql/internal/wire"
	"github.com/streamsql/streamsql/state"
)

var le = binary.LittleEndian

// stored names a chunk's blocks. Changing what they hold changes the storage format.
//
// The body has these columns, in little-endian: the key hashes (4 bytes a row); the record
// hashes (4), if records are indexed; the hashes of each further key (4); the expiries (8), if rows
// are timed; where each record ends (4); and the records. The marks block has runs of equal marks,
// each as two uvarints: the mark rotated left by one bit, and the length.
type stored struct {
	// rows is how many rows the blocks have.
	rows int
	// body is 0 until rows are written, and marks until some mark is set.
	body, marks state.BlockID
	// dead, unless nil, has a cold chunk's marks in place of that block: see coldMarks.
	dead        []uint64
	deadChanged bool
}

// rowOverhead returns the bytes that a stored row takes besides its record.
func (o Options) rowOverhead() int {
	_, _, records := o.columns(1)
	return records
}

// columns returns where the columns after the hashes begin, in the block of so many rows.
func (o Options) columns(rows int) (expiries, ends, records int) {
	expiries = o.moreKeysStart(o.MoreKeys, rows)
	ends = expiries
	if o.Timed {
		ends += 8 * rows
	}
	return expiries, ends, ends + 4*rows
}

type writeBlock func([]byte) (state.BlockID, error)

// store brings a hot chunk's blocks up to date.
func (l *Log) store(c *chunk, write writeBlock) error {
	if c.stored.rows != c.rows {
		buffer := bodyBuffers.Get().(*[]byte)
		defer bodyBuffers.Put(buffer)
		*buffer = appendBody((*buffer)[:0], c)
		body, err := write(*buffer)
		if err != nil {
			return err
		}
		l.replaceBody(c, body)
	}
	if !c.marksChanged.Load() {
		return nil
	}
	marks := make([]uint32, c.rows)
	for at, e := range c.entries {
		marks[at] = e.mark
	}
	return l.storeMarks(c, marks, write)
}

// replaceBody makes a block that has all of a chunk's rows its body. Its marks must then be stored again.
func (l *Log) replaceBody(c *chunk, body state.BlockID) {
	l.free(c)
	if c.stored.marks != 0 {
		c.noteMarks()
	}
	c.stored = stored{rows: c.rows, body: body}
}

// storeBodyLater leaves the encoding of a hot chunk's body to the commit. Rows may be added to the chunk
// meanwhile, and their links and marks may change, but appendBody reads neither.
func (l *Log) storeBodyLater(c *chunk) {
	frozen := &chunk{entries: c.entries, data: c.data, hashes: c.hashes, expiries: c.expiries}
	frozen.more = slices.Clone(c.more)
	l.replaceBody(c, l.blocks.WriteLater(func(dst []byte) []byte { return appendBody(dst, frozen) }))
}

var bodyBuffers = sync.Pool{New: func() any { return new([]byte) }}

func appendBody(block []byte, c *chunk) []byte {
	for _, hashes := range c.hashes {
		for _, hash := range hashes {
			block = le.AppendUint32(block, uint32(hash))
		}
	}
	for _, key := range c.more {
		for _, hash := range key.hashes {
			block = le.AppendUint32(block, uint32(hash))
		}
	}
	for _, expiry := range c.expiries {
		block = le.AppendUint64(block, uint64(expiry))
	}
	for at := range c.entries {
		block = le.AppendUint32(block, c.entries[at].end)
	}
	return append(block, c.data...)
}

func (l *Log) storeMarks(c *chunk, marks []uint32, write writeBlock) error {
	var block []byte
	for at := 0; at < len(marks); {
		from, mark := at, min(marks[at], deadMark)
		for at < len(marks) && min(marks[at], deadMark) == mark {
			at++
		}
		block = wire.AppendInt(wire.AppendInt(block, mark<<1|mark>>31), at-from)
	}
	id, err := write(block)
	if err != nil {
		return err
	}
	if c.stored.marks != 0 {
		l.blocks.Free(c.stored.marks)
	}
	c.stored.marks, c.stored.dead, c.stored.deadChanged = id, nil, false
	c.marksChanged.Store(false)
	return nil
}

func (l *Log) readMarks(c *chunk) ([]uint32, error) {
	marks := make([]uint32, c.rows)
	if bits := (coldMarks{dead: c.stored.dead}); bits.dead != nil || c.stored.marks == 0 {
		for at := 0; at < c.rows && bits.dead != nil; at++ {
			if bits.isDead(uint16(at)) {
				marks[at] = deadMark
			}
		}
		return marks, nil
	}
	block, err := l.blocks.Read(c.stored.marks)
	if err != nil {
		return nil, err
	}
	runs := wire.NewReader(block)
	for rest := marks; runs.More(); {
		rotated, length := uint32(runs.Uint()), runs.Uint()
		if rotated != 0 {
			for at := range rest[:length] {
				rest[at] = rotated>>1 | rotated<<31
			}
		}
		rest = rest[length:]
	}
	return marks, runs.Err()
}

// free deletes a chunk's blocks.
func (l *Log) free(c *chunk) {
	if c.stored.body != 0 {
		l.blocks.Free(c.stored.body)
	}
	if c.stored.marks != 0 {
		l.blocks.Free(c.stored.marks)
	}
}

func (l *Log) freeAll() {
	for c := range l.each {
		l.free(c)
	}
}

// save writes what has changed since the last checkpoint, and returns the list of chunks: for each,
// as uvarints, its summary and then its blocks.
func (l *Log) save() ([]byte, error) {
	var list []byte
	for c := range l.each {
		if c.entries != nil {
			// A log that has spilled has no memory to keep chunks that expire or spill while they are written.
			if c.stored.rows != c.rows && !l.Spilled() {
				l.storeBodyLater(c)
			}
			if err := l.store(c, l.blocks.Write); err != nil {
				return nil, err
			}
		} else if err := l.storeDeadBits(c); err != nil {
			return nil, err
		}
		for _, n := range [...]uint64{
			uint64(c.rows), uint64(c.live), uint64(c.bytes), uint64(c.earliest), uint64(c.latest - c.earliest),
			c.stored.body, c.stored.marks,
		} {
			list = wire.AppendInt(list, n)
		}
	}
	return list, nil
}

// restore opens the chunks that save listed. It loads only the newest, as many as will stay hot.
func (l *Log) restore(list []byte) error {
	in := wire.NewReader(list)
	for in.More() {
		c := &chunk{summary: summary{rows: int(in.Int()), live: int(in.Int()), bytes: int(in.Int())}}
		c.earliest = in.Int()
		c.latest, c.nextDue = c.earliest+in.Int(), c.earliest
		c.stored = stored{rows: c.rows, body: in.Uint(), marks: in.Uint()}
		l.cold = append(l.cold, c)
		l.compacted += c.rows
	}
	if err := in.Err(); err != nil {
		return fmt.Errorf("reading the list of a join's rows: %w", err)
	}
	var hot []*chunk
	for room := l.blocks.Memory().Allowance() / 2; len(l.cold) > 0 && len(hot) < maxChunks/2; {
		c := l.cold[len(l.cold)-1]
		room -= l.options.hotBytes(c.rows, c.bytes)
		if room < 0 {
			break
		}
		if err := l.load(c); err != nil {
			return err
		}
		hot, l.cold = append(hot, c), l.cold[:len(l.cold)-1]
	}
	slices.Reverse(hot)
	l.reindex(hot)
	return l.EndRound(math.MinInt64)
}

// hotBytes returns about how much memory rows take once indexed, given the size of their records.
func (o Options) hotBytes(rows, bytes int) int64 {
	indexes := 1 + o.MoreKeys
	if o.IndexRecords {
		indexes++
	}
	indexed := indexes * (8 + 3*lineBytes/(2*maxLoad))
	return int64(chunkOverhead + bytes + rows*(o.rowOverhead()+indexed))
}

// load reads the whole of a cold chunk into it.
func (l *Log) load(c *chunk) error {
	marks, err := l.readMarks(c)
	if err != nil {
		return err
	}
	whole, err := l.copyRows(c, allRows(c), marks)
	if err != nil {
		return err
	}
	c.entries, c.data, c.hashes = whole.entries, whole.data, whole.hashes
	c.expiries, c.olderTwins, c.more = whole.expiries, whole.olderTwins, whole.more
	return nil
}
