// Package text turns SQL values into text and back. Parsing and formatting allocate nothing for
// ordinary values. Wherever a time zone is asked for, nil means UTC.
package text

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"time"
	"unicode/utf8"
	"unsafe"

	"github.com/streamsql/streamsql/internal/decimal"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// Parser appends the value that text spells to v. It appends nothing, and returns false, if text
// is not a value of its type.
type Parser func(v *vector.Vector, text []byte) bool

// NewParser returns the parser of a type. A TIMESTAMP_LTZ without an offset is read in zone.
// BYTES are taken as they are. A ROW or an interval has no spelling that can be read.
func NewParser(t types.Type, zone *time.Location) Parser {
	switch t.Kind {
	case types.KindBoolean:
		return func(v *vector.Vector, text []byte) bool {
			var value int64
			truth, ok := ParseBool(text)
			if truth {
				value = 1
			}
			return appendInt(v, value, ok)
		}
	case types.KindTinyInt, types.KindSmallInt, types.KindInt, types.KindBigInt:
		least, greatest := t.Range()
		return func(v *vector.Vector, text []byte) bool {
			value, ok := ParseInt(text)
			return appendInt(v, value, ok && value >= least && value <= greatest)
		}
	case types.KindFloat, types.KindDouble:
		bits := t.Bits()
		return func(v *vector.Vector, text []byte) bool {
			value, ok := ParseFloat(text, bits)
			if ok {
				v.AppendFloat(value)
			}
			return ok
		}
	case types.KindDecimal:
		return func(v *vector.Vector, text []byte) bool {
			value, ok := ParseDecimal(text, t.Precision, t.Scale)
			ok = ok && (!t.Whole || decimal.Places(text) == 0)
			if ok {
				v.AppendDecimal(value)
			}
			return ok
		}
	case types.KindString, types.KindBytes:
		return func(v *vector.Vector, text []byte) bool {
			ok := t.Kind == types.KindBytes || utf8.Valid(text)
			if ok {
				v.AppendBytes(text)
			}
			return ok
		}
	default:
		return newTimeParser(t, zone)
	}
}

func newTimeParser(t types.Type, zone *time.Location) Parser {
	switch t.Kind {
	case types.KindDate:
		return func(v *vector.Vector, text []byte) bool {
			value, ok := ParseDate(text)
			return appendInt(v, value, ok)
		}
	case types.KindTime:
		return func(v *vector.Vector, text []byte) bool {
			value, ok := ParseTime(text, t.Precision)
			return appendInt(v, value, ok)
		}
	case types.KindTimestamp, types.KindTimestampLTZ:
		if t.Kind == types.KindTimestamp {
			zone = nil
		}
		return func(v *vector.Vector, text []byte) bool {
			value, ok := ParseTimestamp(text, t.Precision, zone)
			return appendInt(v, value, ok)
		}
	default:
		return func(*vector.Vector, []byte) bool { return false }
	}
}

func appendInt(v *vector.Vector, value int64, ok bool) bool {
	if ok {
		v.AppendInt(value)
	}
	return ok
}

// ParseValue reads one value of type t.
func ParseValue(t types.Type, text string, zone *time.Location) (types.Value, error) {
	v := vector.New(t, 1)
	if !NewParser(t, zone)(v, []byte(text)) {
		return types.Value{}, Invalid(t, []byte(text))
	}
	return v.Value(0), nil
}

