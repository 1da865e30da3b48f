package copyformat

import (
	"bytes"
	"encoding/binary"
	"errors"
	"strconv"

	"github.com/streamsql/streamsql/server/internal/pgvalue"
)

// endMarker, on a line of its own, ends the text and CSV formats.
const endMarker = `\.`

// splitter finds the fields of one record after another. Each of its split methods takes the input that is
// left, and returns the length of its first record, or 0 if that is not all there yet.
type splitter struct {
	*Options
	// fields are those of the last record, with nil for NULL. They lie in the input or in unescaped.
	fields    [][]byte
	unescaped []byte
	// ended is set by the record that marks the end.
	ended bool
	// mostFields is where to stop collecting them: a record with so many is refused anyway.
	mostFields int

	// special has the bytes that end a field, and the one that opens a quote or an escape.
	special                 [256]bool
	nullIfQuoted, neverNull []bool
}

func newSplitter(o *Options, columns int) *splitter {
	s := &splitter{Options: o, mostFields: columns + 1, unescaped: []byte{}}
	opener := byte('\\')
	if o.csv {
		opener = o.quote
	}
	for _, b := range []byte{o.delimiter, '\r', '\n', opener} {
		s.special[b] = true
	}
	return s
}

func (s *splitter) endsField(b byte) bool { return b == s.delimiter || b == '\n' || b == '\r' }

// splitLine reads a record of text or CSV. A line may end in any of the three ways.
func (s *splitter) splitLine(data []byte, atEnd bool) (length int, err error) {
	s.fields, s.unescaped = s.fields[:0], s.unescaped[:0]
	for start := 0; ; {
		end := start
		for end < len(data) && !s.special[data[end]] {
			end++
		}
		value, closed := data[start:end], true
		if end < len(data) && !s.endsField(data[end]) {
			value, end, closed = s.unescape(data, start)
		}
		switch {
		case !atEnd && (end == len(data) || end == len(data)-1 && data[end] == '\r'):
			return 0, nil
		case !closed:
			return 0, errors.New("a quoted value is never closed")
		}
		written := data[start:end]
		s.addField(value, written)
		if end < len(data) && data[end] == s.delimiter {
			start = end + 1
			continue
		}
		s.ended = start == 0 && string(written) == endMarker
		if bytes.HasPrefix(data[end:], []byte("\r\n")) {
			end++
		}
		return min(end+1, len(data)), nil
	}
}

func (s *splitter) addField(value, written []byte) {
	column := len(s.fields)
	switch {
	case column == s.mostFields:
		return
	case column == s.mostFields-1 || len(value) > len(s.null):
	case string(written) == s.null && !s.neverNull[column], s.nullIfQuoted[column] && string(value) == s.null:
		value = nil
	}
	s.fields = append(s.fields, value)
}

// unescape reads a field that has quotes or backslashes. It returns where that ends, and whether its last quote
// is closed there.
func (s *splitter) unescape(data []byte, at int) (value []byte, end int, closed bool) {
	first, quoted := len(s.unescaped), false
	for ; at < len(data) && (quoted || !s.endsField(data[at])); at++ {
		b, more := data[at], at+1 < len(data)
		switch {
		case !s.csv && b == '\\' && more:
			var length int
			b, length = readEscape(data[at+1:])
			at += length
		case quoted && b == s.escape && more && (data[at+1] == s.quote || data[at+1] == s.escape):
			at++
			b = data[at]
		case s.csv && b == s.quote:
			quoted = !quoted
			continue
		}
		s.unescaped = append(s.unescaped, b)
	}
	return s.unescaped[first:], at, !quoted
}

// readEscape reads what follows a backslash: a letter, up to three octal digits, or x and up to two hexadecimal.
func readEscape(data []byte) (b byte, length int) {
	digits, base, prefix := "01234567", 8, 0
	if data[0] == 'x' {
		digits, base, prefix = "0123456789abcdefABCDEF", 16, 1
	}
	number := data[prefix:min(3, len(data))]
	number = number[:len(number)-len(bytes.TrimLeft(number, digits))]
	if len(number) == 0 {
		return translate(data[0], controlLetters, controls), 1
	}
	code, _ := strconv.ParseUint(string(number), base, 16) // they are digits
	return byte(code), prefix + len(number)
}

// splitBinaryHead reads what comes before the first binary record.
func splitBinaryHead(data []byte) (length int, err error) {
	const flagBytes = 4
	if len(data) < len(binarySignature)+flagBytes {
		return 0, nil
	}
	if !bytes.HasPrefix(data, []byte(binarySignature)) {
		return 0, errors.New("the data does not start as the binary format does")
	}
	_, rest, ok := pgvalue.CutSized(data[len(binarySignature)+flagBytes:])
	if !ok {
		return 0, nil
	}
	return len(data) - len(rest), nil
}

func (s *splitter) splitBinary(data []byte) (length int) {
	if len(data) < 2 {
		return 0
	}
	count, rest := int16(binary.BigEndian.Uint16(data)), data[2:]
	s.fields, s.ended = s.fields[:0], count < 0
	for range min(int(count), s.mostFields) {
		value, after, ok := pgvalue.CutSized(rest)
		if !ok {
			return 0
		}
		s.fields, rest = append(s.fields, value), after
	}
	return len(data) - len(rest)
}
