package reorder

import "math/bits"

// maxRelations is how many relations one graph can hold.
const maxRelations = 256

// set is a set of relations, by their places in a graph.
type set [maxRelations / 64]uint64

func only(relation int) (s set) {
	s[relation/64] = 1 << (relation % 64)
	return s
}

// span returns the relations from first up to, but not including, end.
func span(first, end int) (s set) {
	for relation := first; relation < end; relation++ {
		s = s.with(only(relation))
	}
	return s
}

func (s set) with(other set) set {
	return set{s[0] | other[0], s[1] | other[1], s[2] | other[2], s[3] | other[3]}
}

func (s set) within(other set) bool { return s.with(other) == other }

func (s set) has(relation int) bool { return s[relation/64]>>(relation%64)&1 != 0 }

func (s set) size() int {
	return bits.OnesCount64(s[0]) + bits.OnesCount64(s[1]) + bits.OnesCount64(s[2]) + bits.OnesCount64(s[3])
}

func (s set) common(other set) set {
	return set{s[0] & other[0], s[1] & other[1], s[2] & other[2], s[3] & other[3]}
}

func (s set) meets(other set) bool { return s.common(other) != set{} }

// each visits the relations in ascending order.
func (s set) each(yield func(relation int) bool) {
	for i, word := range s {
		for ; word != 0; word &= word - 1 {
			if !yield(64*i + bits.TrailingZeros64(word)) {
				return
			}
		}
	}
}

// first returns the lowest relation, or maxRelations if there is none.
func (s set) first() int {
	for relation := range s.each {
		return relation
	}
	return maxRelations
}