// Invalid says why a Parser of type t refused text.
func Invalid(t types.Type, text []byte) error {
	state, advice := diag.InvalidText, ""
	_, isDecimal := decimal.Parse(text, 0)
	_, isNumber := ParseFloat(text, 64)
	switch {
	case t.Whole && isDecimal && decimal.Places(text) > 0:
		const usualDigits = 18
		places := min(max(decimal.Places(text), 2), usualDigits)
		return diag.OutOfRange.Wrap(fmt.Errorf("%s has a fraction, but a DECIMAL or NUMERIC with no precision holds "+
			"only whole numbers; declare the column with a scale, as in DECIMAL(%d, %d)",
			Excerpt(text), max(usualDigits, t.Precision+places), places))
	case t.IsInteger() && isDecimal && !bytes.ContainsAny(text, ".eE"), t.IsNumeric() && !t.IsInteger() && isNumber:
		return diag.OutOfRange.Wrap(fmt.Errorf("%s is out of range for %s", Excerpt(text), t))
	case t.Kind == types.KindString:
		advice = ": it is not UTF-8"
	case t.Kind == types.KindBoolean:
		advice = ": expected true or false"
	case t.Kind == types.KindDate:
		state, advice = diag.InvalidDatetime, ": expected a date such as 2024-01-31"
	case t.Kind == types.KindTime:
		state, advice = diag.InvalidDatetime, ": expected a time such as 23:59:00"
	case t.IsTimestamp():
		state, advice = diag.InvalidDatetime, ": expected a time such as 2024-01-31 23:59:00"
	}
	return state.Wrap(fmt.Errorf("%s is not a valid %s%s", Excerpt(text), t, advice))
}

// Excerpt quotes the start of a user's text for a message, with control characters escaped.
func Excerpt(text []byte) string {
	const longest = 80
	if len(text) > longest {
		return strconv.Quote(string(bytes.ToValidUTF8(text[:longest], nil))) + "..."
	}
	return strconv.Quote(string(text))
}

// View returns text as a string without copying. The string must not outlive a change to text.
func View(text []byte) string { return unsafe.String(unsafe.SliceData(text), len(text)) }

// ParseInt reads a decimal integer with an optional sign.
func ParseInt(text []byte) (int64, bool) {
	const safeDigits = 18 // cannot overflow
	digits := text
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		digits = text[1:]
	}
	var value int64
	for _, c := range digits {
		c -= '0'
		if c > 9 {
			return 0, false
		}
		value = value*10 + int64(c)
	}
	switch {
	case len(digits) == 0:
		return 0, false
	case len(digits) > safeDigits:
		value, err := strconv.ParseInt(View(text), 10, 64)
		return value, err == nil
	case text[0] == '-':
		return -value, true
	default:
		return value, true
	}
}

// ParseFloat reads a decimal number, NaN or Infinity, as a float of 32 or 64 bits.
func ParseFloat(text []byte, bits int) (float64, bool) {
	if bits == 64 {
		if value, ok := parseShortFloat(text); ok {
			return value, true
		}
	}
	if bytes.ContainsAny(text, "xX_") { // strconv also reads Go's hexadecimal floats
		return 0, false
	}
	value, err := strconv.ParseFloat(View(text), bits)
	return value, err == nil
}

// parseShortFloat reads up to 15 digits with no exponent. They and their power of ten are exact
// doubles, so one division rounds correctly.
func parseShortFloat(text []byte) (float64, bool) {
	const exactDigits = 15
	sign := 1.0
	if len(text) > 0 && text[0] == '-' {
		sign, text = -1, text[1:]
	}
	if len(text) == 0 || len(text) > exactDigits {
		return 0, false
	}
	var digits int64
	scale := -1
	for i, c := range text {
		switch {
		case c-'0' <= 9:
			digits = digits*10 + int64(c-'0')
		case c == '.' && scale < 0 && len(text) > 1:
			scale = len(text) - i - 1
		default:
			return 0, false
		}
	}
	return sign * float64(digits) / math.Pow10(max(scale, 0)), true
}

// ParseDecimal reads a number as DECIMAL(precision, scale), rounding half away from zero.
func ParseDecimal(text []byte, precision, scale int) (decimal.Int128, bool) {
	value, ok := decimal.Parse(text, scale)
	return value, ok && value.Fits(precision)
}

// ParseBool reads true, t, yes, y or 1, or their opposites, in any case.
func ParseBool(text []byte) (value, ok bool) {
	var lower [len("false")]byte
	if len(text) > len(lower) {
		return false, false
	}
	for i, c := range text {
		if c >= 'A' && c <= 'Z' {
			c += 'a' - 'A'
		}
		lower[i] = c
	}
	switch string(lower[:len(text)]) {
	case "true", "t", "yes", "y", "1":
		return true, true
	case "false", "f", "no", "n", "0":
		return false, true
	default:
		return false, false
	}
}
