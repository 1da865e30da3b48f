// Package csv reads CSV as people and programs save it, and writes RFC 4180.
package csv

import (
	"bytes"
	"strings"
)

// none, as a quote or an escape, turns it off. UTF-8 never holds this byte.
const none = 0xFF

// dialect is the punctuation of one file.
type dialect struct {
	delimiter, quote, escape, newline byte
	// elementDelimiter separates the fields of a ROW.
	elementDelimiter byte
	comments         bool
	keepSpaces       bool
	// keepEmpty reads an empty field of a STRING column as the empty string, not as NULL.
	keepEmpty    bool
	decimalComma bool
	null         string
}

var standard = dialect{delimiter: ',', quote: '"', escape: none, newline: '\n', elementDelimiter: ';'}

// inner returns the dialect of a ROW, which is a record inside a field.
func (d dialect) inner() dialect {
	d.delimiter, d.comments = d.elementDelimiter, false
	return d
}

func isSpace(c byte) bool { return c == ' ' || c == '\t' }

// ending says how a record ended.
type ending uint8

const (
	byNewline ending = iota
	byEndOfData
	insideQuotes
)

// record is what scan found. A comment has no fields.
type record struct {
	// next is where the following record starts.
	next   int
	ending ending
	// strayText is set if something other than spaces follows a closing quote.
	strayText bool
}

// scan reads the record that starts at data[at], and appends where each of its fields ends. A field
// keeps its quotes and spaces. A quote is special only at the start of a field.
func (d *dialect) scan(data []byte, at int, ends []int32) ([]int32, record) {
	if d.comments && data[at] == '#' {
		if n := bytes.IndexByte(data[at:], d.newline); n >= 0 {
			return ends, record{next: at + n + 1}
		}
		return ends, record{next: len(data), ending: byEndOfData}
	}
	var r record
	for start := at; ; at++ {
		for at < len(data) && isSpace(data[at]) && data[at] != d.delimiter {
			at++
		}
		quoted := at < len(data) && data[at] == d.quote && d.quote != none
		if quoted {
			if at = d.afterQuotes(data, at+1); at < 0 {
				return append(ends, int32(len(data))), record{next: len(data), ending: insideQuotes}
			}
		}
		for ; at < len(data) && data[at] != d.delimiter && data[at] != d.newline; at++ {
			if quoted {
				r.strayText = r.strayText || !isSpace(data[at]) && data[at] != '\r'
			} else if data[at] == d.escape && d.escape != none && at+1 < len(data) {
				at++
			}
		}
		if at < len(data) && data[at] == d.delimiter {
			ends = append(ends, int32(at))
			continue
		}
		if r.next = at + 1; at == len(data) {
			r.next, r.ending = at, byEndOfData
		}
		return append(ends, int32(withoutReturns(data, start, at))), r
	}
}

// withoutReturns moves the end of a line back over carriage returns.
func withoutReturns(data []byte, start, end int) int {
	for end > start && data[end-1] == '\r' {
		end--
	}
	return end
}

// afterQuotes returns the place after the quote that closes a field, or -1.
func (d *dialect) afterQuotes(data []byte, at int) int {
	for ; at < len(data); at++ {
		if d.escape == none {
			n := bytes.IndexByte(data[at:], d.quote)
			if n < 0 {
				break
			}
			at += n
		}
		switch data[at] {
		case d.quote:
			if at++; at == len(data) || data[at] != d.quote {
				return at
			}
		case d.escape:
			at++
		}
	}
	return -1
}

// cut returns the length of the whole records at the start of data.
func (d *dialect) cut(data []byte) int {
	// tailBytes is likely to hold a few records.
	const tailBytes = 4 << 10
	if d.quote == none || bytes.IndexByte(data, d.quote) < 0 {
		return d.cutFrom(data, 0)
	}
	if known := d.fieldStart(data, max(1, len(data)-tailBytes)); known > 0 {
		if end := d.cutFrom(data, known); end > known {
			return end
		}
	}
	return d.cutFrom(data, 0)
}

// fieldStart returns a place after from that starts a field whatever came before, or 0. A quote
// between ordinary text and a delimiter either closes a field or is itself text.
func (d *dialect) fieldStart(data []byte, from int) int {
	if d.escape != none || d.comments {
		return 0
	}
	for at := from; at+1 < len(data); at++ {
		if before := data[at-1]; data[at] == d.quote && (data[at+1] == d.delimiter || data[at+1] == d.newline || data[at+1] == '\r') &&
			before > ' ' && before != d.quote && before != d.delimiter {
			if n := bytes.IndexAny(data[at:], string([]byte{d.delimiter, d.newline})); n > 0 {
				return at + n + 1
			}
			break
		}
	}
	return 0
}

// cutFrom returns the end of the last whole record, given a place that starts a field.
func (d *dialect) cutFrom(data []byte, at int) int {
	var ends []int32
	for {
		// Without escapes, the lines before the next quote are whole records.
		plain := data[at:]
		if d.escape != none {
			plain = nil
		} else if d.quote != none {
			plain, _, _ = bytes.Cut(plain, []byte{d.quote})
		}
		if at += bytes.LastIndexByte(plain, d.newline) + 1; at == len(data) {
			return at
		}
		var r record
		if ends, r = d.scan(data, at, ends[:0]); r.ending != byNewline {
			return at
		}
		at = r.next
	}
}

func trimSpaces(field []byte) []byte {
	for len(field) > 0 && isSpace(field[0]) {
		field = field[1:]
	}
	for len(field) > 0 && isSpace(field[len(field)-1]) {
		field = field[:len(field)-1]
	}
	return field
}

// value returns a field's text, which is in field or in *scratch, and whether it stands for NULL.
func (d *dialect) value(field []byte, scratch *[]byte) (value []byte, null bool) {
	value = trimSpaces(field)
	quoted := len(value) >= 2 && value[0] == d.quote && d.quote != none
	switch {
	case quoted:
		value = bytes.TrimRight(value, " \t\r")
		value = value[1:max(1, len(value)-1)]
	case d.null != "" && string(value) == d.null:
		return nil, true
	case d.keepSpaces:
		value = field
	}
	if d.escape == none && (!quoted || bytes.IndexByte(value, d.quote) < 0) {
		return value, len(value) == 0 && !quoted && !d.keepEmpty
	}
	plain := (*scratch)[:0]
	for i := 0; i < len(value); i++ {
		c := value[i]
		if i+1 < len(value) && (c == d.escape || quoted && c == d.quote) {
			i++
			c = unescaped(value[i])
		}
		plain = append(plain, c)
	}
	*scratch = plain
	return plain, len(plain) == 0 && !quoted && !d.keepEmpty
}

func unescaped(c byte) byte {
	if i := strings.IndexByte("0nrt", c); i >= 0 {
		return "\x00\n\r\t"[i]
	}
	return c
}
