// Package keyset holds the values of a join's build key in a few bits each, so that a scan can leave out the
// rows that will find no partner, and so that close integers can be looked up without hashing.
package keyset

import (
	"math"
	"math/bits"
	"slices"

	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

const (
	// A bitmap may have so many bits for each value, or smallBitmap bits in all, which stay in a core's cache.
	bitsPerValue = 128
	smallBitmap  = 1 << 23
	// A Bloom filter has at least bloomBits for each value, which lets about one stranger in a hundred pass. For
	// more than mostHashed values, asking it would miss the cache as often as the join does.
	bloomBits  = 16
	mostHashed = 1 << 21
)

// Set is immutable. If its values are integers that lie close enough, it has a bit for each number from the
// least to the greatest, and is exact. Otherwise it is a Bloom filter, and may seem to have a value that it lacks.
type Set struct {
	words []uint64
	exact bool
	// least and greatest are those of integers.
	least, greatest int64
	// before has the number of bits that are set before each word of an exact set.
	before []int32
}

// Exact returns the exact set of a column's values other than NULL, or nil if that would take too many bytes.
func Exact(values *vector.Vector, mostBytes int64) *Set {
	if values.Storage != types.StoreInt {
		return nil
	}
	s := bounded(values)
	if s.least > s.greatest {
		s.least, s.greatest = 0, 0
	}
	span := uint64(s.greatest - s.least)
	if span > max(bitsPerValue*uint64(len(values.Ints)), smallBitmap) || int64(span/4) > mostBytes {
		return nil
	}
	// The bit after the greatest is clear, and stands for every number outside the range.
	s.exact, s.words = true, make([]uint64, (span+1)/64+1)
	for row, value := range values.Ints {
		if bit := uint64(value - s.least); !values.IsNull(row) {
			s.words[bit/64] |= 1 << (bit % 64)
		}
	}
	s.before = make([]int32, len(s.words)+1)
	for i, word := range s.words {
		s.before[i+1] = s.before[i] + int32(bits.OnesCount64(word))
	}
	return s
}

// New returns a set of a column's values other than NULL, exact if it can be, or nil if there are too many.
func New(values *vector.Vector, mostBytes int64) *Set {
	if s := Exact(values, mostBytes); s != nil {
		return s
	}
	words := 1 << bits.Len(uint(values.Len()*bloomBits/64))
	if values.Len() > mostHashed || int64(8*words) > mostBytes {
		return nil
	}
	s := bounded(values)
	s.words = make([]uint64, words)
	for _, hash := range vector.Hash(nil, []*vector.Vector{values}, values.Len()) {
		s.words[hash&uint64(words-1)] |= pattern(hash)
	}
	return s
}

func bounded(values *vector.Vector) *Set {
	least, greatest := int64(math.MaxInt64), int64(math.MinInt64)
	for row, value := range values.Ints {
		if !values.IsNull(row) {
			least, greatest = min(least, value), max(greatest, value)
		}
	}
	return &Set{least: least, greatest: greatest}
}

// pattern returns the bits that a value sets in its word of a Bloom filter.
func pattern(hash uint64) uint64 {
	return 1<<(hash>>58) | 1<<(hash>>52%64) | 1<<(hash>>46%64) | 1<<(hash>>40%64)
}

// IfExact returns the set if it is exact, or else nil.
func (s *Set) IfExact() *Set {
	if !s.exact {
		return nil
	}
	return s
}

// Size returns the bytes that the set takes.
func (s *Set) Size() int64 { return int64(8*len(s.words) + 4*len(s.before)) }

// Select returns the rows whose value may be in the set. Its loops do not branch on the values.
func (s *Set) Select(values *vector.Vector) []int32 {
	rows, count, words := make([]int32, values.Len()), 0, s.words
	if s.exact {
		least, outside := s.least, uint64(s.greatest-s.least)+1
		for row, value := range values.Ints {
			bit := min(uint64(value-least), outside)
			rows[count] = int32(row)
			count += int(words[bit/64] >> (bit % 64) & 1)
		}
	} else {
		for row, hash := range vector.Hash(nil, []*vector.Vector{values}, len(rows)) {
			rows[count] = int32(row)
			count += 1 - int(min(pattern(hash)&^words[hash&uint64(len(words)-1)], 1))
		}
	}
	// What Admits rules out is ruled out here too, so that a value is left out everywhere or nowhere.
	ranged := !s.exact && values.Storage == types.StoreInt
	if values.Nulls == nil && !ranged {
		return rows[:count]
	}
	return slices.DeleteFunc(rows[:count], func(row int32) bool {
		return values.IsNull(int(row)) || ranged && (values.Ints[row] < s.least || values.Ints[row] > s.greatest)
	})
}

// Admits reports whether the set may have a value from the first of two to the second.
func (s *Set) Admits(bounds *vector.Vector) bool {
	if bounds.Storage != types.StoreInt {
		return true
	}
	low, high := max(bounds.Ints[0], s.least), min(bounds.Ints[1], s.greatest)
	if low > high || !s.exact {
		return low <= high
	}
	first, _ := s.Ranks(low)
	_, end := s.Ranks(high)
	return first < end
}

// Len returns how many values an exact set has.
func (s *Set) Len() int { return int(s.before[len(s.words)]) }

// Ranks numbers the values of an exact set from 0, in their order. A member's number is from, and to is one
// more. For any other value they are equal.
func (s *Set) Ranks(value int64) (from, to int32) {
	bit := min(uint64(value-s.least), uint64(s.greatest-s.least)+1)
	upTo := s.words[bit/64] << (63 - bit%64)
	to = s.before[bit/64] + int32(bits.OnesCount64(upTo))
	return to - int32(upTo>>63), to
}

// Slot passes a set from a join to the scans below its probe side. The join fills it before it runs those, or
// leaves it empty.
type Slot struct{ Set *Set }
