// Package json reads and writes JSON records, plain or as the change events of Debezium, Canal and Maxwell.
package json

import (
	"math"
	"time"

	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// style holds the options of writing.
type style struct {
	format.Spelling
	isoTimes  bool
	omitNulls bool
	// A MAP's entry with a NULL key is dropped, or has the key nullKey, which is in quotes.
	// Without either, its key is "null".
	dropNullKeys bool
	nullKey      []byte
}

// encoder writes the rows of a table, or the values of a ROW, as objects.
type encoder struct {
	style
	fields []types.Field
	keys   [][]byte   // each field's quoted name and colon
	nested []*encoder // for the fields that are ROWs or collections
	withOp bool
}

// NewOutput returns the encoder of a query's result as JSON Lines.
func NewOutput(fields []types.Field, zone *time.Location, withOp bool) format.Encoder {
	return newEncoder(style{Spelling: format.Spelling{Zone: zone}}, fields, withOp)
}

func newEncoder(s style, fields []types.Field, withOp bool) *encoder {
	e := &encoder{style: s, fields: fields, withOp: withOp, nested: make([]*encoder, len(fields))}
	names := format.UniqueNames(format.Names(fields, withOp))
	for i, name := range names[len(names)-len(fields):] {
		e.keys = append(e.keys, append(text.AppendJSONString(nil, []byte(name)), ':'))
		if t := fields[i].Type; t.IsNested() {
			e.nested[i] = newEncoder(s, t.Fields, false)
		}
	}
	return e
}

func (e *encoder) Header() []byte { return nil }

func (e *encoder) AppendRow(dst []byte, rows *vector.Batch, row int) []byte {
	dst = append(dst, '{')
	if e.withOp {
		dst = append(append(append(dst, `"`+format.OpColumn+`":"`...), rows.Kind(row).String()...), '"')
	}
	return e.appendMembers(dst, rows.Columns, row)
}

// appendMembers finishes an object that has been opened.
func (e *encoder) appendMembers(dst []byte, columns []*vector.Vector, row int) []byte {
	for i := range e.fields {
		if e.omitNulls && columns[i].IsNull(row) {
			continue
		}
		if dst[len(dst)-1] != '{' {
			dst = append(dst, ',')
		}
		dst = e.appendValue(append(dst, e.keys[i]...), i, columns[i], row)
	}
	return append(dst, '}')
}

func (e *encoder) appendValue(dst []byte, field int, v *vector.Vector, row int) []byte {
	switch t := &e.fields[field].Type; {
	case v.IsNull(row):
		return append(dst, "null"...)
	case t.Kind == types.KindRow:
		return e.nested[field].appendMembers(append(dst, '{'), v.Fields, row)
	case v.Storage == types.StoreList:
		return e.nested[field].appendEntries(dst, v, row)
	default:
		start := len(dst)
		dst = AppendScalar(dst, e.Spelling, t, v, row)
		if e.isoTimes && t.IsTimestamp() {
			dst[start+len(`"`+time.DateOnly)] = 'T'
		}
		return dst
	}
}

// AppendScalar spells a value that is neither NULL nor nested.
func AppendScalar(dst []byte, spelling format.Spelling, t *types.Type, v *vector.Vector, row int) []byte {
	switch {
	case t.Kind == types.KindString:
		return text.AppendJSONString(dst, v.Bytes(row))
	case t.Kind <= types.KindDecimal && (v.Storage != types.StoreFloat || isFinite(v.Floats[row])):
		return spelling.Append(dst, t, v, row)
	default:
		return append(spelling.Append(append(dst, '"'), t, v, row), '"')
	}
}

func isFinite(f float64) bool { return !math.IsNaN(f) && !math.IsInf(f, 0) }
