package copyformat

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/server/internal/pgvalue"
)

// Writer spells the rows of one COPY TO.
type Writer struct {
	*Options
	fields   []types.Field
	encoders []pgvalue.Encoder
	quoted   []bool
	// special has the bytes that make CSV quote a value, or that the text format escapes.
	special [256]bool
	value   []byte
}

// controls are the bytes that the text format writes as a backslash and the letter at the same place.
const controls, controlLetters = "\b\f\n\r\t\v", "bfnrtv"

// NewWriter returns the writer of rows with some fields.
func (o *Options) NewWriter(fields []types.Field, zone *time.Location) (w *Writer, err error) {
	w = &Writer{Options: o, fields: fields}
	for _, field := range fields {
		w.encoders = append(w.encoders, pgvalue.NewEncoder(field.Type, o.Values, zone))
	}
	special := []byte(controls + `\`)
	if o.csv {
		special = []byte{'\r', '\n', o.quote}
	}
	for _, b := range append(special, o.delimiter) {
		w.special[b] = true
	}
	w.quoted, err = listedBy(o.forceQuote, fields)
	return w, err
}

// Head returns what comes before the first row, if anything does.
func (w *Writer) Head() (head []byte) {
	switch {
	case w.Values == pgvalue.Binary:
		return append([]byte(binarySignature), make([]byte, 8)...)
	case !w.header:
		return nil
	}
	for _, field := range w.fields {
		head = append(w.appendField(head, []byte(field.Name), false), w.delimiter)
	}
	return endLine(head)
}

// Tail returns what comes after the last row, if anything does.
func (w *Writer) Tail() []byte {
	if w.Values == pgvalue.Binary {
		return binary.BigEndian.AppendUint16(nil, math.MaxUint16)
	}
	return nil
}

// AppendRow spells a row, which has at least one column.
func (w *Writer) AppendRow(dst []byte, columns []*vector.Vector, row int) []byte {
	if w.Values == pgvalue.Binary {
		return pgvalue.AppendRow(dst, w.encoders, columns, row)
	}
	for i, column := range columns {
		if column.IsNull(row) {
			dst = append(dst, w.null...)
		} else {
			w.value = w.encoders[i].Append(w.value[:0], column, row)
			dst = w.appendField(dst, w.value, w.quoted[i])
		}
		dst = append(dst, w.delimiter)
	}
	return endLine(dst)
}

// endLine replaces the delimiter after the last field.
func endLine(line []byte) []byte { return append(line[:len(line)-1], '\n') }

func (w *Writer) appendField(dst, value []byte, quoted bool) []byte {
	plain := 0
	for plain < len(value) && !w.special[value[plain]] {
		plain++
	}
	switch {
	case w.csv && (quoted || plain < len(value) || string(value) == w.null || string(value) == endMarker):
		return w.appendQuoted(dst, value)
	case plain == len(value):
		return append(dst, value...)
	}
	for _, b := range value {
		if w.special[b] {
			dst, b = append(dst, '\\'), translate(b, controls, controlLetters)
		}
		dst = append(dst, b)
	}
	return dst
}

func (w *Writer) appendQuoted(dst, value []byte) []byte {
	dst = append(dst, w.quote)
	for _, b := range value {
		if b == w.quote || b == w.escape {
			dst = append(dst, w.escape)
		}
		dst = append(dst, b)
	}
	return append(dst, w.quote)
}

// translate returns the byte of to that is where b is in from, or else b.
func translate(b byte, from, to string) byte {
	for i := range len(from) {
		if from[i] == b {
			return to[i]
		}
	}
	return b
}
