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
		if a, b := other.evenLines(), s.evenLines(); a > b || a == b && a > 0 && s.delimiter == ',' && other.delimiter != '|' {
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
		if counts[n]++; counts[n] > counts[usual] || counts[n] == counts[usual] && n > usual {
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
	// Titles and group headings leave gaps; the first line without one is plainly a header or not.
	if full := slices.IndexFunc(s.lines, func(l line) bool { return l.used >= used && !slices.Contains(l.cells[:used], "") }); full > 0 {
		allText, aboveValues := s.headerSigns(full)
		const mostTitleCells = 2
		if first := s.lines[0]; allText && aboveValues || (allText || aboveValues) && first.used < used && (len(first.cells) < width || first.used <= mostTitleCells) {
			return full
		}
	}
	wide := slices.IndexFunc(s.lines, func(l line) bool { return l.used >= used })
	for _, at := range []int{wide, 0} {
		if allText, aboveValues := s.headerSigns(at); (at == 0 || len(s.lines[0].cells) < width) && (allText || aboveValues || certain) {
			return at
		}
	}
	return -1
}

// headerSigns reports whether a line is all text, and whether it has text above a column of other values.
func (s *sample) headerSigns(at int) (allText, aboveValues bool) {
	notation := format.Notation{Decimal: format.DecimalEither, DateOrder: "dmy"}
	allText = true
	for place, cell := range s.lines[at].cells {
		var own, below format.Shape
		if own.SeeCell([]byte(cell), notation); !own.IsText() || isCode(cell) {
			allText = allText && own.IsEmpty()
			continue
		}
		for _, cell := range s.column(at+1, place) {
			below.SeeCell([]byte(cell), notation)
		}
		aboveValues = aboveValues || !below.IsText() && !below.IsEmpty()
	}
	return allText, aboveValues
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
