package text

import (
	"time"

	"github.com/streamsql/streamsql/internal/types"
)

// ParseDate reads a date such as 2024-01-31, as the microseconds of its midnight.
func ParseDate(text []byte) (int64, bool) {
	date, rest, ok := cutDate(text)
	return date, ok && len(rest) == 0
}

// ParseTime reads a time of day such as 23:59, 23:59:01 or 23:59:01.5, truncated to precision.
func ParseTime(text []byte, precision int) (int64, bool) {
	clock, rest, ok := cutClock(text, precision)
	return clock, ok && len(rest) == 0
}

// ParseTimestamp reads a date, then optionally a space or T and a time of day, and then optionally
// Z, UTC or an offset. Without those the time is in zone. The result is truncated to precision.
func ParseTimestamp(text []byte, precision int, zone *time.Location) (int64, bool) {
	micros, rest, ok := cutTimestamp(text, precision)
	switch {
	case !ok:
		return 0, false
	case len(rest) > 0:
		var offset int64
		offset, ok = ParseOffset(rest)
		micros -= offset
	case zone != nil:
		micros = types.Instant(micros, zone)
	}
	return micros, ok && micros >= types.MinTimestamp && micros <= types.MaxTimestamp
}

// ParseWritten reads what ParseTimestamp does, and keeps the wall clock apart from the offset.
func ParseWritten(text []byte, precision int) (Parsed, bool) {
	micros, rest, ok := cutTimestamp(text, precision)
	offset, hasOffset := ParseOffset(rest)
	return Parsed{WallClock: micros, Offset: offset, HasOffset: hasOffset}, ok && (hasOffset || len(rest) == 0)
}

func cutTimestamp(text []byte, precision int) (micros int64, rest []byte, ok bool) {
	micros, rest, ok = cutDate(text)
	switch {
	case !ok || len(rest) == 0:
		return micros, rest, ok
	case rest[0] != ' ' && rest[0]|0x20 != 't':
		return 0, nil, false
	}
	clock, rest, ok := cutClock(rest[1:], precision)
	return micros + clock, rest, ok
}

// ParseOffset reads Z, UTC, +01, +0100 or +01:00, after an optional space, as microseconds east of UTC.
func ParseOffset(text []byte) (int64, bool) {
	if len(text) > 0 && text[0] == ' ' {
		text = text[1:]
	}
	if string(text) == "Z" || string(text) == "z" || string(text) == "UTC" {
		return 0, true
	}
	if len(text) < len("+01") || text[0] != '+' && text[0] != '-' {
		return 0, false
	}
	hours, minutes := pair(text[1], text[2]), 0
	switch rest := text[3:]; {
	case len(rest) == 2, len(rest) == 3 && rest[0] == ':':
		minutes = pair(rest[len(rest)-2], rest[len(rest)-1])
	case len(rest) != 0:
		return 0, false
	}
	offset := int64(hours)*types.Hour + int64(minutes)*types.Minute
	if text[0] == '-' {
		offset = -offset
	}
	return offset, hours <= 18 && minutes < 60
}

// notNumber stands for a field that is not digits. It is out of range for every field.
const notNumber = 1 << 16

func pair(tens, ones byte) int {
	tens, ones = tens-'0', ones-'0'
	if tens > 9 || ones > 9 {
		return notNumber
	}
	return int(tens)*10 + int(ones)
}

// cutField reads one or two digits.
func cutField(text []byte) (int, []byte) {
	switch {
	case len(text) == 0:
		return notNumber, nil
	case len(text) > 1 && text[1]-'0' <= 9:
		return pair(text[0], text[1]), text[2:]
	default:
		return pair('0', text[0]), text[1:]
	}
}

