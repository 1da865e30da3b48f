package parquet

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"

	"github.com/google/uuid"
	pq "github.com/parquet-go/parquet-go"
	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding"
	pqformat "github.com/parquet-go/parquet-go/format"

	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/internal/decimal"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// decode returns so many values, none of them NULL, as pages keep them. They may share the memory
// of data and of scratch, and it may change both.
func (l *leaf) decode(data encoding.Values, count int, scratch *[]int64) (*vector.Vector, error) {
	v := vector.New(l.t, 0)
	switch l.column.Type().Kind() {
	case pq.Boolean:
		bits := data.Boolean()
		v.Ints = resize(scratch, min(count, 8*len(bits)))
		for i := range v.Ints {
			v.Ints[i] = int64(bits[i/8] >> (i % 8) & 1)
		}
	case pq.Int32:
		if l.isUnsigned() {
			return l.fromIntegers(widen(scratch, data.Uint32()))
		}
		return l.fromIntegers(widen(scratch, data.Int32()))
	case pq.Int64:
		return l.fromIntegers(data.Int64())
	case pq.Int96:
		return l.fromInt96(data.Int96())
	case pq.Float:
		widen(&v.Floats, data.Float())
	case pq.Double:
		v.Floats = data.Double()
	case pq.ByteArray:
		return l.fromBytes(data.ByteArray())
	case pq.FixedLenByteArray:
		packed, size := data.FixedLenByteArray()
		offsets := make([]uint32, len(packed)/size+1)
		for i := range offsets {
			offsets[i] = uint32(i * size)
		}
		return l.fromBytes(packed, offsets)
	}
	return v, nil
}

// resize gives a buffer a length, without keeping or clearing its content.
func resize[T any](buffer *[]T, length int) []T {
	if cap(*buffer) < length {
		*buffer = make([]T, length, length+length/8)
	}
	*buffer = (*buffer)[:length]
	return *buffer
}

func widen[To, From int32 | uint32 | int64 | float32 | float64](buffer *[]To, values []From) []To {
	wide := resize(buffer, len(values))
	for i, value := range values {
		wide[i] = To(value)
	}
	return wide
}

// isNarrow reports whether the leaf holds decimals as integers. They stay so in pages, and only those that are
// taken are widened.
func (l *leaf) isNarrow() bool {
	kind := l.column.Type().Kind()
	return l.t.Kind == types.KindDecimal && (kind == pq.Int32 || kind == pq.Int64)
}

// widened returns a vector of decode's in the leaf's own type.
func (l *leaf) widened(stored *vector.Vector) *vector.Vector {
	if !l.isNarrow() {
		return stored
	}
	decimals, signs := make([]decimal.Int128, len(stored.Ints)), int64(-1)
	if l.isUnsigned() {
		signs = 0
	}
	for i, value := range stored.Ints {
		decimals[i] = decimal.Int128{Hi: value >> 63 & signs, Lo: uint64(value)}
	}
	return &vector.Vector{Storage: types.StoreDecimal, Decimals: decimals, Nulls: stored.Nulls}
}

func (l *leaf) isUnsigned() bool {
	logical, ok := annotation(l.column).(*pqformat.IntType)
	return ok && !logical.IsSigned
}

func (l *leaf) fromIntegers(values []int64) (*vector.Vector, error) {
	if l.t.Kind == types.KindDecimal {
		return vector.FromInts(values), nil
	}
	var unit pqformat.TimeUnit
	switch logical := annotation(l.column).(type) {
	case *pqformat.DecimalType:
		return nil, fmt.Errorf("column %s is %s, which its integers cannot hold", l.column.Name(), logical)
	case *pqformat.TimeType:
		unit = logical.Unit
	case *pqformat.TimestampType:
		unit = logical.Unit
	case *pqformat.DateType:
	default:
		return vector.FromInts(values), nil
	}
	scale := types.Day
	switch unit.Value.(type) {
	case *pqformat.MilliSeconds:
		scale = types.Millisecond
	case *pqformat.MicroSeconds:
		scale = 1
	case *pqformat.NanoSeconds:
		scale = 1
		for i, nanos := range values {
			values[i] = types.FloorTo(nanos, 1000) / 1000
		}
	}
	least, greatest := types.MinTimestamp/scale, types.MaxTimestamp/scale
	if l.t.Kind == types.KindTime {
		least, greatest = 0, types.Day/scale-1
	}
	for i, value := range values {
		if value < least || value > greatest {
			return nil, l.timeOutOfRange()
		}
		values[i] = value * scale
	}
	return vector.FromInts(values), nil
}

