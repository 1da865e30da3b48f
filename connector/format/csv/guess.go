package csv

import (
	"errors"
	"slices"
	"unicode/utf8"

	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/internal/types"
)

// guessHead finds the delimiter and the header of a file whose columns are not declared.
func (f *csvFormat) guessHead(data []byte, whole bool) (head, error) {
	samples := f.samples(data, whole)
	s := samples[0]
	for _, other := range samples[1:] {
		// Commas also come in numbers and prose, so they lose a tie to tabs and semicolons.
		a, b := other.evenLines(), s.evenLines()
		if a > b || a == b && a > 0 && s.delimiter == ',' && other.delimiter != '|' {
			s = other
		}
	}
	h := head{sample: s, header: -1}
	if len(s.lines) == 0 {
		if !whole {
			return head{}, format.ErrShortHead
		}
		return h, nil
	}
	if f.hasHeader != no {
		h.header = s.guessHeader(f.hasHeader == yes)
	}
	if h.header < 0 {
		h.names = names(nil, s.widthBelow(0))
		return h, nil
	}
	if !utf8.Valid(s.lines[h.header].text) {
		return head{}, errors.New(format.NotUTF8)
	}
	h.names = names(s.lines[h.header].cells, s.widthBelow(h.header))
	return h, nil
}

// usualWidth returns the commonest number of fields in a line, or the greater of two.
func (s *sample) usualWidth() int {
	counts, usual := map[int]int{}, 0
	for _, l := range s.lines {
		n := len(l.cells)
		counts[n]++
		if counts[n] > counts[usual] || counts[n] == counts[usual] && n > usual {
			usual = n
		}
	}
	return usual
}

// evenLines counts the lines that the delimiter splits cleanly into the usual number of fields.
func (s *sample) evenLines() (n int) {
	width := s.usualWidth()
	for _, l := range s.lines {
		if width > 1 && len(l.cells) == width && !l.broken {
			n++
		}
	}
	return n
}

// guessHeader returns the line that names the columns, or -1. What is above it is a title.
func (s *sample) guessHeader(certain bool) int {
	width, used := s.usualWidth(), 0
	for _, l := range s.lines {
		if len(l.cells) == width {
			used = max(used, l.used)
		}
	}
	// Titles and group headings leave gaps, so the first line without a gap is the likeliest header.
	full := slices.IndexFunc(s.lines, func(l line) bool {
		return l.used >= used && !slices.Contains(l.cells[:used], "")
	})
	first := s.lines[0]
	if full > 0 {
		const mostTitleCells = 2
		allText, aboveValues := s.headerSigns(full)
		belowTitle := first.used < used && (len(first.cells) < width || first.used <= mostTitleCells)
		if allText && aboveValues || (allText || aboveValues) && belowTitle {
			return s.narrowHeaderAbove(full)
		}
	}
	wide := slices.IndexFunc(s.lines, func(l line) bool { return l.used >= used })
	for _, at := range []int{wide, 0} {
		allText, aboveValues := s.headerSigns(at)
		if (at == 0 || len(first.cells) < width) && (allText || aboveValues || certain) {
			return s.narrowHeaderAbove(at)
		}
	}
	return -1
}

// narrowHeaderAbove tells a title from the start of a ragged table. If the lines directly above a likely
// header could be a header and rows with fewer fields, it returns the first of them, so that the wider rows
// are reported and none is skipped. Otherwise it returns the likely header.
func (s *sample) narrowHeaderAbove(likely int) int {
	narrow := likely
	for at := likely - 1; at >= 0 && s.lines[at].next == s.lines[at+1].start; at-- {
		l := s.lines[at]
		allText, _ := s.headerSigns(at)
		if allText && l.used > 1 && len(l.cells) < len(s.lines[likely].cells) {
			narrow = at
		}
	}
	// Text above numbers or times marks a header. After several narrow lines it must be in one of their
	// columns, since a column that they lack may well start with a word such as "unknown".
	columns := len(s.lines[likely].cells)
	if likely-narrow > 1 {
		columns = s.lines[narrow].used
	}
	for place := range columns {
		if s.isTextAboveValues(likely, place) {
			return likely
		}
	}
	return narrow
}

// headerSigns reports whether a line is all text, and whether it has text above a column of other values.
func (s *sample) headerSigns(at int) (allText, aboveValues bool) {
	allText = true
	for place, cell := range s.lines[at].cells {
		own := shapeOf(cell)
		allText = allText && (own.IsEmpty() || own.IsText() && !isCode(cell))
		aboveValues = aboveValues || s.isTextAboveValues(at, place)
	}
	return allText, aboveValues
}

func (s *sample) isTextAboveValues(at, place int) bool {
	if cell := s.lines[at].cells[place]; !shapeOf(cell).IsText() || isCode(cell) {
		return false
	}
	below := shapeOf(s.column(at+1, place)...)
	return !below.IsText() && !below.IsEmpty()
}

// shapeOf describes cells, in whichever notation they may be.
func shapeOf(cells ...string) *format.Shape {
	var shape format.Shape
	for _, cell := range cells {
		shape.SeeCell([]byte(cell), format.Notation{Decimal: format.DecimalEither, DateOrder: "dmy"})
	}
	return &shape
}

// column returns one field of each line from the given one on.
func (s *sample) column(from, place int) (cells []string) {
	for _, l := range s.lines[from:] {
		if place < len(l.cells) {
			cells = append(cells, l.cells[place])
		}
	}
	return cells
}

// doubts tells of the wanted columns that were inferred to be text, but look like something else.
func (h head) doubts(request format.Request, places []int, notation format.Notation) (notices []string) {
	for _, f := range request.Wanted {
		if field := request.Fields[f]; field.Type.Kind == types.KindString && places[f] >= 0 {
			if cause := format.WhyText(h.column(h.header+1, places[f]), notation); cause != "" {
				notices = append(notices, "column "+field.Name+" is read as STRING: "+cause)
			}
		}
	}
	return notices
}

// isCode reports whether text is digits and punctuation, as 007 or 12/31/2024 are, and no name is.
func isCode(cell string) bool {
	return !slices.ContainsFunc([]byte(cell), func(c byte) bool { return c > ':' || c < ' ' }) &&
		slices.ContainsFunc([]byte(cell), func(c byte) bool { return c-'0' <= 9 })
}
