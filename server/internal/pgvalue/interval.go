package pgvalue

import (
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/streamsql/streamsql/internal/decimal"
	"github.com/streamsql/streamsql/internal/types"
)

// interval is one of PostgreSQL's, with its days counted among the microseconds. Ours have one part or the other.
type interval struct{ months, micros int64 }

const intervalBytes = 16

func (i interval) appendBinary(dst []byte) []byte {
	dst = binary.BigEndian.AppendUint64(dst, uint64(i.micros%types.Day))
	dst = binary.BigEndian.AppendUint32(dst, uint32(i.micros/types.Day))
	return binary.BigEndian.AppendUint32(dst, uint32(i.months))
}

func readInterval(data []byte) (i interval, ok bool) {
	if len(data) != intervalBytes {
		return i, false
	}
	order := binary.BigEndian
	i = interval{micros: int64(order.Uint64(data)), months: int64(int32(order.Uint32(data[12:])))}
	ok = addScaled(&i.micros, strconv.Itoa(int(int32(order.Uint32(data[8:])))), types.Day)
	return i, ok
}

// appendInterval writes 1 day 02:03:04.5.
func appendInterval(dst []byte, micros int64) []byte {
	days, rest := micros/types.Day, micros%types.Day
	if days != 0 {
		dst = appendCount(dst, days, "day")
		if rest == 0 {
			return dst
		}
		dst = append(dst, ' ')
	}
	if rest < 0 {
		dst, rest = append(dst, '-'), -rest
	}
	return trimFraction(fmt.Appendf(dst, "%02d:%02d:%02d.%06d",
		rest/types.Hour, rest/types.Minute%60, rest/types.Second%60, rest%types.Second))
}

// appendMonths writes 1 year 2 mons.
func appendMonths(dst []byte, months int64) []byte {
	switch years := months / 12; {
	case months == 0:
		return appendInterval(dst, 0)
	case years == 0:
		return appendCount(dst, months, "mon")
	case months%12 == 0:
		return appendCount(dst, years, "year")
	default:
		return appendCount(append(appendCount(dst, years, "year"), ' '), months%12, "mon")
	}
}

func appendCount(dst []byte, count int64, unit string) []byte {
	dst = fmt.Appendf(dst, "%d %s", count, unit)
	if count != 1 {
		dst = append(dst, 's')
	}
	return dst
}

// intervalUnits has the length of each unit, by its name in the singular.
var intervalUnits = map[string]interval{
	"year": {months: 12}, "month": {months: 1}, "mon": {months: 1},
	"week": {micros: 7 * types.Day}, "day": {micros: types.Day}, "hour": {micros: types.Hour},
	"minute": {micros: types.Minute}, "min": {micros: types.Minute},
	"second": {micros: types.Second}, "sec": {micros: types.Second},
	"millisecond": {micros: types.Millisecond}, "microsecond": {micros: 1},
}

// parseInterval reads any number of parts such as 2 days, 1.5 hours or -02:03:04.
func parseInterval(spelled string) (i interval, ok bool) {
	words := strings.Fields(strings.ToLower(strings.ReplaceAll(spelled, ",", " ")))
	for ok = len(words) > 0; ok && len(words) > 0; words = words[1:] {
		switch number := words[0]; {
		case strings.Contains(number, ":"):
			ok = addClock(&i.micros, number)
		case len(words) == 1:
			ok = addScaled(&i.micros, number, types.Second)
		default:
			words = words[1:]
			unit, known := intervalUnits[strings.TrimSuffix(words[0], "s")]
			ok = known && addScaled(&i.micros, number, unit.micros) && addScaled(&i.months, number, unit.months)
		}
	}
	return i, ok && i.months >= math.MinInt32 && i.months <= math.MaxInt32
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
