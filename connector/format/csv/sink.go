package csv

import (
	"bytes"
	"slices"

	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// A reader skips headers and the empty rows below them, and a sink's rows may look like either. The
// sink sets such rows apart with quotes that RFC 4180 does not need, so other programs read the same values:
//
//   - Of the values in a row that are also names of columns, exactly one is quoted. A header has quotes
//     around all its names, around none, or around those that hold spaces.
//   - Below a header, a row of NULLs has "" in a column that is not text.

// sinkEncoder writes the rows of a table.
type sinkEncoder struct {
	*encoder
	names *format.NameSet
	// nullRow, if set, is written in place of a line that has nothing but delimiters.
	nullRow []byte
}

func (f *csvFormat) newSinkEncoder(fields []types.Field, spelling format.Spelling) *sinkEncoder {
	e := &sinkEncoder{encoder: newEncoder(f.dialect, fields, spelling), names: format.NewNameSet(fields)}
	e.headless = f.hasHeader != yes
	if place := f.quotedNullPlace(fields); place >= 0 && !e.headless {
		e.nullRow = slices.Insert(bytes.Repeat([]byte{f.delimiter}, len(fields)-1), place, f.quote, f.quote)
	}
	return e
}

// quotedNullPlace returns a field in which "" reads as NULL, or -1.
func (d *dialect) quotedNullPlace(fields []types.Field) int {
	if d.quote == none {
		return -1
	}
	return slices.IndexFunc(fields, func(f types.Field) bool { return f.Type.Storage() != types.StoreBytes })
}

// writesEmptyRows reports whether a sink has no way to write a row of NULLs but as delimiters below its header.
func (f *csvFormat) writesEmptyRows(fields []types.Field) bool {
	return f.hasHeader == yes && f.null == "" && f.quotedNullPlace(fields) < 0
}

// AppendLine implements format.LineEncoder.
func (e *sinkEncoder) AppendLine(dst []byte, rows *vector.Batch, row int) []byte {
	lineStart := len(dst)
	var name []byte
	var nameStart int
	for i := range e.fields {
		if i > 0 {
			dst = append(dst, e.delimiter)
		}
		start := len(dst)
		dst = e.appendValue(dst, i, rows.Columns[i], row)
		if e.names.Has(dst[start:]) && !rows.Columns[i].IsNull(row) && isBetterToQuote(dst[start:], name) {
			name, nameStart = dst[start:], start
		}
	}
	switch {
	case name != nil && e.quote != none:
		return slices.Insert(slices.Insert(dst, nameStart+len(name), e.quote), nameStart, e.quote)
	case e.nullRow != nil && len(dst)-lineStart == len(e.fields)-1:
		return append(dst[:lineStart], e.nullRow...)
	default:
		return dst
	}
}

// isBetterToQuote prefers the first name without a space, and otherwise the first name.
func isBetterToQuote(name, chosen []byte) bool {
	return chosen == nil || slices.Contains(chosen, ' ') && !slices.Contains(name, ' ')
}

// isSinkRow reports whether line i holds a column's name and is quoted just as a sink would quote it.
func (f *csvFormat) isSinkRow(s *sample, i int, fields []types.Field, names *format.NameSet) bool {
	l := s.lines[i]
	if s.delimiter != f.delimiter || len(l.needlessQuotes) != 1 || len(l.cells) != len(fields) || !f.fits(l, fields) {
		return false
	}
	var name []byte
	chosen := -1
	for place, cell := range l.cells {
		if value := []byte(cell); names.Has(value) && isBetterToQuote(value, name) && !l.needsQuotes[place] {
			name, chosen = value, place
		}
	}
	if chosen != l.needlessQuotes[0] || len(fields) > 1 {
		return chosen == l.needlessQuotes[0]
	}
	// A lone quoted name is a header if it holds a space, or if the value below it has needless quotes too.
	quotesEverything := slices.ContainsFunc(s.lines[i+1:min(i+2, len(s.lines))], func(below line) bool {
		return len(below.needlessQuotes) > 0 && !names.Has([]byte(below.cells[0]))
	})
	return !quotesEverything && !slices.Contains(name, ' ')
}
