// Package pgvalue writes and reads values in PostgreSQL's text and binary formats, as the types that
// pgtypes gives them.
package pgvalue

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math"
	"strconv"
	"time"

	"github.com/streamsql/streamsql/connector/format/json"
	"github.com/streamsql/streamsql/internal/decimal"
	"github.com/streamsql/streamsql/internal/pgtypes"
	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// Format is a format code of the protocol.
type Format int16

// The formats.
const (
	Text Format = iota
	Binary
)

// epoch is 2000-01-01, from which the binary format counts.
const epoch = 10957 * types.Day

// Encoder writes the values of one column.
type Encoder struct {
	t       types.Type
	format  Format
	zone    *time.Location
	element *Encoder     // of an array
	json    *json.Values // of any other nested type
}

// NewEncoder returns the encoder of a type. As text, a TIMESTAMP_LTZ is shown in zone.
func NewEncoder(t types.Type, format Format, zone *time.Location) Encoder {
	e := Encoder{t: t, format: format, zone: zone}
	switch {
	case pgtypes.IsArray(t):
		e.element = new(NewEncoder(t.Element(), format, zone))
	case t.IsNested():
		e.json = json.NewValues(types.Field{Name: "value", Type: t}, zone)
	}
	return e
}

// AppendRow writes the number of columns and then each value, sized, as DataRow and binary COPY have them.
func AppendRow(dst []byte, encoders []Encoder, columns []*vector.Vector, row int) []byte {
	dst = binary.BigEndian.AppendUint16(dst, uint16(len(columns)))
	for i, column := range columns {
		dst = encoders[i].AppendSized(dst, column, row)
	}
	return dst
}

// AppendSized writes a value after its length, or a length of -1 for NULL.
func (e *Encoder) AppendSized(dst []byte, v *vector.Vector, row int) []byte {
	dst = binary.BigEndian.AppendUint32(dst, math.MaxUint32)
	if v.IsNull(row) {
		return dst
	}
	start := len(dst)
	dst = e.Append(dst, v, row)
	binary.BigEndian.PutUint32(dst[start-4:], uint32(len(dst)-start))
	return dst
}

// Append writes a value that is not NULL.
func (e *Encoder) Append(dst []byte, v *vector.Vector, row int) []byte {
	switch {
	case e.t.Kind == types.KindString:
		return append(dst, v.Bytes(row)...)
	case e.json != nil:
		return e.json.Append(dst, v, row)
	case e.t.Guise == types.Vector:
		return e.element.appendVector(dst, v, row)
	case e.format == Binary:
		return e.appendBinary(dst, v, row)
	default:
		return e.appendText(dst, v, row)
	}
}

func (e *Encoder) appendText(dst []byte, v *vector.Vector, row int) []byte {
	switch e.t.Kind {
	case types.KindBoolean:
		return append(dst, "ft"[v.Ints[row]])
	case types.KindFloat, types.KindDouble:
		return appendFloat(dst, v.Floats[row], e.t.Bits())
	case types.KindDecimal:
		return decimal.Append(dst, v.Decimals[row], e.t.Scale)
	case types.KindBytes:
		return hex.AppendEncode(append(dst, `\x`...), v.Bytes(row))
	case types.KindDate:
		return text.AppendDate(dst, v.Ints[row])
	case types.KindTime:
		return trimFraction(text.AppendTime(dst, v.Ints[row], types.MaxTimePrecision))
	case types.KindTimestamp:
		return trimFraction(text.AppendTimestamp(dst, v.Ints[row], types.MaxTimePrecision))
	case types.KindTimestampLTZ:
		wallClock := types.WallClock(v.Ints[row], e.zone)
		dst = trimFraction(text.AppendTimestamp(dst, wallClock, types.MaxTimePrecision))
		return appendOffset(dst, wallClock-v.Ints[row])
	case types.KindInterval:
		return appendInterval(dst, v.Ints[row])
	case types.KindMonthInterval:
		return appendMonths(dst, v.Ints[row])
	case types.KindArray:
		return e.element.appendTextArray(dst, v, row)
	default:
		return strconv.AppendInt(dst, v.Ints[row], 10)
	}
}

func (e *Encoder) appendBinary(dst []byte, v *vector.Vector, row int) []byte {
	order := binary.BigEndian
	switch e.t.Kind {
	case types.KindBoolean:
		return append(dst, byte(v.Ints[row]))
	case types.KindTinyInt, types.KindSmallInt:
		return order.AppendUint16(dst, uint16(v.Ints[row]))
	case types.KindInt:
		return order.AppendUint32(dst, uint32(v.Ints[row]))
	case types.KindFloat:
		return order.AppendUint32(dst, math.Float32bits(float32(v.Floats[row])))
	case types.KindDouble:
		return order.AppendUint64(dst, math.Float64bits(v.Floats[row]))
	case types.KindDecimal:
		return appendNumeric(dst, v.Decimals[row], e.t.Scale)
	case types.KindBytes:
		return append(dst, v.Bytes(row)...)
	case types.KindDate:
		return order.AppendUint32(dst, uint32((v.Ints[row]-epoch)/types.Day))
	case types.KindTimestamp, types.KindTimestampLTZ:
		return order.AppendUint64(dst, uint64(v.Ints[row]-epoch))
	case types.KindInterval:
		return interval{micros: v.Ints[row]}.appendBinary(dst)
	case types.KindMonthInterval:
		return interval{months: v.Ints[row]}.appendBinary(dst)
	case types.KindArray:
		return e.element.appendBinaryArray(dst, v, row)
	default:
		return order.AppendUint64(dst, uint64(v.Ints[row]))
	}
}

// appendFloat writes the fewest digits that read back, with an exponent where PostgreSQL has one.
func appendFloat(dst []byte, f float64, bits int) []byte {
	limit := 1e15
	if bits == 32 {
		limit = 1e6
	}
	switch size := math.Abs(f); {
	case math.IsNaN(f) || math.IsInf(f, 0):
		return text.AppendFloat(dst, f, bits)
	case size >= limit || size < 1e-4 && size > 0:
		return strconv.AppendFloat(dst, f, 'e', -1, bits)
	default:
		return strconv.AppendFloat(dst, f, 'f', -1, bits)
	}
}

// trimFraction drops the zeros that end a fraction of a second, and the point if nothing follows it.
func trimFraction(dst []byte) []byte {
	return bytes.TrimSuffix(bytes.TrimRight(dst, "0"), []byte("."))
}

// appendOffset writes +01 or -03:30, with seconds for the local mean times of old.
func appendOffset(dst []byte, offset int64) []byte {
	sign := byte('+')
	if offset < 0 {
		sign, offset = '-', -offset
	}
	dst = text.AppendTime(append(dst, sign), offset, 0)
	for range 2 {
		dst = bytes.TrimSuffix(dst, []byte(":00"))
	}
	return dst
}
