package csv

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// findHead looks for a header that names the declared fields, above the first line that is plainly a row.
func (f *csvFormat) findHead(data []byte, whole bool, fields []types.Field) (head, error) {
	samples := f.samples(data, whole)
	best, bestNamed := head{header: -1, names: make([]string, len(fields))}, 0
	fieldNames := format.NewNameSet(fields)
	for i := range sampleLines {
		for _, s := range samples {
			if i >= len(s.lines) {
				continue
			}
			l := s.lines[i]
			if f.hasHeader == auto && f.isSinkRow(s, i, fields, fieldNames) {
				if len(fields) == 1 && i+1 == len(s.lines) && !s.complete {
					return head{}, format.ErrShortHead // the next line decides
				}
				return f.chooseHead(best, s, fields), nil
			}
			named, isRow := countFound(format.Match(fields, l.cells)), f.isRow(l, fields)
			if f.hasHeader != no && named > bestNamed && (!isRow || 2*named > len(fields)) {
				best, bestNamed = head{sample: s, header: i, names: names(l.cells, l.used)}, named
			}
			if named == len(fields) && best.sample != nil || isRow {
				return f.chooseHead(best, s, fields), nil
			}
			if len(l.cells) == len(fields) && f.fits(l, fields) {
				break // a row of mostly NULLs, whose text may hold other delimiters
			}
		}
	}
	if !samples[0].complete && (len(samples[0].lines) == 0 || len(data) < format.HeadBytes) {
		return head{}, format.ErrShortHead
	}
	fitting := slices.IndexFunc(samples, func(s *sample) bool { return s.usualWidth() == len(fields) })
	return f.chooseHead(best, samples[max(fitting, 0)], fields), nil
}

// chooseHead takes the header that was found by its names, or else the rows as s splits them.
func (f *csvFormat) chooseHead(found head, s *sample, fields []types.Field) head {
	if found.header < 0 {
		found.sample = s
		if f.hasHeader == yes && len(s.lines) > 0 {
			wide := slices.IndexFunc(s.lines, func(l line) bool { return l.used >= len(fields) })
			found.header = s.narrowHeaderAbove(max(0, wide))
		}
	}
	if found.header >= 0 {
		found.names = names(found.lines[found.header].cells, found.widthBelow(found.header))
	}
	return found
}

// widthBelow returns how many fields a header stands over: those that it names, and those that it
// leaves blank and some row fills.
func (s *sample) widthBelow(header int) int {
	width := s.lines[header].used
	for _, l := range s.lines[header+1:] {
		width = max(width, min(l.used, len(s.lines[header].cells)))
	}
	return width
}

func countFound(places []int) (n int) {
	for _, place := range places {
		if place >= 0 {
			n++
		}
	}
	return n
}

// isRow reports whether a line is mostly filled, with values of the fields' types.
func (f *csvFormat) isRow(l line, fields []types.Field) bool {
	filled := 0
	for _, cell := range l.cells {
		if cell != "" {
			filled++
		}
	}
	return 2*filled > len(fields) && f.fits(l, fields)
}

// fits reports whether a line has a cell for each field, which is empty or of the field's type.
func (f *csvFormat) fits(l line, fields []types.Field) bool {
	if l.broken || len(l.cells) < len(fields) || l.used > len(fields) {
		return false
	}
	reads := func(cell string, t types.Type, mark format.DecimalMark) bool {
		column := format.NewColumn(t, nil, format.Notation{Decimal: mark, DateOrder: f.notation.DateOrder})
		return column.Append(vector.New(t, 1), []byte(cell)) == nil
	}
	for i, field := range fields {
		if l.cells[i] == "" || l.cells[i] == f.null || field.Type.IsNested() {
			continue
		}
		if !reads(l.cells[i], field.Type, format.DecimalPoint) && !reads(l.cells[i], field.Type, format.DecimalComma) {
			return false
		}
	}
	return true
}

// place finds each declared field in a record: by name if the header has them all, else by
// position where the options ask for that and no name speaks against it.
func (f *csvFormat) place(h head, fields []types.Field) ([]int, error) {
	if h.header < 0 {
		return format.Every(len(fields)), nil
	}
	places := format.Match(fields, h.names)
	missing := slices.Index(places, -1)
	if missing < 0 {
		return places, nil
	}
	if !utf8.Valid(h.lines[h.header].text) {
		return nil, errors.New(format.NotUTF8)
	}
	inOrder := len(h.names) == len(fields)
	for i, place := range places {
		inOrder = inOrder && (place < 0 || place == i)
	}
	if inOrder && (f.hasHeader == yes || f.skipUnreadable) {
		return format.Every(len(fields)), nil
	}
	message := fmt.Sprintf("the header has no column %q; it has %.400q",
		fields[missing].Name, strings.Join(h.names, ", "))
	if inOrder {
		message += "; to take the columns in their order, set '" + f.notation.Prefix + "header' = 'true'"
	}
	return nil, errors.New(message)
}
