package csv

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
)

// runBytes are examined at once, as the bits of a word.
const runBytes = 64

// appendMarks appends the places of the delimiters and line ends that are outside quotes. It takes
// data that ends with a line end, and gives up unless every quote starts a field, ends one or is doubled.
func (d *dialect) appendMarks(places []int32, data []byte) (_ []int32, regular bool) {
	hasQuotes := d.quote != none && bytes.IndexByte(data, d.quote) >= 0
	quotes := quoteState{mayOpen: 1}
	for at := 0; at < len(data); at += runBytes {
		var run *[runBytes]byte
		if at+runBytes <= len(data) {
			run = (*[runBytes]byte)(data[at:])
		} else {
			run = (*[runBytes]byte)(bytes.Repeat([]byte{none}, runBytes))
			copy(run[:], data[at:])
		}
		marks := find(run, d.delimiter, d.newline)
		if hasQuotes {
			outside, afterClosing, opensWell := quotes.next(marks, find(run, d.quote, d.quote))
			if !opensWell {
				return places, false
			}
			marks = outside
			for ; afterClosing != 0; afterClosing &= afterClosing - 1 {
				if !bytes.HasPrefix(data[at+bits.TrailingZeros64(afterClosing):], []byte("\r\n")) {
					return places, false
				}
			}
		}
		places = appendBits(places, at, marks)
	}
	return places, quotes.inside == 0
}

// quoteState is what one run's last byte means for the next run.
type quoteState struct {
	// inside is all ones within quotes. The others are 1 after a byte that may come before an
	// opening quote, and after a closing quote.
	inside, mayOpen, closed uint64
}

// next returns a run's marks that are outside quotes, and the bytes other than marks and quotes
// that follow a closing quote. A doubled quote closes and opens again.
func (s *quoteState) next(marks, quotes uint64) (outside, afterClosing uint64, opensWell bool) {
	// A byte is inside if an odd number of quotes come before it, itself included.
	inside := quotes
	for shift := 1; shift < runBytes; shift *= 2 {
		inside ^= inside << shift
	}
	inside ^= s.inside
	outside, closing := marks&^inside, quotes&^inside
	opensWell = quotes&inside&^((outside|closing)<<1|s.mayOpen) == 0
	afterClosing = (closing<<1 | s.closed) &^ (marks | quotes)
	*s = quoteState{inside: -(inside >> 63), mayOpen: (outside | closing) >> 63, closed: closing >> 63}
	return outside, afterClosing, opensWell
}

// appendBits appends base plus the number of each bit that is set. It writes four at a time, needed
// or not, which keeps the loop's length predictable.
func appendBits(places []int32, base int, mask uint64) []int32 {
	n, count := len(places), bits.OnesCount64(mask)
	places = slices.Grow(places, runBytes)
	for i := n; i < n+count; i += 4 {
		out := (*[4]int32)(places[i : i+4])
		out[0], mask = int32(base+bits.TrailingZeros64(mask)), mask&(mask-1)
		out[1], mask = int32(base+bits.TrailingZeros64(mask)), mask&(mask-1)
		out[2], mask = int32(base+bits.TrailingZeros64(mask)), mask&(mask-1)
		out[3], mask = int32(base+bits.TrailingZeros64(mask)), mask&(mask-1)
	}
	return places[:n+count]
}

// find returns a bit for each byte of a run, set if it is either of two ASCII bytes.
func find(run *[runBytes]byte, a, b byte) uint64 {
	const eachByte = 0x0101010101010101
	as, bs := uint64(a)*eachByte, uint64(b)*eachByte
	return matches(run[0:], as, bs) | matches(run[8:], as, bs)<<8 |
		matches(run[16:], as, bs)<<16 | matches(run[24:], as, bs)<<24 |
		matches(run[32:], as, bs)<<32 | matches(run[40:], as, bs)<<40 |
		matches(run[48:], as, bs)<<48 | matches(run[56:], as, bs)<<56
}

// matches is find for eight bytes, with a and b repeated to fill a word.
func matches(eight []byte, as, bs uint64) uint64 {
	const low = 0x7f7f7f7f7f7f7f7f
	word := binary.LittleEndian.Uint64(eight)
	differs := ((word&low^as)+low)&((word&low^bs)+low) | word
	// The product gathers each byte's top bit into the top byte.
	return (^differs &^ low) * 0x0002040810204081 >> 56
}
