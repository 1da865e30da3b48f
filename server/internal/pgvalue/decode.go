package pgvalue

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/streamsql/streamsql/connector/format/json"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/pgtypes"
	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

var errBinary = diag.InvalidBinary.Wrap(errors.New("the binary value is malformed, or out of range for its type"))

// Decoder reads the values of one column. It is not safe for concurrent use.
type Decoder struct {
	t       types.Type
	format  Format
	parse   text.Parser
	element *Decoder     // of an array
	json    *json.Values // of any nested type
	scratch []byte
}

// NewDecoder returns the decoder of a type. A TIMESTAMP_LTZ without an offset is read in zone.
func NewDecoder(t types.Type, format Format, zone *time.Location) Decoder {
	d := Decoder{t: t, format: format, parse: newParser(t, zone)}
	if pgtypes.IsArray(t) {
		d.element = new(NewDecoder(t.Element(), format, zone))
	}
	if t.IsNested() {
		d.json = json.NewValues(types.Field{Name: "value", Type: t}, zone)
	}
	return d
}

// Append adds a value to v, or NULL for nil. After an error v must not be used. A vector of maps has to be
// finished by vector.SortMaps.
func (d *Decoder) Append(v *vector.Vector, data []byte) error {
	switch {
	case data == nil:
		v.AppendNull()
		return nil
	case d.json != nil:
		return d.appendNested(v, data)
	case d.format == Binary && d.t.Kind != types.KindString:
		return d.appendBinary(v, data)
	default:
		return d.appendText(v, data)
	}
}

func (d *Decoder) appendText(v *vector.Vector, data []byte) error {
	if d.parse(v, data) || d.t.Storage() != types.StoreBytes && d.parse(v, bytes.Trim(data, spaces)) {
		return nil
	}
	return text.Invalid(d.t, data)
}

// appendNested takes an array as JSON too, which is how our own CSV has it.
func (d *Decoder) appendNested(v *vector.Vector, data []byte) error {
	trimmed := bytes.Trim(data, spaces)
	if d.element == nil || d.format == Text && bytes.HasPrefix(trimmed, []byte("[")) {
		if !json.IsContainer(trimmed) {
			return diag.InvalidText.Wrap(fmt.Errorf("%s is not JSON for a %s", text.Excerpt(data), d.t))
		}
		return diag.InvalidText.Wrap(d.json.Read(v, trimmed))
	}
	elements, err := splitArray(data, d.format)
	if err != nil {
		return err
	}
	for _, element := range elements {
		if err := d.element.Append(v.Fields[0], element); err != nil {
			return err
		}
	}
	v.EndList()
	return nil
}

func (d *Decoder) appendBinary(v *vector.Vector, data []byte) error {
	switch order, storage := binary.BigEndian, d.t.Storage(); {
	case storage == types.StoreBytes:
		v.AppendBytes(data)
	case storage == types.StoreFloat && len(data) == 4:
		v.AppendFloat(float64(math.Float32frombits(order.Uint32(data))))
	case d.t.Kind == types.KindDouble && len(data) == 8:
		v.AppendFloat(math.Float64frombits(order.Uint64(data)))
	case storage == types.StoreDecimal:
		spelled, ok := appendNumericText(d.scratch[:0], data)
		if !ok {
			return errBinary
		}
		d.scratch = spelled
		return d.appendText(v, spelled)
	default:
		value, ok := readStoredAsInt(d.t, data)
		if !ok {
			return errBinary
		}
		v.AppendInt(value)
	}
	return nil
}

func readStoredAsInt(t types.Type, data []byte) (value int64, ok bool) {
	for i, b := range data {
		value = value<<8 | int64(b)
		if i == 0 {
			value = int64(int8(b))
		}
	}
	switch t.Kind {
	case types.KindBoolean:
		return min(max(value, -value), 1), len(data) == 1
	case types.KindDate:
		return value*types.Day + epoch, len(data) == 4 &&
			value >= (types.MinTimestamp-epoch)/types.Day && value <= (types.MaxTimestamp-epoch)/types.Day
	case types.KindTime:
		return types.FloorTo(value, types.Tick(t.Precision)), len(data) == 8 && value >= 0 && value < types.Day
	case types.KindTimestamp, types.KindTimestampLTZ:
		return types.FloorTo(value+epoch, types.Tick(t.Precision)),
			len(data) == 8 && value >= types.MinTimestamp-epoch && value <= types.MaxTimestamp-epoch
	case types.KindInterval, types.KindMonthInterval:
		read, isInterval := readInterval(data)
		value, ok = read.as(t)
		return value, ok && isInterval
	default:
		least, greatest := t.Range()
		return value, t.IsInteger() && (len(data) == 2 || len(data) == 4 || len(data) == 8) &&
			value >= least && value <= greatest
	}
}

// as returns the part of an interval that a type holds, if the other is zero.
func (i interval) as(t types.Type) (int64, bool) {
	if t.Kind == types.KindMonthInterval {
		return i.months, i.micros == 0
	}
	return i.micros, i.months == 0
}

// newParser reads text as PostgreSQL does, which drops what a type has no room for: a driver sends the same
// date, time and offset whatever the column is.
func newParser(t types.Type, zone *time.Location) text.Parser {
	var read func([]byte) (int64, bool)
	switch t.Kind {
	case types.KindBytes:
		return parseBytea
	case types.KindBoolean:
		read = parseBool
	case types.KindDate:
		read = func(data []byte) (int64, bool) { return text.ParseDate(before(data, " T")) }
	case types.KindTime:
		read = func(data []byte) (int64, bool) { return text.ParseTime(before(data, " +-Z"), t.Precision) }
	case types.KindTimestamp:
		read = func(data []byte) (int64, bool) {
			written, ok := text.ParseWritten(data, t.Precision)
			return written.WallClock, ok
		}
	case types.KindInterval, types.KindMonthInterval:
		read = func(data []byte) (int64, bool) {
			months, micros, isInterval := pgtypes.ParseInterval(string(data))
			value, fits := interval{months: months, micros: micros}.as(t)
			return value, isInterval && fits
		}
	default:
		return text.NewParser(t, zone)
	}
	return func(v *vector.Vector, data []byte) bool {
		value, ok := read(data)
		if ok {
			v.AppendInt(value)
		}
		return ok
	}
}

func before(data []byte, ends string) []byte {
	if at := bytes.IndexAny(data, ends); at >= 0 {
		return data[:at]
	}
	return data
}

// ParseBool reads true and false in any of PostgreSQL's spellings.
func ParseBool(data []byte) (value, ok bool) {
	if on := bytes.EqualFold(data, []byte("on")); on || bytes.EqualFold(data, []byte("off")) {
		return on, true
	}
	return text.ParseBool(data)
}

func parseBool(data []byte) (int64, bool) {
	value, ok := ParseBool(data)
	if value {
		return 1, ok
	}
	return 0, ok
}

func parseBytea(v *vector.Vector, data []byte) bool {
	decoded, ok := pgtypes.AppendBytea(v.Data, data)
	if ok {
		v.Data = decoded
		v.EndBytes()
	}
	return ok
}

// IsUTF8 reports whether the name of an encoding, however it is spelled, is that of the only one that we speak.
func IsUTF8(encoding string) bool {
	name := strings.ToUpper(strings.NewReplacer("-", "", "_", "", "'", "").Replace(encoding))
	return name == "UTF8" || name == "UNICODE"
}
