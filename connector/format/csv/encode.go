package csv

import (
	"strings"
	"time"

	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// byteOrderMark is dropped from the start of a file, unless a quote comes before it.
const byteOrderMark = "\ufeff"

type encoder struct {
	dialect
	spelling format.Spelling
	fields   []types.Field
	nested   []nestedWriter // for the fields that are ROWs or collections
	withOp   bool
	headless bool
	// special marks the bytes that a field must be quoted for.
	special [256]bool
	// plainValues is set if only text can hold a special byte.
	plainValues bool
	// forKeys also quotes whatever Flink would.
	forKeys bool
}

// NewOutput returns the encoder of a query's result: RFC 4180, with NULL as an empty field.
func NewOutput(fields []types.Field, zone *time.Location, withOp bool) format.Encoder {
	e := newEncoder(standard, fields, format.Spelling{Zone: zone})
	e.withOp = withOp
	return e
}

func newEncoder(d dialect, fields []types.Field, spelling format.Spelling) *encoder {
	e := &encoder{dialect: d, spelling: spelling, fields: fields, plainValues: d == standard}
	for _, c := range []byte{d.delimiter, '\n', '\r'} {
		e.special[c] = true
	}
	for _, c := range []byte{d.quote, d.escape} {
		if c != none {
			e.special[c] = true
		}
	}
	e.nested = make([]nestedWriter, len(fields))
	for i, field := range fields {
		if field.Type.IsNested() && spelling.Portable {
			e.nested[i] = e.newNestedWriter(field)
		}
	}
	return e
}

func (e *encoder) Header() []byte {
	if e.headless {
		return nil
	}
	var line []byte
	for i, name := range format.Names(e.fields, e.withOp) {
		if i > 0 {
			line = append(line, e.delimiter)
		}
		line = e.appendText(line, []byte(name))
	}
	return append(line, '\n')
}

func (e *encoder) AppendRow(dst []byte, rows *vector.Batch, row int) []byte {
	if e.withOp {
		dst = append(dst, rows.Kind(row).String()...)
	}
	for i := range e.fields {
		if i > 0 || e.withOp {
			dst = append(dst, e.delimiter)
		}
		dst = e.appendValue(dst, i, rows.Columns[i], row)
	}
	return dst
}

func (e *encoder) appendValue(dst []byte, field int, v *vector.Vector, row int) []byte {
	t := &e.fields[field].Type
	switch {
	case v.IsNull(row):
		return append(dst, e.null...)
	case t.Kind == types.KindString:
		return e.appendText(dst, v.Bytes(row))
	case v.Fields != nil && e.spelling.Portable:
		return e.appendText(dst, e.nested[field].spell(v, row))
	}
	start := len(dst)
	dst = e.spelling.Append(dst, t, v, row)
	if e.plainValues && v.Fields == nil && t.Kind != types.KindBytes {
		return dst
	}
	if e.forKeys && !e.decimalComma && (t.IsNumeric() || t.Kind == types.KindBoolean) {
		return dst
	}
	end := len(dst)
	if e.decimalComma && t.IsNumeric() {
		for i := start; i < end; i++ {
			if dst[i] == '.' {
				dst[i] = ','
			}
		}
	}
	dst = e.appendText(dst, dst[start:end])
	return append(dst[:start], dst[end:]...)
}

func (e *encoder) appendText(dst, value []byte) []byte {
	if !e.needsQuotes(value) {
		return append(dst, value...)
	}
	if e.quote == none {
		for _, c := range value {
			if e.special[c] && e.escape != none {
				dst = append(dst, e.escape)
			}
			dst = append(dst, c)
		}
		return dst
	}
	dst = append(dst, e.quote)
	for _, c := range value {
		if c == e.quote || c == e.escape && c != none {
			dst = append(dst, c)
		}
		dst = append(dst, c)
	}
	return append(dst, e.quote)
}

// needsQuotes reports whether value would read back as something else without them.
func (e *encoder) needsQuotes(value []byte) bool {
	if e.forKeys && e.quote != none && e.flinkQuotes(value) {
		return true
	}
	if len(value) == 0 || isSpace(value[0]) || isSpace(value[len(value)-1]) ||
		string(value) == e.null || e.comments && value[0] == '#' {
		return true
	}
	if value[0] == byteOrderMark[0] && strings.HasPrefix(text.View(value), byteOrderMark) {
		return true
	}
	for _, c := range value {
		if e.special[c] {
			return true
		}
	}
	return false
}
