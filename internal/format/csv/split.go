package csv

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/bits"
	"slices"
	"sync"

	"github.com/streamsql/streamsql/internal/format"
)

// layout is how the records of one file are laid out.
type layout struct {
	dialect
	rowRules
	notation format.Notation
	// width is the number of fields of a record.
	width int
	// header is the header's line, without its line end, if the file has one.
	header []byte
}

// rowRules says what becomes of records that are not ordinary.
type rowRules struct {
	padShort, cutLong bool
	// skipEmpty leaves out a record whose fields are all empty, where that is not merely a blank line.
	skipEmpty bool
}

// grid has the fields of a block's records.
type grid struct {
	*layout
	data  []byte
	block *format.Block
	// ends has, for each of block.Spans, where each of its width fields ends.
	ends    []int32
	scratch []byte
}

var grids = sync.Pool{New: func() any { return new(grid) }}

func (l *layout) newGrid(data []byte, block *format.Block) *grid {
	g := grids.Get().(*grid)
	*g = grid{layout: l, data: data, block: block, ends: g.ends[:0]}
	return g
}

func (g *grid) release() {
	*g = grid{ends: g.ends}
	grids.Put(g)
}

// field returns where a field starts and ends.
func (g *grid) field(row, column int) (start, end int) {
	at := row*g.width + column
	end = int(g.ends[at])
	if column == 0 {
		return int(g.block.Spans[row].Start), end
	}
	return min(int(g.ends[at-1])+1, end), end // a field that a short record lacks is empty
}

// split finds every record. Runs of lines without quotes are split many bytes at a time.
func (g *grid) split() {
	for at := 0; at < len(g.data); {
		end := at + g.plainLines(g.data[at:])
		if end > at && g.splitPlain(at, end) {
			at = end
		}
		for at <= end && at < len(g.data) {
			at = g.splitOne(at, len(g.data))
		}
	}
}

// splitPlain splits lines that hold no quotes, if all of them are ordinary records.
func (g *grid) splitPlain(from, to int) bool {
	data, first, spans := g.data, len(g.ends), g.block.Spans
	g.ends = appendMarks(g.ends, data[:to], from, g.delimiter, g.newline)
	ends, start := g.ends[first:], from
	ordinary := len(ends) == g.width*bytes.Count(data[from:to], []byte{g.newline})
	for last := g.width - 1; ordinary && last < len(ends); last += g.width {
		newline := int(ends[last])
		end := withoutReturns(data, start, newline)
		// Only a line that starts with punctuation can be blank or a comment.
		suspect := data[start] <= '#' || data[start] == g.delimiter || end-start == len(g.header)
		ordinary = data[newline] == g.newline && !(suspect && g.isOmitted(data[start:end]))
		ends[last], spans = int32(end), append(spans, format.Span{Start: int32(start), End: int32(newline + 1)})
		start = newline + 1
	}
	if ordinary {
		g.block.Spans = spans
	} else {
		g.ends = g.ends[:first]
	}
	return ordinary
}

// appendMarks appends the places in data[from:] that hold either of two bytes.
func appendMarks(marks []int32, data []byte, from int, a, b byte) []int32 {
	const eachByte = 0x0101010101010101
	as, bs := uint64(a)*eachByte, uint64(b)*eachByte
	for ; from+64 <= len(data); from += 64 {
		run := (*[64]byte)(data[from:])
		mask := matches(run[0:], as, bs) | matches(run[8:], as, bs)<<8 |
			matches(run[16:], as, bs)<<16 | matches(run[24:], as, bs)<<24 |
			matches(run[32:], as, bs)<<32 | matches(run[40:], as, bs)<<40 |
			matches(run[48:], as, bs)<<48 | matches(run[56:], as, bs)<<56
		n, count := len(marks), bits.OnesCount64(mask)
		marks = slices.Grow(marks, 64)
		// Writing eight at a time, needed or not, keeps the loop's length predictable.
		for i := n; i < n+count; i += 8 {
			out := (*[8]int32)(marks[i : i+8])
			for j := range out {
				out[j] = int32(from + bits.TrailingZeros64(mask))
				mask &= mask - 1
			}
		}
		marks = marks[:n+count]
	}
	for ; from < len(data); from++ {
		if data[from] == a || data[from] == b {
			marks = append(marks, int32(from))
		}
	}
	return marks
}

// matches returns one bit for each of eight bytes, set if it is the ASCII byte repeated in as or in bs.
func matches(eight []byte, as, bs uint64) uint64 {
	const low = 0x7f7f7f7f7f7f7f7f
	word := binary.LittleEndian.Uint64(eight)
	differs := ((word&low^as)+low)&((word&low^bs)+low) | word
	return (^differs &^ low) * 0x0002040810204081 >> 56
}

// isOmitted reports whether a line is a comment, blank, or the header over again.
func (g *grid) isOmitted(line []byte) bool {
	if g.comments && len(line) > 0 && line[0] == '#' {
		return true
	}
	if g.width > 1 && len(line) > 0 && bytes.Equal(line, g.header) {
		g.block.Notice = "lines that repeat the header were skipped"
		return true
	}
	delimiters := 0
	for _, c := range line {
		if c == g.delimiter {
			delimiters++
		} else if !isSpace(c) {
			return false
		}
	}
	if delimiters+1 < g.width {
		return true
	}
	if g.skipEmpty {
		g.block.Notice = "rows with no values were skipped; to read them as NULLs, set '" + g.notation.Prefix + "skip-empty-rows' = 'false'"
	}
	return g.skipEmpty
}

// splitOne splits the record at data[start:limit] and returns where the next one starts.
func (g *grid) splitOne(start, limit int) int {
	first := len(g.ends)
	ends, r := g.scan(g.data[:limit], start, g.ends)
	g.ends = ends[:first]
	span := format.Span{Start: int32(start), End: int32(r.next)}
	if len(ends) == first || g.isOmitted(g.data[start:ends[len(ends)-1]]) {
		return r.next
	}
	if reason := g.fault(r, ends[first:]); reason != "" {
		g.block.Refuse(span, reason)
		return r.next
	}
	for len(ends) < first+g.width {
		ends = append(ends, ends[len(ends)-1])
	}
	g.ends, g.block.Spans = ends[:first+g.width], append(g.block.Spans, span)
	return r.next
}

// fault says what is wrong with a record's punctuation, if anything is.
func (g *grid) fault(r record, ends []int32) string {
	prefix, n := g.notation.Prefix, len(ends)
	switch {
	case r.ending == insideQuotes:
		return fmt.Sprintf("a quote is opened and never closed; if quotes are ordinary text here, set '%sdisable-quote-character' = 'true'", prefix)
	case r.strayText:
		return fmt.Sprintf("text follows a closing quote; a quote inside quotes must be doubled, or set '%sescape-character' or '%[1]sdisable-quote-character'", prefix)
	case n < g.width && !g.padShort:
		return fmt.Sprintf("the row has %d of the %d fields expected, split at %q; to read the missing ones as NULL, set '%sfail-on-missing-columns' = 'false'",
			n, g.width, g.delimiter, prefix)
	case n > g.width && !g.cutLong && len(bytes.Trim(g.data[ends[g.width-1]:ends[n-1]], " \t"+string(rune(g.delimiter)))) > 0:
		return fmt.Sprintf("the row has %d fields, not %d; quote values that hold %q, or drop the extra fields with '%signore-trailing-unmappable' = 'true'",
			n, g.width, g.delimiter, prefix)
	default:
		return ""
	}
}
