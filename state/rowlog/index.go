package rowlog

import "math/bits"

// index maps each hash to the newest row that has it. It is a set of open-addressed tables, one
// for each key bucket, so that growing never needs room for a second copy of the whole.
//
// Nothing is ever removed from it. A slot whose row has left memory is skipped by its reader, and
// left behind when its table is next rebuilt.
type index struct{ buckets []bucket }

type bucket struct {
	lines []line
	used  int
}

// line fills one cache line. Its slots are searched all at once, by a byte of each one's hash,
// because a loop over them would end at a branch that cannot be predicted. They fill in order, and
// a full line overflows into the next.
type line struct {
	// tags has a byte for each slot, which is 0 only if that is empty, and then the count of slots in use.
	tags  uint64
	slots [lineSlots]slot
}

type slot struct {
	hash   Hash
	newest Ref
}

const (
	lineSlots = 7
	lineBytes = 64
	// A bucket is rebuilt when its lines average maxLoad slots in use, to half of that.
	maxLoad = 5
	// lowBits has the lowest bit of each tag.
	lowBits = 1 << (8 * lineSlots) / 0xff
)

func (l *line) used() int { return int(l.tags >> (8 * lineSlots)) }

func tagOf(hash Hash) uint64 { return uint64(hash&0x7f | 0x80) }

func newIndex(buckets, linesEach int) index {
	x := index{buckets: make([]bucket, buckets)}
	lines := make([]line, buckets*linesEach)
	for i := range x.buckets {
		x.buckets[i].lines = lines[i*linesEach:][:linesEach]
	}
	return x
}

func (x *index) lines() (n int) {
	for _, b := range x.buckets {
		n += len(b.lines)
	}
	return n
}

// home returns a hash's bucket and the first line to try. Both rise with the hash, so a rebuild
// reads and writes in order.
func (x *index) home(hash Hash) (*bucket, int) {
	number, rest := bits.Mul32(uint32(hash), uint32(len(x.buckets)))
	b := &x.buckets[number]
	return b, int(uint64(rest) * uint64(len(b.lines)) >> 32)
}

// find returns the slot that has a hash, or else nil and the line that has room for it.
func (b *bucket) find(at int, hash Hash) (*slot, *line) {
	for {
		l := &b.lines[at]
		differences := l.tags ^ tagOf(hash)*lowBits
		for alike := (differences - lowBits) &^ differences & (lowBits << 7); alike != 0; alike &= alike - 1 {
			if s := &l.slots[bits.TrailingZeros64(alike)/8]; s.hash == hash {
				return s, l
			}
		}
		if l.used() < lineSlots {
			return nil, l
		}
		at++
		if at == len(b.lines) {
			at = 0
		}
	}
}

func (l *line) add(s slot) {
	used := l.used()
	l.slots[used] = s
	l.tags += tagOf(s.hash)<<(8*used&63) | 1<<(8*lineSlots)
}

// newest returns the newest row with a hash, or 0.
func (x *index) newest(hash Hash) Ref {
	b, at := x.home(hash)
	if s, _ := b.find(at, hash); s != nil {
		return s.newest
	}
	return 0
}

// exchange makes ref the newest row with a hash, and returns the one that was. Rows below oldest
// have left memory.
func (x *index) exchange(hash Hash, ref, oldest Ref) (older Ref) {
	b, at := x.home(hash)
	s, l := b.find(at, hash)
	if s != nil {
		older, s.newest = s.newest, ref
		return older
	}
	l.add(slot{hash, ref})
	b.used++
	if b.used > maxLoad*len(b.lines) {
		x.rebuild(b, oldest)
	}
	return 0
}

func (x *index) rebuild(b *bucket, oldest Ref) {
	old, kept := b.lines, 0
	for i := range old {
		for _, s := range &old[i].slots {
			if s.newest >= oldest {
				kept++
			}
		}
	}
	*b = bucket{lines: make([]line, 1+2*kept/maxLoad), used: kept}
	for i := range old {
		for _, s := range &old[i].slots {
			if s.newest >= oldest {
				_, at := x.home(s.hash)
				for b.lines[at].used() == lineSlots {
					at = (at + 1) % len(b.lines)
				}
				b.lines[at].add(s)
			}
		}
	}
}

// shrink rebuilds every bucket.
func (x *index) shrink(oldest Ref) {
	for i := range x.buckets {
		x.rebuild(&x.buckets[i], oldest)
	}
}

// warm brings the lines of hashes into the processor's cache. Its loads do not depend on each other,
// so their misses overlap, where those of lookups would come one after another. It returns a sum of
// what it read, without which the compiler would leave the loads out.
func (x *index) warm(hashes []Hash) (sum uint32) {
	var lines, following [GroupRows]*line
	for i, hash := range hashes {
		b, at := x.home(hash)
		lines[i], following[i] = &b.lines[at], &b.lines[min(at+1, len(b.lines)-1)]
	}
	for _, l := range lines[:len(hashes)] {
		sum += uint32(l.tags)
	}
	// A search goes on past a full line. That is rare, but one miss by itself costs as much as ten that overlap.
	full := 0
	for i, l := range lines[:len(hashes)] {
		following[full] = following[i]
		full += (l.used() + 1) / (lineSlots + 1)
	}
	for _, l := range following[:full] {
		sum += uint32(l.tags)
	}
	return sum
}
