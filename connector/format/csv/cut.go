package csv

import "bytes"

// longestOpenQuote is how far the end of a quoted field is looked for, when the lines after its start look
// like rows and the layout recovers. It is half the longest record at the least memory limit.
const longestOpenQuote = 4 << 20

// scanRecord is scan, except that where the layout recovers, a record that has a misplaced quote ends with
// its first line, so that the lines which the quote would swallow are read as records. atEnd says that no
// more data will follow.
func (l *layout) scanRecord(data []byte, at int, ends []int32, atEnd bool) ([]int32, record) {
	before := len(ends)
	ends, r := l.scan(data, at, ends)
	miscounted := l.width > 0 && len(ends)-before != l.width
	if !l.recovers || !r.unclosed && !r.strayText && !miscounted {
		return ends, r
	}
	second := at + bytes.IndexByte(data[at:r.next], l.newline) + 1
	if second == at || second == r.next {
		return ends, r
	}
	var misplaced bool
	switch {
	case r.ending != byNewline && !atEnd:
		misplaced = r.unclosed && r.next-at > longestOpenQuote && l.startsWithRow(data[second:])
	case r.unclosed || r.strayText:
		misplaced = true
	default:
		misplaced = !l.allowsFields(data, ends[before:]) && l.startsWithRow(data[second:])
	}
	if !misplaced {
		return ends, r
	}
	return append(ends[:before], int32(second-1)), record{next: second, unclosed: true}
}

// allowsFields reports whether a record whose fields end at ends has an acceptable number of them.
func (l *layout) allowsFields(data []byte, ends []int32) bool {
	if len(ends) < l.width {
		return l.padShort
	}
	return l.cutLong || l.areEmpty(data[ends[l.width-1]:ends[len(ends)-1]])
}

// startsWithRow reports whether the first line of data has as many delimiters as a row.
func (l *layout) startsWithRow(data []byte) bool {
	first, _, _ := bytes.Cut(data, []byte{l.newline})
	return bytes.Count(first, []byte{l.delimiter})+1 == l.width
}

// cut returns the length of the whole records at the start of data.
func (l *layout) cut(data []byte) int {
	// tailBytes is likely to hold a few records.
	const tailBytes = 4 << 10
	if l.quote == none || bytes.IndexByte(data, l.quote) < 0 {
		return l.cutFrom(data, 0)
	}
	return l.cutFrom(data, l.recordStart(data, max(1, len(data)-tailBytes)))
}

// recordStart returns a place after from that starts a record whatever came before, or else 0.
func (d *dialect) recordStart(data []byte, from int) int {
	if d.escape != none || d.comments {
		return 0
	}
	for at := from; at+1 < len(data); at++ {
		if !d.endsField(data, at) {
			continue
		}
		// The record ends with this line, unless a later field of it is quoted across the line end.
		lineEnd := at + bytes.IndexByte(data[at:], d.newline) + 1
		if lineEnd == at {
			break
		}
		if _, r := d.scan(data[:lineEnd], at+1, nil); r.ending == byNewline {
			return lineEnd
		}
		at = lineEnd - 1
	}
	return 0
}

// endsField reports whether data[at] is a quote between ordinary text and a delimiter or a line end. Such a
// quote either closes a field or is the last character of an unquoted one.
func (d *dialect) endsField(data []byte, at int) bool {
	before, after := data[at-1], data[at+1]
	return data[at] == d.quote && (after == d.delimiter || after == d.newline || after == '\r') &&
		before > ' ' && before != d.quote && before != d.delimiter
}

// cutFrom returns the end of the last whole record, given a place that starts one.
func (l *layout) cutFrom(data []byte, at int) int {
	var ends []int32
	for {
		// Without escapes, the lines before the next quote are whole records.
		plain := data[at:]
		if l.escape != none {
			plain = nil
		} else if l.quote != none {
			plain, _, _ = bytes.Cut(plain, []byte{l.quote})
		}
		at += bytes.LastIndexByte(plain, l.newline) + 1
		if at == len(data) {
			return at
		}
		var r record
		ends, r = l.scanRecord(data, at, ends[:0], false)
		if r.ending != byNewline {
			return at
		}
		at = r.next
	}
}
