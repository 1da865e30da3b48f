package csv

import (
	"bytes"

	"github.com/streamsql/streamsql/connector/format"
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
	// needsQuotes tells, for each cell, whether a sink would have to quote it. needlessQuotes lists the
	// other cells that are quoted.
	needsQuotes    []bool
	needlessQuotes []int
}

// samples splits the head at each delimiter that the file may use.
func (f *csvFormat) samples(head []byte, whole bool) []*sample {
	l := layout{dialect: f.dialect, rowRules: rowRules{recovers: f.skipUnreadable}}
	if l.endsLinesWithReturns(head, whole) {
		l.newline = '\r'
	}
	var samples []*sample
	for i, delimiter := range f.delimiters {
		if i == 0 || delimiter != f.delimiter && bytes.IndexByte(head, delimiter) >= 0 {
			l.delimiter = delimiter
			samples = append(samples, l.newSample(head, whole))
		}
	}
	return samples
}

// endsLinesWithReturns tells the files of old Macs from those with one or two returns before each feed.
// Returns inside quotes are not counted.
func (d *dialect) endsLinesWithReturns(head []byte, whole bool) bool {
	if !whole {
		head = bytes.TrimRight(head, "\r") // a feed may follow
	}
	returns, quoted := 0, false
	for i := 0; i < len(head); i++ {
		switch c := head[i]; {
		case c == d.escape && c != none:
			i++
		case c == d.quote && c != none:
			quoted = !quoted
		case c == '\r' && !quoted:
			returns++
		}
	}
	return returns > 2*bytes.Count(head, []byte("\n"))
}

func (l *layout) newSample(head []byte, whole bool) *sample {
	s := &sample{dialect: l.dialect}
	writer := newEncoder(l.dialect, nil, format.Spelling{})
	for at := 0; at < len(head) && len(s.lines) < sampleLines; {
		ends, r := l.scanRecord(head, at, nil, whole)
		if r.ending != byNewline && !whole {
			break
		}
		next := newLine(writer, head, at, ends[:min(len(ends), format.MaxColumns+1)])
		next.next, next.broken = r.next, r.strayText || r.unclosed
		if next.used > 0 {
			s.lines = append(s.lines, next)
		}
		at = r.next
	}
	s.complete = whole || len(s.lines) == sampleLines
	return s
}

// newLine reads the cells of the record that starts at head[at]. writer has the dialect.
func newLine(writer *encoder, head []byte, at int, ends []int32) line {
	l := line{start: at}
	var scratch []byte
	for i, end := range ends {
		field := head[min(at, int(end)):end]
		value, _ := writer.value(field, &scratch)
		l.cells = append(l.cells, string(trimSpaces(value)))
		l.needsQuotes = append(l.needsQuotes, writer.needsQuotes(value))
		if !l.needsQuotes[i] && bytes.HasPrefix(trimSpaces(field), []byte{writer.quote}) {
			l.needlessQuotes = append(l.needlessQuotes, i)
		}
		if l.cells[i] != "" {
			l.used = i + 1
		}
		l.text, at = head[l.start:end], int(end)+1
	}
	return l
}
