package csv

import (
	"bytes"
	"fmt"
	"sync"

	"github.com/streamsql/streamsql/connector/format"
)

// layout is how the records of one file are laid out.
type layout struct {
	dialect
	rowRules
	notation format.Notation
	// fractionsHavePoints reads 1.234 as a fraction in a file that has shown no decimal mark.
	fractionsHavePoints bool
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
	// recovers makes a misplaced quote cost one line; see scanRecord.
	recovers bool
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

// split finds every record: many bytes at a time if they are all ordinary, else one by one.
func (g *grid) split() {
	at := bytes.LastIndexByte(g.data, g.newline) + 1
	if g.escape != none && bytes.IndexByte(g.data, g.escape) >= 0 || !g.splitOrdinary(g.data[:at]) {
		at, g.ends = 0, g.ends[:0]
	}
	for at < len(g.data) {
		at = g.splitOne(at, len(g.data))
	}
}

// splitOrdinary splits lines if each is one record of the right width.
func (g *grid) splitOrdinary(lines []byte) (ordinary bool) {
	g.ends, ordinary = g.appendMarks(g.ends, lines)
	ends, spans, start := g.ends, g.block.Spans, 0
	ordinary = ordinary && len(ends) == g.width*bytes.Count(lines, []byte{g.newline})
	for last := g.width - 1; ordinary && last < len(ends); last += g.width {
		newline := int(ends[last])
		end := withoutReturns(lines, start, newline)
		first := lines[start]
		suspect := first <= ' ' || first == '#' || first == g.delimiter || end-start == len(g.header)
		ordinary = lines[newline] == g.newline && (!suspect || !g.isOmitted(lines[start:end]))
		ends[last], spans = int32(end), append(spans, format.Span{Start: int32(start), End: int32(newline + 1)})
		start = newline + 1
	}
	if ordinary {
		g.block.Spans = spans
	}
	return ordinary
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
		g.block.Notice = "rows with no values were skipped; to read them as NULLs, set '" +
			g.notation.Prefix + "skip-empty-rows' = 'false'"
	}
	return g.skipEmpty
}

// splitOne splits the record at data[start:limit] and returns where the next one starts.
func (g *grid) splitOne(start, limit int) int {
	first := len(g.ends)
	ends, r := g.scanRecord(g.data[:limit], start, g.ends, true)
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
	case r.unclosed:
		return fmt.Sprintf("a quote is opened and never closed; "+
			"if quotes are ordinary text here, set '%sdisable-quote-character' = 'true'", prefix)
	case r.strayText:
		return fmt.Sprintf("text follows a closing quote; a quote inside quotes must be doubled, "+
			"or set '%sescape-character' or '%[1]sdisable-quote-character'", prefix)
	case n < g.width && !g.padShort:
		return fmt.Sprintf("the row has %d of the %d fields expected, split at %q; "+
			"to read the missing ones as NULL, set '%sfail-on-missing-columns' = 'false'",
			n, g.width, g.delimiter, prefix)
	case n > g.width && !g.cutLong && !g.areEmpty(g.data[ends[g.width-1]:ends[n-1]]):
		return fmt.Sprintf("the row has %d fields, not %d; quote values that hold %q, "+
			"or drop the extra fields with '%signore-trailing-unmappable' = 'true'", n, g.width, g.delimiter, prefix)
	default:
		return ""
	}
}

// areEmpty reports whether a run of fields holds nothing but delimiters and spaces.
func (d *dialect) areEmpty(fields []byte) bool {
	return len(bytes.Trim(fields, " \t"+string(rune(d.delimiter)))) == 0
}
