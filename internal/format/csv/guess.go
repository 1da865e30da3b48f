package csv

import (
	"errors"
	"slices"
	"unicode/utf8"

	"github.com/streamsql/streamsql/internal/format"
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

// guessHeader returns the first line as wide as the rows, if it looks like a header; what is above
// it is a title. Failing that it is the first line or none.
func (s *sample) guessHeader(certain bool) int {
	width, used := s.usualWidth(), 0
	for _, l := range s.lines {
		if len(l.cells) == width {
			used = max(used, l.used)
		}
	}
	// Above a header that leaves its last columns unnamed, the first line is no title.
	first := s.lines[0]
	if len(first.cells) < width || first.used <= 2 {
		if wide := slices.IndexFunc(s.lines, func(l line) bool { return l.used >= used }); s.looksLikeHeader(wide) {
			return wide
		}
	}
	if certain || s.looksLikeHeader(0) {
		return 0
	}
	return -1
}

// looksLikeHeader reports whether a line is all text, or has text above a column of other values.
func (s *sample) looksLikeHeader(at int) bool {
	notation := format.Notation{Decimal: format.DecimalEither, DateOrder: "dmy"}
	allText := true
	for place, cell := range s.lines[at].cells {
		var own, below format.Shape
		if own.SeeCell([]byte(cell), notation); !own.IsText() || isCode(cell) {
			allText = allText && own.IsEmpty()
			continue
		}
		for _, l := range s.lines[at+1:] {
			if place < len(l.cells) {
				below.SeeCell([]byte(l.cells[place]), notation)
			}
		}
		if !below.IsText() && !below.IsEmpty() {
			return true
		}
	}
	return allText
}

// isCode reports whether text is digits and punctuation, as 007 or 12/31/2024 are, and no name is.
func isCode(cell string) bool {
	return !slices.ContainsFunc([]byte(cell), func(c byte) bool { return c > ':' || c < ' ' }) &&
		slices.ContainsFunc([]byte(cell), func(c byte) bool { return c-'0' <= 9 })
}
