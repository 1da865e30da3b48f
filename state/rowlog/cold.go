package rowlog

import (
	"slices"

	"github.com/streamsql/streamsql/state"
)

// body reads the body of a cold chunk. After an error it gives zeros, so a caller looks once,
// at the end. What it gives is valid only while the block is in view.
type body struct {
	view *state.BlockView
	rows int
	size int
	// The columns. keys is followed by the record hashes, if there are any.
	keys, expiries, ends, records column
	err                           error
}

// column is a part of a body, and the pages of the body that were last read for it. Reading a page
// verifies it, and rows are read in order, so this verifies each once.
type column struct {
	start int
	at    int
	pages []byte
}

const pageBytes = 1 << 10

func (l *Log) readBody(c *chunk, read func(*body)) error {
	return l.blocks.View(c.stored.body, func(view *state.BlockView) error {
		b := &body{view: view, rows: c.rows}
		b.expiries.start, b.ends.start, b.records.start = l.options.columns(c.rows)
		b.size = b.records.start + c.bytes
		read(b)
		return b.err
	})
}

func (b *body) slice(c *column, from, length int) []byte {
	from += c.start
	if from < c.at || from+length > c.at+len(c.pages) {
		if b.err == nil {
			c.at = from &^ (pageBytes - 1)
			c.pages, b.err = b.view.Slice(c.at, min((from+length+pageBytes-1)&^(pageBytes-1), b.size))
		}
		if b.err != nil {
			return make([]byte, max(length, 0))
		}
	}
	return c.pages[from-c.at:][:length]
}

// hashes returns a whole column of hashes.
func (b *body) hashes(by chain) []byte { return b.slice(&b.keys, 4*b.rows*int(by), 4*b.rows) }

func (b *body) key(at uint16) Hash { return Hash(le.Uint32(b.slice(&b.keys, 4*int(at), 4))) }

func (b *body) expiry(at uint16) int64 {
	if b.expiries.start == b.ends.start {
		return never
	}
	return int64(le.Uint64(b.slice(&b.expiries, 8*int(at), 8)))
}

func (b *body) record(at uint16) []byte {
	if at == 0 {
		return b.slice(&b.records, 0, int(le.Uint32(b.slice(&b.ends, 0, 4))))
	}
	bounds := b.slice(&b.ends, 4*int(at-1), 8)
	start, end := int(le.Uint32(bounds)), int(le.Uint32(bounds[4:]))
	return b.slice(&b.records, start, end-start)
}

func allRows(c *chunk) []uint16 {
	rows := make([]uint16, c.rows)
	for at := range rows {
		rows[at] = uint16(at)
	}
	return rows
}

// excerpt copies to memory those of the given rows of a cold chunk that are not gone. It takes
// over the list, which ascends.
func (l *Log) excerpt(c *chunk, rows []uint16, floor int64) (*chunk, error) {
	marks, err := l.marksOf(c)
	if err != nil {
		return nil, err
	}
	rows = slices.DeleteFunc(rows, marks.isDead)
	if c.earliest < floor {
		err := l.readBody(c, func(b *body) {
			rows = slices.DeleteFunc(rows, func(at uint16) bool { return b.expiry(at) < floor })
		})
		if err != nil {
			return nil, err
		}
	}
	return l.copyRows(c, rows, marks.all)
}

// copyRows makes an excerpt of the given rows. marks has those of all the chunk's rows, or is nil if none is set.
func (l *Log) copyRows(c *chunk, rows []uint16, marks []uint32) (*chunk, error) {
	e := newChunk()
	e.origin, e.originRows = c, rows
	if len(rows) == 0 {
		return e, nil
	}
	err := l.readBody(c, func(b *body) {
		records, bytes := make([][]byte, len(rows)), 0
		for i, at := range rows {
			records[i] = b.record(at)
			bytes += len(records[i])
		}
		e.reserve(l.options, len(rows), bytes)
		for i, at := range rows {
			var mark uint32
			if marks != nil {
				mark = marks[at]
			}
			e.addCopy(l.options, records[i], b.key(at), b.expiry(at), mark)
		}
		b.copyMoreKeys(l.options, e)
	})
	e.marksChanged.Store(false)
	return e, err
}

// writeBack puts the marks that have changed in an excerpt into the chunk that it came from.
func (l *Log) writeBack(e *chunk) error {
	if !e.marksChanged.Load() {
		return nil
	}
	e.origin.live -= e.rows - e.live
	if writeBackBits(e) {
		return nil
	}
	marks, err := l.readMarks(e.origin)
	if err != nil {
		return err
	}
	for i, at := range e.originRows {
		marks[at] = e.entries[i].mark
	}
	if keepAsBits(e.origin, marks) {
		return nil
	}
	return l.storeMarks(e.origin, marks, l.blocks.Spill)
}
