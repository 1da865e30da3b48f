package csv

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
)

// head is what a file's first lines say.
type head struct {
	*sample
	// header indexes the lines; it is -1 if the file has none.
	header int
	names  []string
}

// names returns a name for each of so many fields, no two alike.
func names(cells []string, width int) []string {
	result := make([]string, width)
	for i := range result {
		result[i] = "column" + strconv.Itoa(i)
		if i < len(cells) && cells[i] != "" {
			result[i] = cells[i]
		}
	}
	return format.UniqueNames(result)
}

func (f *csvFormat) Survey(data []byte, whole bool) (*format.Stream, error) {
	h, err := f.guessHead(data, whole)
	if err != nil {
		return nil, err
	}
	l, stream := f.stream(h, nil)
	stream.Survey = func(data []byte) *format.Shape { return l.survey(data, h.names) }
	return stream, nil
}

func (f *csvFormat) Begin(data []byte, whole bool, request format.Request) (*format.Stream, error) {
	h, places, err := f.locate(data, whole, request)
	if err != nil {
		return nil, err
	}
	l, stream := f.stream(h, textPlaces(request, places))
	stream.Appendable = l.delimiter == f.delimiter && l.newline == '\n' &&
		slices.Equal(places, format.Every(l.width)) && (l.notation.Decimal == format.DecimalComma) == f.decimalComma
	if stream.Appendable && !request.Inferred && f.hasSinkHeader(h, request.Fields) {
		// The table may have written this file, so what its sink writes must read back.
		l.fractionsHavePoints = len(f.delimiters) == 1
		if f.skipsEmpty == auto && f.writesEmptyRows(request.Fields) {
			l.skipEmpty = false
		}
	}
	stream.Decode = newDecoder(*l, request, places, f.skipUnreadable).decode
	stream.Table = h.tabulation(places)
	if request.Inferred {
		stream.Notices = append(stream.Notices, h.doubts(request, places, l.notation)...)
	}
	if h.header < 0 && f.hasHeader == auto {
		stream.FirstHint = "if this line is a header whose names are not the columns', set '" +
			f.notation.Prefix + "header' = 'true'"
		if name := h.nameInFirstLine(request.Fields); name != "" && !request.Inferred {
			stream.Notices = append(stream.Notices, fmt.Sprintf(
				"the first line is read as a row, although it names column %s; "+
					"set '%sheader' = 'true' if it is a header, or 'false' if not",
				name, f.notation.Prefix))
		}
	}
	return stream, nil
}

// locate reads a file's head, and finds the place of each of the table's fields in its records.
func (f *csvFormat) locate(data []byte, whole bool, request format.Request) (head, []int, error) {
	if !request.Inferred {
		h, err := f.findHead(data, whole, request.Fields)
		if err != nil {
			return h, nil, err
		}
		places, err := f.place(h, request.Fields)
		return h, places, err
	}
	h, err := f.guessHead(data, whole)
	places := format.Match(request.Fields, h.names)
	if err == nil && len(h.lines) > 0 && slices.Max(places) < 0 {
		err = errors.New("it has none of the columns that were inferred for the table")
	}
	return h, places, err
}

// hasSinkHeader reports whether a file has the header that a sink would write, or like a sink's has none.
func (f *csvFormat) hasSinkHeader(h head, fields []types.Field) bool {
	if f.hasHeader != yes {
		return h.header < 0
	}
	return h.header == 0 && slices.Equal(h.lines[0].cells, format.Names(fields, false))
}

// nameInFirstLine returns a field whose value in the first line is its own name, or nothing.
func (s *sample) nameInFirstLine(fields []types.Field) string {
	if len(s.lines) > 0 {
		for f, place := range format.Match(fields, s.lines[0].cells) {
			if place == f {
				return fields[f].Name
			}
		}
	}
	return ""
}

func (h head) tabulation(places []int) *format.Tabulation {
	t := &format.Tabulation{Delimiter: h.delimiter, Places: places, Titled: h.header > 0}
	if h.header >= 0 {
		t.Header = h.lines[h.header].cells
		for field := range bytes.SplitSeq(h.lines[h.header].text, []byte{h.delimiter}) {
			t.Padded = t.Padded || len(trimSpaces(field)) < len(field)
		}
	}
	return t
}

// textPlaces returns the fields that are declared not to be numbers.
func textPlaces(request format.Request, places []int) map[int]bool {
	found := map[int]bool{}
	for i, field := range request.Fields {
		found[places[i]] = !request.Inferred && !field.Type.IsNumeric()
	}
	return found
}

func (f *csvFormat) stream(h head, notNumbers map[int]bool) (*layout, *format.Stream) {
	l := f.layout
	l.dialect, l.width = h.dialect, max(len(h.names), 1)
	l.recovers = f.skipUnreadable
	// Empty rows below a header are likely a spreadsheet's padding. Without a header they are likely a sink's NULLs.
	l.skipEmpty = f.skipsEmpty == yes || f.skipsEmpty == auto && h.header >= 0
	stream := &format.Stream{Newline: l.newline, Cut: l.cut}
	if h.header >= 0 {
		l.header, stream.Skip = bytes.Clone(h.lines[h.header].text), h.lines[h.header].next
	}
	if h.header > 0 {
		first := text.Excerpt(h.lines[0].text)
		stream.Notices = []string{"the text above the header was skipped, starting with " + first}
	}
	if l.notation.Decimal == format.DecimalUnstated && l.delimiter != ',' {
		l.notation.Decimal = decimalMark(h.lines[h.header+1:], l.delimiter, notNumbers)
	}
	return &l, stream
}

// decimalMark returns the mark that the lines' numbers show, if they agree.
func decimalMark(lines []line, delimiter byte, notNumbers map[int]bool) format.DecimalMark {
	seen := map[format.DecimalMark]bool{}
	for _, l := range lines {
		for place, cell := range l.cells {
			if !notNumbers[place] {
				seen[format.MarkOf([]byte(cell))] = true
			}
		}
	}
	switch point, comma := seen[format.DecimalPoint], seen[format.DecimalComma]; {
	case comma && !point:
		return format.DecimalComma
	case delimiter != ';':
		return format.DecimalUnstated
	case point && !comma:
		return format.DecimalPoint
	default:
		return format.DecimalEither
	}
}
