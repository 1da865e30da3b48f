package text

import (
	"bytes"
	"time"

	"github.com/streamsql/streamsql/internal/types"
)

// Parsed is a time as it was written, and the text after it.
type Parsed struct {
	WallClock int64
	// Offset is east of UTC. HasOffset says whether the time was written with an offset or a zone.
	Offset    int64
	HasOffset bool
	Rest      []byte
}

// reading is the fields of a time that have been read so far.
type reading struct {
	year, month, day, yearDay, week int
	weekday                         time.Weekday
	hour, minute, second            int
	fraction                        int64
	afternoon                       bool

	offset    int64
	hasOffset bool
	zone      *time.Location
}

// firstShortYear is the first of the hundred years that SimpleDateFormat reads from two digits. In Java it is always
// 80 years ago. Here it is fixed, so that the same text always gives the same time.
const firstShortYear = 1947

// Parse reads the time at the start of text. Missing fields are those of 1970-01-01 00:00:00. It is more lenient than
// Java about widths and letter case, but takes no day or time that does not exist, other than 24:00:00.
func (l Layout) Parse(text []byte) (Parsed, bool) {
	r := reading{year: 1970}
	rest, ok := r.cutSection(l, text)
	if !ok {
		return Parsed{}, false
	}
	micros, ok := r.wallClock()
	if r.zone != nil && !r.hasOffset {
		r.offset, r.hasOffset = micros-types.Instant(micros, r.zone), true
	}
	return Parsed{WallClock: micros, Offset: r.offset, HasOffset: r.hasOffset, Rest: rest}, ok
}

func (r *reading) cutSection(parts Layout, text []byte) (rest []byte, ok bool) {
	for i := 0; i < len(parts); i++ {
		switch part := parts[i]; {
		case part.letter == 0:
			text, ok = bytes.CutPrefix(text, []byte(part.literal))
		case part.letter == '[':
			section := parts[i+1:].untilClosed()
			text, ok = r.cutOptional(section, text), true
			i += len(section) + 1
		case part.isName():
			text, ok = r.cutName(part, text)
		case part.isZone():
			text, ok = r.cutZone(text)
		default:
			text, ok = r.cutNumber(part, text, parts[i+1:].startsWithNumber())
		}
		if !ok {
			return nil, false
		}
	}
	return text, true
}

// untilClosed returns the parts before the bracket that closes the section in which they start.
func (l Layout) untilClosed() Layout {
	open := 1
	for i, part := range l {
		switch part.letter {
		case '[':
			open++
		case ']':
			open--
		}
		if open == 0 {
			return l[:i]
		}
	}
	return l
}

func (l Layout) startsWithNumber() bool {
	for len(l) > 0 && l[0].letter == '[' {
		l = l[1:]
	}
	return len(l) > 0 && l[0].isNumber()
}

// cutOptional reads all of a section or nothing.
func (r *reading) cutOptional(section Layout, text []byte) []byte {
	before := *r
	if rest, ok := r.cutSection(section, text); ok {
		return rest
	}
	*r = before
	return text
}

// cutNumber takes all the digits there are, unless another number adjoins.
func (r *reading) cutNumber(part layoutPart, text []byte, adjoins bool) (rest []byte, ok bool) {
	most, n, digits := nanoDigits, 0, 0
	if adjoins {
		most = min(part.width, most)
	}
	for ; digits < min(most, len(text)) && text[digits]-'0' <= 9; digits++ {
		n = n*10 + int(text[digits]-'0')
	}
	ok = digits > 0
	switch part.letter {
	case 'y', 'u', 'Y':
		r.year = part.fullYear(n, digits)
		ok = ok && (digits >= part.width || part.dialect == SimpleDateFormat)
	case 'M', 'L':
		r.month, ok = n, n > 0
	case 'd':
		r.day, ok = n, n > 0
	case 'D':
		r.yearDay, ok = n, n > 0 && n <= 366
	case 'w':
		r.week, ok = n, n > 0 && n <= 53
	case 'e', 'c':
		r.weekday, ok = time.Weekday(n-1), n > 0 && n <= 7
	case isoWeekday:
		r.weekday, ok = time.Weekday(n%7), n > 0 && n <= 7
	case 'H':
		r.hour = n
	case 'k':
		r.hour, ok = n%24, n >= 1 && n <= 24
	case 'h', 'K':
		r.hour, ok = n%12, ok && n <= 12
	case 'm':
		r.minute = n
	case 's':
		r.second = n
	case 'S':
		r.fraction = int64(n) * types.Second
		for range digits {
			r.fraction /= 10
		}
	case 'n':
		r.fraction = int64(n) / 1000
	case 'A':
		r.hour, r.minute, r.second, r.fraction = n/3_600_000, n/60_000%60, n/1000%60, int64(n%1000)*types.Millisecond
	case 'N':
		ok = false
	}
	return text[digits:], ok
}