func (l *leaf) fromBytes(data []byte, offsets []uint32) (*vector.Vector, error) {
	if len(offsets) == 0 {
		offsets = []uint32{0}
	}
	raw := &vector.Vector{Storage: types.StoreBytes, Data: data, Offsets: offsets}
	switch logical := annotation(l.column).(type) {
	case *pqformat.DecimalType:
		if l.t.Kind == types.KindString {
			return l.spellDecimals(raw, logical.Scale)
		}
		return l.decimals(raw)
	case *pqformat.UUIDType:
		v := vector.New(l.t, raw.Len())
		for i := range raw.Len() {
			v.AppendBytes([]byte(uuid.UUID(raw.Bytes(i)).String()))
		}
		return v, nil
	}
	if l.t.Kind != types.KindFloat {
		return raw, nil
	}
	v := vector.New(l.t, raw.Len())
	for i := range raw.Len() {
		v.AppendFloat(float16(binary.LittleEndian.Uint16(raw.Bytes(i))))
	}
	return v, nil
}

// float16 reads an IEEE 754 number of half precision: a sign, five bits of exponent and ten of fraction.
func float16(bits uint16) float64 {
	exponent, fraction := int(bits>>10&0x1f), float64(bits&0x3ff)
	var magnitude float64
	switch {
	case exponent == 0x1f && fraction > 0:
		return math.NaN()
	case exponent == 0x1f:
		magnitude = math.Inf(1)
	case exponent == 0:
		magnitude = math.Ldexp(fraction, -24)
	default:
		magnitude = math.Ldexp(0x400+fraction, exponent-25)
	}
	return math.Copysign(magnitude, float64(int16(bits)))
}

// decimals reads big-endian numbers in two's complement.
func (l *leaf) decimals(raw *vector.Vector) (*vector.Vector, error) {
	v := vector.New(l.t, raw.Len())
	for i := range raw.Len() {
		value := raw.Bytes(i)
		var sign [1]byte
		var wide [longDecimalBytes]byte
		if len(value) > 0 && value[0] >= 0x80 {
			sign[0], wide = 0xff, [longDecimalBytes]byte(allOnes)
		}
		// Any bytes before the last sixteen may only repeat the sign.
		extra := max(0, len(value)-len(wide))
		copy(wide[len(wide)-len(value)+extra:], value[extra:])
		number := decimal.Int128{Hi: int64(binary.BigEndian.Uint64(wide[:])), Lo: binary.BigEndian.Uint64(wide[8:])}
		if bytes.Count(value[:extra], sign[:]) < extra || !number.Fits(types.MaxDecimalPrecision) {
			return nil, fmt.Errorf("column %s has a number that is too large for its type, %s", l.column.Name(), l.t)
		}
		v.AppendDecimal(number)
	}
	return v, nil
}

var allOnes = bytes.Repeat([]byte{0xff}, longDecimalBytes)

// spellDecimals is decimals for those with more digits than a DECIMAL has.
func (l *leaf) spellDecimals(raw *vector.Vector, scale int32) (*vector.Vector, error) {
	const greatestScale = 1000
	if scale < 0 || scale > greatestScale {
		return nil, fmt.Errorf("column %s has the scale %d, which cannot be read", l.column.Name(), scale)
	}
	v := vector.New(types.String, raw.Len())
	for i := range raw.Len() {
		v.Data = format.AppendBigDecimal(v.Data, raw.Bytes(i), int(scale))
		v.EndBytes()
	}
	return v, nil
}

// fromInt96 reads times that are the nanoseconds of a day, in two words, and then a Julian day.
func (l *leaf) fromInt96(values []deprecated.Int96) (*vector.Vector, error) {
	const julianEpoch = 2440588
	micros := make([]int64, len(values))
	for i, value := range values {
		days, nanos := int64(int32(value[2]))-julianEpoch, int64(value[1])<<32|int64(value[0])
		micros[i] = days*types.Day + types.FloorTo(nanos, 1000)/1000
		overflows := days > math.MaxInt64/types.Day/2 || days < math.MinInt64/types.Day/2
		if overflows || micros[i] < types.MinTimestamp || micros[i] > types.MaxTimestamp {
			return nil, l.timeOutOfRange()
		}
	}
	return vector.FromInts(micros), nil
}

func (l *leaf) timeOutOfRange() error {
	if l.t.Kind == types.KindTime {
		return fmt.Errorf("column %s has a time of day outside 00:00:00 to 23:59:59", l.column.Name())
	}
	return fmt.Errorf("column %s has a time outside the years 0000 to 9999", l.column.Name())
}
