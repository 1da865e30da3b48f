package text

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/streamsql/streamsql/internal/types"
)

// Layout is a date pattern in the letters of Java's DateTimeFormatter, such as yyyy-MM-dd HH:mm:ss.
type Layout []layoutPart

// layoutPart is a letter written width times or, if letter is zero, literal text.
type layoutPart struct {
	letter  byte
	width   int
	literal string
}

const (
	layoutLetters = "yuYMLdDQwEaHkhKmsSXxZz"
	nanoDigits    = 9
)

// NewLayout reads a pattern. The result is not nil.
func NewLayout(pattern string) (Layout, error) {
	layout := Layout{}
	for rest, quoted := pattern, false; rest != "" || quoted; {
		size := 1
		switch {
		case rest == "":
			return nil, fmt.Errorf("the date pattern %s has an unclosed quote", Excerpt([]byte(pattern)))
		case strings.HasPrefix(rest, "''"):
			layout, size = append(layout, layoutPart{literal: "'"}), 2
		case rest[0] == '\'':
			quoted = !quoted
		case quoted || rest[0]|0x20 < 'a' || rest[0]|0x20 > 'z':
			layout = append(layout, layoutPart{literal: rest[:1]})
		case strings.Contains(layoutLetters, rest[:1]):
			size = len(rest) - len(strings.TrimLeft(rest, rest[:1]))
			layout = append(layout, layoutPart{letter: rest[0], width: size})
		default:
			return nil, fmt.Errorf("the date pattern %s has the unknown letter %s; put plain text in quotes, as in yyyy-MM-dd''T''HH:mm:ss",
				Excerpt([]byte(pattern)), rest[:1])
		}
		rest = rest[size:]
	}
	return layout, nil
}

// name returns how the time package spells a part that is not a number.
func (p layoutPart) name() string {
	switch letter := p.letter; {
	case (letter == 'M' || letter == 'L') && p.width >= 3:
		return [...]string{"Jan", "January"}[min(p.width-3, 1)]
	case letter == 'E':
		return [...]string{"Mon", "Monday"}[min(p.width/4, 1)]
	case letter == 'a':
		return "PM"
	case letter == 'X':
		return [...]string{"Z07", "Z0700", "Z07:00"}[min(p.width, 3)-1]
	case letter == 'x':
		return [...]string{"-07", "-0700", "-07:00"}[min(p.width, 3)-1]
	case letter == 'Z':
		return "-0700"
	case letter == 'z':
		return "MST"
	default:
		return ""
	}
}

// Append spells t.
func (l Layout) Append(dst []byte, t time.Time) []byte {
	for _, part := range l {
		if part.letter == 0 {
			dst = append(dst, part.literal...)
		} else if name := part.name(); name != "" {
			dst = t.AppendFormat(dst, name)
		} else {
			dst = appendPadded(dst, part.number(t), part.width)
		}
	}
	return dst
}

func (p layoutPart) number(t time.Time) int {
	switch p.letter {
	case 'y', 'u', 'Y':
		if p.width == 2 {
			return t.Year() % 100
		}
		return t.Year()
	case 'M', 'L':
		return int(t.Month())
	case 'd':
		return t.Day()
	case 'D':
		return t.YearDay()
	case 'Q':
		return int(t.Month()+2) / 3
	case 'w':
		_, week := t.ISOWeek()
		return week
	case 'H':
		return t.Hour()
	case 'k':
		return (t.Hour()+23)%24 + 1
	case 'h':
		return (t.Hour()+11)%12 + 1
	case 'K':
		return t.Hour() % 12
	case 'm':
		return t.Minute()
	case 's':
		return t.Second()
	default:
		fraction := t.Nanosecond()
		for digits := nanoDigits; digits > p.width; digits-- {
			fraction /= 10
		}
		return fraction
	}
}

func appendPadded(dst []byte, n, width int) []byte {
	var buffer [20]byte
	digits := strconv.AppendInt(buffer[:0], int64(n), 10)
	for range width - len(digits) {
		dst = append(dst, '0')
	}
	return append(dst, digits...)
}

// reading is the fields of a time that have been read so far.
type reading struct {
	year, month, day, yearDay, hour, minute, second int
	fraction, offset                                int64
	afternoon, hasOffset                            bool
}

// Parsed is a time as it was written, and the text after it.
type Parsed struct {
	WallClock int64
	Rest      []byte
	offset    int64
	hasOffset bool
}

// Instant returns the time, which is in zone unless it was written with an offset.
func (p Parsed) Instant(zone *time.Location) int64 {
	if p.hasOffset {
		return p.WallClock - p.offset
	}
	return types.Instant(p.WallClock, zone)
}

// Parse reads the time at the start of text. Missing fields are those of 1970-01-01 00:00:00.
func (l Layout) Parse(text []byte) (Parsed, bool) {
	r := reading{year: 1970, month: 1, day: 1}
	for i, part := range l {
		var ok bool
		switch {
		case part.letter == 0:
			text, ok = bytes.CutPrefix(text, []byte(part.literal))
		case part.name() != "":
			text, ok = r.cutName(part, text)
		default:
			adjoins := i+1 < len(l) && l[i+1].letter != 0 && l[i+1].name() == ""
			text, ok = r.cutNumber(part, text, adjoins)
		}
		if !ok {
			return Parsed{}, false
		}
	}
	micros, ok := r.wallClock()
	return Parsed{WallClock: micros, Rest: text, offset: r.offset, hasOffset: r.hasOffset}, ok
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
		if r.year = n; part.width == 2 && digits == 2 {
			r.year += 2000
		}
	case 'M', 'L':
		r.month = n
	case 'd':
		r.day = n
	case 'D':
		r.yearDay, ok = n, n > 0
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
	}
	return text[digits:], ok
}

func (r *reading) cutName(part layoutPart, text []byte) (rest []byte, ok bool) {
	rest = bytes.TrimLeftFunc(text, func(c rune) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' })
	word := string(text[:len(text)-len(rest)])
	switch part.letter {
	case 'a':
		r.afternoon = strings.EqualFold(word, "PM")
		return rest, r.afternoon || strings.EqualFold(word, "AM")
	case 'E', 'M', 'L':
		t, err := time.Parse(part.name(), word)
		if part.letter != 'E' {
			r.month = int(t.Month())
		}
		return rest, err == nil
	default:
		if word == "" {
			rest = bytes.TrimLeft(text, "+-:0123456789")
		}
		r.offset, r.hasOffset = ParseOffset(text[:len(text)-len(rest)])
		return rest, r.hasOffset
	}
}

func (r *reading) wallClock() (int64, bool) {
	if r.afternoon && r.hour < 12 {
		r.hour += 12
	}
	day, ok := Midnight(r.year, r.month, r.day)
	if r.yearDay > 0 {
		first, _ := Midnight(r.year, 1, 1)
		day = first + int64(min(r.yearDay-1, 366))*types.Day
		ok = ok && time.UnixMicro(day).UTC().Year() == r.year
	}
	clock := int64(r.hour*3600+r.minute*60+r.second)*types.Second + r.fraction
	return day + clock, ok && r.hour < 24 && r.minute < 60 && r.second < 60
}