func (p layoutPart) fullYear(n, digits int) int {
	switch {
	case digits == 2 && p.width <= 2 && p.dialect == SimpleDateFormat:
		return firstShortYear + (n+100-firstShortYear%100)%100
	case digits == 2 && p.width == 2:
		return 2000 + n
	default:
		return n
	}
}

// cutName takes a name in full or in short, whatever the part's width.
func (r *reading) cutName(part layoutPart, text []byte) (rest []byte, ok bool) {
	for _, part.width = range [...]int{fullWidth, fullWidth - 1} {
		for index := 0; part.name(index) != ""; index++ {
			name := part.name(index)
			if len(text) >= len(name) && bytes.EqualFold(text[:len(name)], []byte(name)) {
				return text[len(name):], r.setName(part, index)
			}
		}
	}
	return nil, false
}

func (r *reading) setName(part layoutPart, index int) (ok bool) {
	switch part.letter {
	case 'G':
		return index == 1 // a time cannot be BC
	case 'a':
		r.afternoon = index == 1
	case 'M', 'L':
		r.month = index + 1
	case 'E', 'e', 'c':
		r.weekday = time.Weekday(index)
	}
	return true
}

// cutZone takes an offset, an abbreviation or a zone's name, whichever letter stands for it.
func (r *reading) cutZone(text []byte) (rest []byte, ok bool) {
	rest = bytes.TrimLeftFunc(text, isLetter)
	switch word := View(text[:len(text)-len(rest)]); {
	case word == "":
		rest = bytes.TrimLeft(text, "+-:0123456789")
		r.offset, r.hasOffset = ParseOffset(text[:len(text)-len(rest)])
		return rest, r.hasOffset
	case word == "GMT", word == "UTC":
		rest = bytes.TrimLeft(rest, "+-:0123456789")
	case bytes.HasPrefix(rest, []byte("/")):
		rest = bytes.TrimLeftFunc(rest, func(c rune) bool { return isLetter(c) || c == '/' || c == '_' || c == '-' })
	default:
		r.offset, r.hasOffset = abbreviations[word]
		return rest, r.hasOffset
	}
	var err error
	r.zone, err = Zone(View(text[:len(text)-len(rest)]))
	return rest, err == nil
}

func (r *reading) date() (int64, bool) {
	first, ok := Midnight(r.year, 1, 1)
	switch {
	case r.yearDay > 0:
		day := first + int64(r.yearDay-1)*types.Day
		return day, ok && time.UnixMicro(day).UTC().Year() == r.year
	case r.week > 0 && r.day == 0:
		days := (r.week-1)*7 + int(r.weekday-time.UnixMicro(first).UTC().Weekday())
		day := first + int64(days)*types.Day
		return day, ok && endOfWeek(time.UnixMicro(day).UTC()).Year() == r.year
	default:
		return Midnight(r.year, max(r.month, 1), max(r.day, 1))
	}
}

func (r *reading) wallClock() (int64, bool) {
	if r.afternoon && r.hour < 12 {
		r.hour += 12
	}
	day, ok := r.date()
	clock := int64(r.hour*3600+r.minute*60+r.second)*types.Second + r.fraction
	return day + clock, ok && r.hour <= 24 && clock <= types.Day && r.minute < 60 && r.second < 60
}
