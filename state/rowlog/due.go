package rowlog

import (
	"cmp"
	"math"
	"math/bits"
	"runtime"
	"slices"
)

// Due gives the live rows without partners whose expiry is in a range, by expiry and then arrival.
//
// It keeps no queue between rounds. It selects the earliest rows that fit in its memory from the
// chunks that may have some, and selects again when those have been taken. Chunks of rows that
// came roughly in order of time are read about once.
//
// A row may gain a partner after it was selected, so look at its Matches when its time comes. None
// may lose its last partner. A Due is valid until the log's next Append, Recall or Release.
type Due struct {
	log *Log
	// Rows after taken and below end are yet to be selected.
	taken    turn
	end      int64
	limit    int
	selected []dueRow
	more     bool
}

// turn is a row's place in the order of a Due.
type turn struct {
	expiry int64
	// arrival is the chunk's place in the log, then the row's in the chunk.
	arrival int64
}

func (t turn) compare(other turn) int {
	if t.expiry != other.expiry {
		return cmp.Compare(t.expiry, other.expiry)
	}
	return cmp.Compare(t.arrival, other.arrival)
}

type dueRow struct {
	turn
	row Row
	// key and size, that of the record if it is a copy, are read while the row is at hand.
	key  Hash
	size uint32
}

func newDueRow(t turn, row Row) dueRow {
	const copying = 32
	due := dueRow{turn: t, row: row, key: row.Key()}
	if row.chunk.origin != nil {
		due.size = uint32(copying + len(row.Record()))
	}
	return due
}

// bytes returns the memory that selecting the row takes.
func (d dueRow) bytes() int {
	const selecting = 40
	return selecting + int(d.size)
}

// Due selects from the rows with from <= expiry < to, about limit bytes at a time.
func (l *Log) Due(from, to int64, limit int) *Due {
	return &Due{log: l, taken: turn{from, -1}, end: to, limit: limit, more: from < to}
}

// Peek returns the next row and its expiry. If there is none, the expiry is the greatest time.
func (d *Due) Peek() (row Row, expiry int64, err error) {
	if len(d.selected) == 0 && d.more {
		err = d.selectEarliest()
	}
	if len(d.selected) == 0 {
		return Row{}, never, err
	}
	return d.selected[0].row, d.selected[0].expiry, err
}

// Take moves past the row that Peek returned. It returns the row's key, and the memory that holding it takes.
func (d *Due) Take() (key Hash, bytes int) {
	first := &d.selected[0]
	d.taken, d.selected = first.turn, d.selected[1:]
	return first.key, first.bytes()
}

// Warm brings the marks of rows into the processor's cache.
func Warm(rows []Row) {
	var sum uint32
	for _, row := range rows {
		sum += row.chunk.entries[max(row.at, 1)-1].end + row.chunk.entries[row.at].end
	}
	runtime.KeepAlive(sum)
}

// dueChunk is a chunk, and a turn that is at or before all of its rows'.
type dueChunk struct {
	turn
	chunk *chunk
}

func (d *Due) selectEarliest() error {
	var chunks []dueChunk
	var place int64
	for c := range d.log.each {
		if c.nextDue < d.end && !c.spent(d.taken.expiry) {
			chunks = append(chunks, dueChunk{turn{c.nextDue, place << rowBits}, c})
		}
		place++
	}
	slices.SortFunc(chunks, func(a, b dueChunk) int { return a.compare(b.turn) })
	d.selected, d.more = nil, false
	last, bytes := turn{d.end - 1, math.MaxInt64}, 0
	for _, c := range chunks {
		if c.compare(last) > 0 {
			break
		}
		before := len(d.selected)
		if err := d.selectFrom(c, last); err != nil {
			return err
		}
		for _, due := range d.selected[before:] {
			bytes += due.bytes()
		}
		if bytes > d.limit {
			bytes = d.keepEarliest(d.limit / 2)
			last, d.more = d.selected[len(d.selected)-1].turn, true
		}
	}
	d.keepEarliest(math.MaxInt)
	return nil
}

