package rowlog

import "math/bits"

// index maps each hash to the newest row that has it. It is a set of open-addressed tables, one
// for each key bucket, so that growing never needs room for a second copy of the whole.
//
// Nothing is ever removed from it. A slot whose row has left memory is skipped by its reader, and
// left behind when its table is next rebuilt.
type index struct {
	buckets []bucket
	slots   int
}

type bucket struct {
	slots []slot
	used  int
}

// slot is empty when its hash is NoKey.
type slot struct {
	hash   Hash
	newest Ref
}

const (
	minSlots  = 4
	slotBytes = 8
)

func newIndex(buckets int) index {
	x := index{buckets: make([]bucket, buckets), slots: buckets * minSlots}
	slots := make([]slot, x.slots)
	for i := range x.buckets {
		x.buckets[i].slots = slots[i*minSlots:][:minSlots]
	}
	return x
}

// home returns a hash's bucket and the first slot to try. Both rise with the hash, so a rebuild
// reads and writes in order.
func (x *index) home(hash Hash) (*bucket, int) {
	number, rest := bits.Mul32(uint32(hash), uint32(len(x.buckets)))
	b := &x.buckets[number]
	return b, int(uint64(rest) * uint64(len(b.slots)) >> 32)
}

// find returns the slot that has a hash, or else the empty one where it belongs.
func (x *index) find(hash Hash) (*bucket, *slot) {
	b, at := x.home(hash)
	for {
		if s := &b.slots[at]; s.hash == hash || s.hash == NoKey {
			return b, s
		}
		if at++; at == len(b.slots) {
			at = 0
		}
	}
}

// exchange makes ref the newest row with a hash, and returns the one that was. Rows below oldest
// have left memory.
func (x *index) exchange(hash Hash, ref, oldest Ref) Ref {
	b, s := x.find(hash)
	older := s.newest
	s.newest = ref
	if s.hash == NoKey {
		s.hash = hash
		if b.used++; 3*b.used > 2*len(b.slots) {
			x.rebuild(b, oldest)
		}
	}
	return older
}

// rebuild leaves a bucket a third full.
func (x *index) rebuild(b *bucket, oldest Ref) {
	old, kept := b.slots, 0
	for _, s := range old {
		old[kept] = s
		if s.newest >= oldest {
			kept++
		}
	}
	*b = bucket{slots: make([]slot, max(3*kept, minSlots)), used: kept}
	x.slots += len(b.slots) - len(old)
	for _, s := range old[:kept] {
		_, free := x.find(s.hash)
		*free = s
	}
}

// shrink rebuilds every bucket.
func (x *index) shrink(oldest Ref) {
	for i := range x.buckets {
		x.rebuild(&x.buckets[i], oldest)
	}
}
