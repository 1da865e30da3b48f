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
	// elementDelimiter separates the fields of a ROW, and the elements of an ARRAY.
	elementDelimiter byte
	comments         bool
	keepSpaces       bool
	// keepEmpty reads an empty field of a STRING column as the empty string, not as NULL.
	keepEmpty    bool
	decimalComma bool
	null         string
}

var standard = dialect{delimiter: ',', quote: '"', escape: none, newline: '\n', elementDelimiter: ';'}

// inner returns the dialect of a ROW or an ARRAY, which is a record inside a field.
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
)

// record is what scan found. A comment has no fields.
type record struct {
	// next is where the following record starts.
	next   int
	ending ending
	// strayText is set if something other than spaces follows a closing quote.
	strayText bool
	// unclosed is set if a quote is opened and never closed.
	unclosed bool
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
			at = d.afterQuotes(data, at+1)
			if at < 0 {
				return append(ends, int32(len(data))), record{next: len(data), ending: byEndOfData, unclosed: true}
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
		r.next = at + 1
		if at == len(data) {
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
			at++
			if at == len(data) || data[at] != d.quote {
				return at
			}
		case d.escape:
			at++
		}
	}
	return -1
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
