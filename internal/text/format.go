package text

import (
	"encoding/hex"
	"math"
	"strconv"
	"time"

	"github.com/streamsql/streamsql/internal/decimal"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// Format spells one value as Append does.
func Format(t types.Type, value types.Value, zone *time.Location) string {
	return string(Append(nil, t, vector.Constant(t, value, 1), 0, zone))
}

// Append spells value i of v, which has type t, as results show it. Text is neither quoted nor
// escaped, NULL is NULL, and a TIMESTAMP_LTZ is shown in zone.
func Append(dst []byte, t types.Type, v *vector.Vector, i int, zone *time.Location) []byte {
	if v.IsNull(i) {
		return append(dst, "NULL"...)
	}
	switch t.Kind {
	case types.KindBoolean:
		return strconv.AppendBool(dst, v.Ints[i] != 0)
	case types.KindFloat, types.KindDouble:
		return AppendFloat(dst, v.Floats[i], t.Bits())
	case types.KindDecimal:
		return decimal.Append(dst, v.Decimals[i], t.Scale)
	case types.KindString:
		return append(dst, v.Bytes(i)...)
	case types.KindBytes:
		return append(hex.AppendEncode(append(dst, "x'"...), v.Bytes(i)), '\'')
	case types.KindDate:
		return AppendDate(dst, v.Ints[i])
	case types.KindTime:
		return AppendTime(dst, v.Ints[i], t.Precision)
	case types.KindTimestamp:
		return AppendTimestamp(dst, v.Ints[i], t.Precision)
	case types.KindTimestampLTZ:
		return AppendTimestamp(dst, types.WallClock(v.Ints[i], zone), t.Precision)
	case types.KindInterval:
		return appendInterval(dst, v.Ints[i])
	case types.KindMonthInterval:
		dst, months := appendSign(dst, v.Ints[i])
		return appendPair(append(strconv.AppendUint(dst, months/12, 10), '-'), int(months%12))
	case types.KindRow, types.KindArray, types.KindMap, types.KindMultiset:
		return AppendNested(dst, t, v, i, zone, Append)
	default:
		return strconv.AppendInt(dst, v.Ints[i], 10)
	}
}

// Speller is a function like Append.
type Speller func(dst []byte, t types.Type, v *vector.Vector, i int, zone *time.Location) []byte

// AppendNested spells a ROW as (1, a), an ARRAY as [1, 2], and a MAP or a MULTISET as {a=1, b=2}. The value is
// not NULL, and its parts are left to spell.
func AppendNested(dst []byte, t types.Type, v *vector.Vector, i int, zone *time.Location, spell Speller) []byte {
	brackets, between, from, to := "()", ", ", i, i+1
	if t.IsCollection() {
		brackets, between = "[]", "="
		from, to = v.Entries(i)
	}
	if t.IsKeyed() {
		brackets = "{}"
	}
	dst = append(dst, brackets[0])
	for entry := from; entry < to; entry++ {
		if entry > from {
			dst = append(dst, ", "...)
		}
		for f, field := range t.Fields {
			if f > 0 {
				dst = append(dst, between...)
			}
			dst = spell(dst, field.Type, v.Fields[f], entry, zone)
		}
	}
	return append(dst, brackets[1])
}

// AppendFloat spells a float of 32 or 64 bits in the fewest digits that read back as it, with an
// exponent only if it is very large or small; or as NaN, Infinity or -Infinity.
func AppendFloat(dst []byte, f float64, bits int) []byte {
	switch size := math.Abs(f); {
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case size >= 1e21 || size < 1e-6 && size != 0:
		return strconv.AppendFloat(dst, f, 'e', -1, bits)
	default:
		return strconv.AppendFloat(dst, f, 'f', -1, bits)
	}
}

// appendInterval spells days and a time of day, as in +1 02:00:00.000.
func appendInterval(dst []byte, micros int64) []byte {
	dst, size := appendSign(dst, micros)
	precision := 3
	if micros%types.Millisecond != 0 {
		precision = types.MaxTimePrecision
	}
	dst = append(strconv.AppendUint(dst, size/uint64(types.Day), 10), ' ')
	return AppendTime(dst, int64(size%uint64(types.Day)), precision)
}

func appendSign(dst []byte, n int64) (signed []byte, magnitude uint64) {
	if n < 0 {
		return append(dst, '-'), -uint64(n)
	}
	return append(dst, '+'), uint64(n)
}

// AppendJSONString spells text as a JSON string.
func AppendJSONString(dst, value []byte) []byte {
	const digits = "0123456789abcdef"
	dst = append(dst, '"')
	done := 0
	for i, c := range value {
		if c >= ' ' && c != '"' && c != '\\' {
			continue
		}
		dst, done = append(dst, value[done:i]...), i+1
		switch c {
		case '"', '\\':
			dst = append(dst, '\\', c)
		case '\n':
			dst = append(dst, `\n`...)
		case '\r':
			dst = append(dst, `\r`...)
		case '\t':
			dst = append(dst, `\t`...)
		default:
			dst = append(dst, '\\', 'u', '0', '0', digits[c>>4], digits[c&15])
		}
	}
	return append(append(dst, value[done:]...), '"')
}