func cutDate(text []byte) (micros int64, rest []byte, ok bool) {
	if len(text) < len("2024-1-1") || text[4] != '-' {
		return 0, nil, false
	}
	year := pair(text[0], text[1])*100 + pair(text[2], text[3])
	var month, day int
	if len(text) >= len("2024-01-01") && text[7] == '-' && text[9]-'0' <= 9 {
		month, day, rest = pair(text[5], text[6]), pair(text[8], text[9]), text[10:]
	} else {
		month, rest = cutField(text[5:])
		if len(rest) > 0 && rest[0] == '-' {
			day, rest = cutField(rest[1:])
		}
	}
	micros, ok = Midnight(year, month, day)
	return micros, rest, ok
}

var daysBeforeMonth = [...]int{0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365}

// Midnight returns the start of a day, if the years 0000 to 9999 have such a day.
func Midnight(year, month, day int) (int64, bool) {
	if uint(year) > 9999 || uint(month-1) > 11 || day < 1 {
		return 0, false
	}
	y := uint(year)
	first, next := daysBeforeMonth[month-1], daysBeforeMonth[month]
	if y%4 == 0 && (y%100 != 0 || y%400 == 0) && month >= 2 {
		next++
		if month > 2 {
			first++
		}
	}
	days := int(y*365+(y+3)/4-(y+99)/100+(y+399)/400) + first + day - 1
	return types.MinTimestamp + int64(days)*types.Day, first+day <= next
}

func cutClock(text []byte, precision int) (micros int64, rest []byte, ok bool) {
	var hour, minute, second int
	if len(text) >= len("00:00:00") && text[2] == ':' && text[5] == ':' && text[7]-'0' <= 9 {
		hour, minute, second, rest = pair(text[0], text[1]), pair(text[3], text[4]), pair(text[6], text[7]), text[8:]
	} else {
		hour, rest = cutField(text)
		if len(rest) == 0 || rest[0] != ':' {
			return 0, nil, false
		}
		minute, rest = cutField(rest[1:])
		if len(rest) > 0 && rest[0] == ':' {
			second, rest = cutField(rest[1:])
		} else if len(rest) > 0 && rest[0] == '.' {
			return 0, nil, false
		}
	}
	micros = int64(hour*3600+minute*60+second) * types.Second
	if len(rest) > 1 && rest[0] == '.' && rest[1]-'0' <= 9 {
		n := 1
		for ; n < len(rest) && rest[n]-'0' <= 9; n++ {
			if n <= precision {
				micros += int64(rest[n]-'0') * types.Tick(n)
			}
		}
		rest = rest[n:]
	}
	return micros, rest, hour < 24 && minute < 60 && second < 60
}

func appendPair(dst []byte, n int) []byte { return append(dst, '0'+byte(n/10), '0'+byte(n%10)) }

// AppendDate spells the day of a time.
func AppendDate(dst []byte, micros int64) []byte {
	t := time.UnixMicro(micros).UTC()
	year, month, day := t.Date()
	if uint(year) > 9999 {
		return t.AppendFormat(dst, time.DateOnly)
	}
	dst = append(appendPair(appendPair(dst, year/100), year%100), '-')
	return appendPair(append(appendPair(dst, int(month)), '-'), day)
}

// AppendTime spells the time of day, with precision digits after the point.
func AppendTime(dst []byte, micros int64, precision int) []byte {
	micros -= types.FloorTo(micros, types.Day)
	seconds, fraction := int(micros/types.Second), int(micros%types.Second)
	dst = append(appendPair(dst, seconds/3600), ':')
	dst = appendPair(append(appendPair(dst, seconds/60%60), ':'), seconds%60)
	if precision == 0 {
		return dst
	}
	dst = appendPair(appendPair(appendPair(append(dst, '.'), fraction/10000), fraction/100%100), fraction%100)
	return dst[:len(dst)-types.MaxTimePrecision+precision]
}

// AppendTimestamp spells a time as 2024-01-31 23:59:00.000, with precision digits after the point.
func AppendTimestamp(dst []byte, micros int64, precision int) []byte {
	return AppendTime(append(AppendDate(dst, micros), ' '), micros, precision)
}
