package csv

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// sampleLines is how many lines that are not blank tell a file's layout.
const sampleLines = 200

// sample is the first lines of a file, split at one delimiter.
type sample struct {
	dialect
	lines []line
	// complete is set if more of the file would add no lines.
	complete bool
}

type line struct {
	start, next int
	text        []byte
	cells       []string
	// used counts the cells up to the last that is not empty.
	used int
	// broken is set if its quotes do not fit the delimiter.
	broken bool
}

// samples splits the head at each delimiter that the file may use.
func (f *csvFormat) samples(head []byte, whole bool) []*sample {
	d := f.dialect
	if endsLinesWithReturns(head, whole) {
		d.newline = '\r'
	}
	var samples []*sample
	for i, delimiter := range f.delimiters {
		if d.delimiter = delimiter; i == 0 || delimiter != f.delimiter && bytes.IndexByte(head, delimiter) >= 0 {
			samples = append(samples, newSample(d, head, whole))
		}
	}
	return samples
}

// endsLinesWithReturns tells the files of old Macs from those with one or two returns before each feed.
func endsLinesWithReturns(head []byte, whole bool) bool {
	if !whole {
		head = bytes.TrimRight(head, "\r") // a feed may follow
	}
	return bytes.Count(head, []byte("\r")) > 2*bytes.Count(head, []byte("\n"))
}

func newSample(d dialect, head []byte, whole bool) *sample {
	s := &sample{dialect: d}
	var scratch []byte
	for at := 0; at < len(head) && len(s.lines) < sampleLines; {
		ends, r := d.scan(head, at, nil)
		if r.ending != byNewline && !whole {
			break
		}
		l := line{start: at, next: r.next, broken: r.strayText || r.ending == insideQuotes}
		for i, end := range ends[:min(len(ends), format.MaxColumns+1)] {
			value, _ := d.value(head[min(at, int(end)):end], &scratch)
			l.cells, l.text, at = append(l.cells, string(trimSpaces(value))), head[l.start:end], int(end)+1
			if l.cells[i] != "" {
				l.used = i + 1
			}
		}
		if at = r.next; l.used > 0 {
			s.lines = append(s.lines, l)
		}
	}
	s.complete = whole || len(s.lines) == sampleLines
	return s
}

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
		if result[i] = "column" + strconv.Itoa(i); i < len(cells) && cells[i] != "" {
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
	var h head
	var places []int
	var err error
	if request.Inferred {
		h, err = f.guessHead(data, whole)
		places = format.Match(request.Fields, h.names)
		if err == nil && len(h.lines) > 0 && slices.Max(places) < 0 {
			err = errors.New("it has none of the columns that were inferred for the table")
		}
	} else if h, err = f.findHead(data, whole, request.Fields); err == nil {
		places, err = f.place(h, request.Fields)
	}
	if err != nil {
		return nil, err
	}
	l, stream := f.stream(h, textPlaces(request, places))
	stream.Decode = newDecoder(*l, request, places, f.skipUnreadable).decode
	stream.Appendable = l.delimiter == f.delimiter && l.newline == '\n' && slices.Equal(places, format.Every(l.width)) &&
		(l.notation.Decimal == format.DecimalComma) == f.decimalComma
	stream.Table = h.tabulation(places)
	if request.Inferred {
		stream.Notices = append(stream.Notices, h.doubts(request, places, l.notation)...)
	}
	if h.header < 0 && f.hasHeader == auto {
		stream.FirstHint = "if this line is a header whose names are not the columns', set '" + f.notation.Prefix + "header' = 'true'"
		if name := h.nameInFirstLine(request.Fields); name != "" && !request.Inferred {
			stream.Notices = append(stream.Notices, fmt.Sprintf(
				"the first line is read as a row, although it names column %s; set '%sheader' = 'true' if it is a header, or 'false' if not",
				name, f.notation.Prefix))
		}
	}
	return stream, nil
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
	// Spreadsheets save empty rows, and a header. A sink writes rows of NULLs, and none.
	l.skipEmpty = f.skipsEmpty == yes || f.skipsEmpty == auto && h.header >= 0
	stream := &format.Stream{Newline: l.newline, Cut: l.cut}
	if h.header >= 0 {
		l.header, stream.Skip = bytes.Clone(h.lines[h.header].text), h.lines[h.header].next
	}
	if h.header > 0 {
		stream.Notices = []string{"the text above the header was skipped, starting with " + text.Excerpt(h.lines[0].text)}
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

// findHead looks for a header that names the declared fields, above the first line that is plainly a row.
func (f *csvFormat) findHead(data []byte, whole bool, fields []types.Field) (head, error) {
	samples := f.samples(data, whole)
	best, bestNamed := head{header: -1, names: make([]string, len(fields))}, 0
	for i := 0; i < sampleLines; i++ {
		for _, s := range samples {
			if i >= len(s.lines) {
				continue
			}
			l := s.lines[i]
			named, isRow := countFound(format.Match(fields, l.cells)), f.isRow(l, fields)
			if f.hasHeader != no && named > bestNamed && (!isRow || 2*named > len(fields)) {
				best, bestNamed = head{sample: s, header: i, names: names(l.cells, l.used)}, named
			}
			if named == len(fields) && best.sample != nil || isRow {
				return f.settle(best, s, fields), nil
			}
		}
	}
	if !samples[0].complete && (len(samples[0].lines) == 0 || len(data) < format.HeadBytes) {
		return head{}, format.ErrShortHead
	}
	fitting := slices.IndexFunc(samples, func(s *sample) bool { return s.usualWidth() == len(fields) })
	return f.settle(best, samples[max(fitting, 0)], fields), nil
}

// settle takes the header that was found by its names, or else the rows as s splits them.
func (f *csvFormat) settle(found head, s *sample, fields []types.Field) head {
	if found.header < 0 {
		found.sample = s
		if f.hasHeader == yes && len(s.lines) > 0 {
			found.header = max(0, slices.IndexFunc(s.lines, func(l line) bool { return l.used >= len(fields) }))
			found.names = names(found.lines[found.header].cells, found.lines[found.header].used)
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
	if l.broken || len(l.cells) < len(fields) || l.used > len(fields) {
		return false
	}
	filled, notation := 0, format.Notation{Decimal: format.DecimalEither, DateOrder: f.notation.DateOrder}
	for i, field := range fields {
		if l.cells[i] == "" {
			continue
		}
		filled++
		column := format.NewColumn(field.Type, nil, notation)
		if field.Type.Kind != types.KindRow && column.Append(vector.New(field.Type, 1), []byte(l.cells[i])) != nil {
			return false
		}
	}
	return 2*filled > len(fields)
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
	message := fmt.Sprintf("the header has no column %q; it has %.400q", fields[missing].Name, strings.Join(h.names, ", "))
	if inOrder {
		message += "; to take the columns in their order, set '" + f.notation.Prefix + "header' = 'true'"
	}
	return nil, errors.New(message)
}
