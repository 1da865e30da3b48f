package rowlog

import "slices"

// coldMarks are the marks of a cold chunk.
//
// Retractions touch a few rows in each of many chunks, round after round. So while no row of a chunk counts a
// partner, its marks are kept in memory as one bit a row, and are written only at a checkpoint.
type coldMarks struct {
	// dead has a bit for each row. It is nil if no row is dead, or if all is set.
	dead []uint64
	// all is nil unless some row counts a partner.
	all []uint32
}

func (m coldMarks) isDead(at uint16) bool {
	if m.all != nil {
		return m.all[at]&deadMark != 0
	}
	return m.dead != nil && m.dead[at/64]&(1<<(at%64)) != 0
}

func newDeadBits(c *chunk) []uint64 { return make([]uint64, (c.rows+63)/64) }

func countsPartners(mark uint32) bool { return mark != 0 && mark&deadMark == 0 }

// marksOf returns the marks of a cold chunk. It changes nothing, so several goroutines may call it.
func (l *Log) marksOf(c *chunk) (coldMarks, error) {
	if c.stored.dead != nil || c.stored.marks == 0 {
		return coldMarks{dead: c.stored.dead}, nil
	}
	all, err := l.readMarks(c)
	return coldMarks{all: all}, err
}

// keepAsBits keeps a cold chunk's marks in memory, and reports whether it could.
func keepAsBits(c *chunk, marks []uint32) bool {
	if slices.ContainsFunc(marks, countsPartners) {
		return false
	}
	c.stored.dead, c.stored.deadChanged = newDeadBits(c), true
	for at, mark := range marks {
		c.stored.dead[at/64] |= uint64(mark/deadMark) << (at % 64)
	}
	return true
}

// writeBackBits is writeBack for marks that stay bits. It reports whether they do.
func writeBackBits(e *chunk) bool {
	origin := &e.origin.stored
	if origin.dead == nil && origin.marks != 0 {
		return false
	}
	if slices.ContainsFunc(e.entries, func(row entry) bool { return countsPartners(row.mark) }) {
		return false
	}
	if origin.dead == nil {
		origin.dead = newDeadBits(e.origin)
	}
	for i, at := range e.originRows {
		origin.dead[at/64] |= uint64(e.entries[i].mark/deadMark) << (at % 64)
	}
	origin.deadChanged = true
	return true
}

// storeDeadBits writes the marks of a cold chunk if they have changed in memory.
func (l *Log) storeDeadBits(c *chunk) error {
	if !c.stored.deadChanged {
		return nil
	}
	marks, err := l.readMarks(c)
	if err != nil {
		return err
	}
	dead := c.stored.dead
	err = l.storeMarks(c, marks, l.blocks.Write)
	c.stored.dead = dead
	return err
}

// coldBytes returns the memory that the cold chunks take.
func (l *Log) coldBytes() (bytes int64) {
	for _, c := range l.cold {
		bytes += chunkOverhead + 8*int64(len(c.stored.dead))
	}
	return bytes
}