// keepEarliest sorts the selected rows and keeps at least one, and as many as fit. It returns their size.
func (d *Due) keepEarliest(limit int) (bytes int) {
	d.sort()
	for i, due := range d.selected {
		bytes += due.bytes()
		if bytes > limit {
			d.selected = slices.Delete(d.selected, i+1, len(d.selected))
			break
		}
	}
	return bytes
}

// sort puts the selected rows in order. Their turns are nearly always so close that each fits in one integer
// with the row's place in the list, and integers sort several times faster than by a function.
func (d *Due) sort() {
	if len(d.selected) < 2 {
		return
	}
	least, greatest := d.selected[0].turn, d.selected[0].turn
	for i := range d.selected {
		t := d.selected[i].turn
		least = turn{min(least.expiry, t.expiry), min(least.arrival, t.arrival)}
		greatest = turn{max(greatest.expiry, t.expiry), max(greatest.arrival, t.arrival)}
	}
	placeBits, arrivalBits := bits.Len(uint(len(d.selected))), bits.Len64(uint64(greatest.arrival-least.arrival))
	if bits.Len64(uint64(greatest.expiry-least.expiry))+arrivalBits+placeBits > 64 {
		slices.SortFunc(d.selected, func(a, b dueRow) int { return a.compare(b.turn) })
		return
	}
	keys := make([]uint64, len(d.selected))
	for i := range keys {
		t := d.selected[i].turn
		keys[i] = (uint64(t.expiry-least.expiry)<<arrivalBits|uint64(t.arrival-least.arrival))<<placeBits | uint64(i)
	}
	slices.Sort(keys)
	sorted := make([]dueRow, len(keys))
	for i, key := range keys {
		sorted[i] = d.selected[key&(1<<placeBits-1)]
	}
	d.selected = sorted
}

// admits reports whether a row without partners is to be selected now, and notes it if it is still to come.
func (d *Due) admits(c *chunk, row, last turn) bool {
	if row.compare(d.taken) <= 0 {
		return false
	}
	c.nextDue = min(c.nextDue, row.expiry)
	return row.compare(last) <= 0
}

func (d *Due) selectFrom(from dueChunk, last turn) error {
	c := from.chunk
	c.nextDue = never
	if c.entries == nil {
		return d.selectCold(from, last)
	}
	for at := range c.entries { // not a copy of each entry, whose link a Finder may be writing
		if c.entries[at].mark != 0 {
			continue
		}
		if t := (turn{c.expiries[at], from.arrival + int64(at)}); d.admits(c, t, last) {
			d.selected = append(d.selected, newDueRow(t, Row{c, uint32(at)}))
		}
	}
	return nil
}

// selectCold gives a row that was recalled as that copy, since there its mark is up to date.
func (d *Due) selectCold(from dueChunk, last turn) error {
	l, c := d.log, from.chunk
	marks, err := l.readMarks(c)
	if err != nil {
		return err
	}
	recalled := &chunk{}
	if i := slices.IndexFunc(l.recalled.chunks, func(e *chunk) bool { return e.origin == c }); i >= 0 {
		recalled = l.recalled.chunks[i]
	}
	var others []uint16
	err = l.readBody(c, func(b *body) {
		for at := range uint16(c.rows) {
			if marks[at] != 0 {
				continue
			}
			if t := (turn{b.expiry(at), from.arrival + int64(at)}); d.admits(c, t, last) {
				if i, found := slices.BinarySearch(recalled.originRows, at); found {
					d.selected = append(d.selected, newDueRow(t, Row{recalled, uint32(i)}))
				} else {
					others = append(others, at)
				}
			}
		}
	})
	if err != nil {
		return err
	}
	e, err := l.copyRows(c, others, nil)
	if err != nil {
		return err
	}
	for i, at := range others {
		d.selected = append(d.selected, newDueRow(turn{e.expiries[i], from.arrival + int64(at)}, Row{e, uint32(i)}))
	}
	return nil
}
