package pgtypes

import (
	"bytes"
	"encoding/hex"
	"math"
	"strconv"
	"strings"

	"github.com/streamsql/streamsql/internal/decimal"
	"github.com/streamsql/streamsql/internal/types"
)

// AppendBytea reads \x and hexadecimal digits, or else bytes among which \\ and \101 are escapes.
func AppendBytea(dst, spelled []byte) (_ []byte, ok bool) {
	if digits, isHex := bytes.CutPrefix(spelled, []byte(`\x`)); isHex {
		decoded, err := hex.AppendDecode(dst, digits)
		return decoded, err == nil
	}
	for i := 0; i < len(spelled); i++ {
		switch {
		case spelled[i] != '\\':
			dst = append(dst, spelled[i])
		case i+1 < len(spelled) && spelled[i+1] == '\\':
			dst, i = append(dst, '\\'), i+1
		default:
			const octalDigits = 3
			digits := spelled[i+1 : min(i+1+octalDigits, len(spelled))]
			code, err := strconv.ParseUint(string(digits), 8, 8)
			if err != nil || len(digits) < octalDigits {
				return nil, false
			}
			dst, i = append(dst, byte(code)), i+octalDigits
		}
	}
	return dst, true
}

// intervalUnits has the length of each unit, by its name in the singular.
var intervalUnits = map[string]struct{ months, micros int64 }{
	"year": {months: 12}, "month": {months: 1}, "mon": {months: 1},
	"week": {micros: 7 * types.Day}, "day": {micros: types.Day}, "hour": {micros: types.Hour},
	"minute": {micros: types.Minute}, "min": {micros: types.Minute},
	"second": {micros: types.Second}, "sec": {micros: types.Second},
	"millisecond": {micros: types.Millisecond}, "microsecond": {micros: 1},
}

// ParseInterval reads any number of parts such as 2 days, 1.5 hours or -02:03:04, each with its own sign. Days count
// among the microseconds.
func ParseInterval(spelled string) (months, micros int64, ok bool) {
	words := strings.Fields(strings.ToLower(strings.ReplaceAll(spelled, ",", " ")))
	for ok = len(words) > 0; ok && len(words) > 0; words = words[1:] {
		switch number := words[0]; {
		case strings.Contains(number, ":"):
			ok = addClock(&micros, number)
		case len(words) == 1:
			ok = addScaled(&micros, number, types.Second)
		default:
			words = words[1:]
			unit, known := intervalUnits[strings.TrimSuffix(words[0], "s")]
			ok = known && addScaled(&micros, number, unit.micros) && addScaled(&months, number, unit.months)
		}
	}
	return months, micros, ok && months >= math.MinInt32 && months <= math.MaxInt32
}

func addClock(micros *int64, clock string) bool {
	unit := types.Hour
	unsigned, negative := strings.CutPrefix(clock, "-")
	if negative {
		unit = -unit
	}
	parts := strings.Split(unsigned, ":")
	for _, part := range parts {
		if !addScaled(micros, part, unit) {
			return false
		}
		unit /= 60
	}
	return len(parts) <= 3
}

// addScaled adds a number of units to a total, unless it is no number or the total overflows.
func addScaled(total *int64, number string, unit int64) bool {
	const places = 9
	count, isNumber := decimal.Parse([]byte(number), places)
	product, fits := decimal.Multiply(count, places, decimal.FromInt64(unit), 0, 0)
	sum, isSmall := product.Plus(decimal.FromInt64(*total)).Int64()
	*total = sum
	return isNumber && fits && isSmall
}
