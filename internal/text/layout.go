package text

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/types"
)

// Dialect is one of the two Java classes whose date patterns Flink's functions take. Most letters mean the same in
// both. Names are English, and weeks are American: they start on Sunday, and the first has the 1st in it.
type Dialect uint8

const (
	// DateTimeFormatter has optional sections in brackets, and reads a year of two digits as 2000 to 2099.
	DateTimeFormatter Dialect = iota
	// SimpleDateFormat has no sections, and a single u is the day of the week.
	SimpleDateFormat
)

// dialectLetters has the supported letters of each dialect.
var dialectLetters = [...]string{
	DateTimeFormatter: "GyuYQqMLwWdDEecaHkhKmsSAnNXxZOzV",
	SimpleDateFormat:  "GyuYQqMLwWdDEecaHkhKmsSAnNXxZOzVF",
}

// Layout is a date pattern, such as yyyy-MM-dd HH:mm:ss.
type Layout []layoutPart

// layoutPart is a letter written width times, a bracket of an optional section or, if letter is zero, literal text.
type layoutPart struct {
	letter  byte
	width   int
	literal string
	dialect Dialect
}

const (
	nanoDigits = 9
	// isoWeekday stands for the u of SimpleDateFormat, which counts the days from Monday.
	isoWeekday = 'U'
	// The widths at which a name is spelled out, and at which it is only its initial.
	fullWidth, narrowWidth = 4, 5
)

// NewLayout reads a pattern. The result is not nil.
func NewLayout(pattern string, dialect Dialect) (Layout, error) {
	const mostSections = 100
	refuse := func(reason string) (Layout, error) {
		err := fmt.Errorf("the date pattern %s has %s", Excerpt([]byte(pattern)), reason)
		return nil, diag.InvalidDatetime.Wrap(err)
	}
	layout, quoted, open := Layout{}, false, 0
	for rest := pattern; rest != ""; {
		part, size := layoutPart{literal: rest[:1]}, 1
		switch c := rest[0]; {
		case strings.HasPrefix(rest, "''"):
			size = 2
		case c == '\'':
			part.literal, quoted = "", !quoted
		case quoted:
		case c == '[' && open == mostSections:
			return refuse("too many nested sections")
		case c == '[' && dialect == DateTimeFormatter:
			part, open = layoutPart{letter: c}, open+1
		case c == ']' && open > 0:
			part, open = layoutPart{letter: c}, open-1
		case !isLetter(rune(c)):
		case strings.HasPrefix(rest, "zzzz"):
			return refuse("the full name of a zone, which is not supported; write z or VV")
		case strings.IndexByte(dialectLetters[dialect], c) >= 0:
			size = len(rest) - len(strings.TrimLeft(rest, rest[:1]))
			part = newPart(c, size, dialect)
		default:
			return refuse("the unknown letter " + rest[:1] +
				"; put plain text in quotes, as in yyyy-MM-dd''T''HH:mm:ss")
		}
		layout, rest = append(layout, part), rest[size:]
	}
	if quoted {
		return refuse("an unclosed quote")
	}
	return layout, nil
}

func isLetter(c rune) bool { return c|0x20 >= 'a' && c|0x20 <= 'z' }

func newPart(letter byte, width int, dialect Dialect) layoutPart {
	part := layoutPart{letter: letter, width: width, dialect: dialect}
	switch {
	case dialect != SimpleDateFormat:
	case letter == 'u' && width == 1:
		part.letter = isoWeekday
	case letter == 'G', letter == 'Z':
		part.width = 1
	case part.isName():
		part.width = min(width, fullWidth)
	}
	return part
}

func (p layoutPart) isZone() bool { return strings.IndexByte("XxZOzV", p.letter) >= 0 }

// isName reports whether a part is spelled in words.
func (p layoutPart) isName() bool {
	switch p.letter {
	case 'G', 'E', 'a':
		return true
	case 'Q', 'q', 'M', 'L', 'e', 'c':
		return p.width >= 3
	default:
		return false
	}
}

func (p layoutPart) isNumber() bool { return isLetter(rune(p.letter)) && !p.isName() && !p.isZone() }

// HasZone reports whether the layout has a time zone or an offset.
func (l Layout) HasZone() bool { return slices.ContainsFunc(l, layoutPart.isZone) }

// Append spells a wall clock time. The zone and offset are those of zoned, which is not used otherwise.
func (l Layout) Append(dst []byte, wallClock int64, zoned time.Time) []byte {
	t := time.UnixMicro(wallClock).UTC()
	for _, part := range l {
		switch {
		case !isLetter(rune(part.letter)):
			dst = append(dst, part.literal...)
		case part.isName():
			dst = append(dst, part.name(part.nameIndex(t))...)
		case part.isZone():
			dst = part.appendZone(dst, zoned)
		default:
			dst = appendPadded(dst, part.number(t), part.width)
		}
	}
	return dst
}

// nameIndex says which of a part's names, counted from 0, a time has.
func (p layoutPart) nameIndex(t time.Time) int {
	switch p.letter {
	case 'G':
		return min(max(t.Year(), 0), 1)
	case 'a':
		return t.Hour() / 12
	case 'Q', 'q':
		return int(t.Month()-1) / 3
	case 'M', 'L':
		return int(t.Month() - 1)
	default:
		return int(t.Weekday())
	}
}

// name returns one of a part's names, or nothing for an index past the last.
func (p layoutPart) name(index int) string {
	var full, short string
	switch letter := p.letter; {
	case letter == 'a' && index < 2:
		return [...]string{"AM", "PM"}[index]
	case letter == 'G' && index < 2:
		full, short = [...]string{"Before Christ", "Anno Domini"}[index], [...]string{"BC", "AD"}[index]
	case letter|0x20 == 'q' && index < 4:
		full = [...]string{"1st quarter", "2nd quarter", "3rd quarter", "4th quarter"}[index]
		short = [...]string{"Q1", "Q2", "Q3", "Q4"}[index]
	case (letter == 'M' || letter == 'L') && index < 12:
		full = time.Month(index + 1).String()
		short = full[:3]
	case (letter|0x20 == 'e' || letter == 'c') && index < 7:
		full = time.Weekday(index).String()
		short = full[:3]
	default:
		return ""
	}
	switch p.width {
	case fullWidth:
		return full
	case narrowWidth:
		return full[:1]
	default:
		return short
	}
}

func (p layoutPart) appendZone(dst []byte, t time.Time) []byte {
	name, offset := t.Zone()
	switch letter := p.letter; {
	case letter == 'z':
		return append(dst, name...)
	case letter == 'V':
		return append(dst, t.Location().String()...)
	case letter == 'O', letter == 'Z' && p.width == fullWidth:
		if offset == 0 {
			return append(dst, "GMT"...)
		}
		spelling := t.Format("-07:00")
		if p.width < fullWidth {
			spelling = strings.TrimSuffix(spelling[:1]+strings.TrimPrefix(spelling[1:], "0"), ":00")
		}
		return append(append(dst, "GMT"...), spelling...)
	case offset == 0 && (letter == 'X' || letter == 'Z' && p.width > fullWidth):
		return append(dst, 'Z')
	case p.width == 1 && letter != 'Z' && (offset%3600 == 0 || p.dialect == SimpleDateFormat):
		return t.AppendFormat(dst, "-07")
	case p.width > fullWidth, p.width == 3 && letter != 'Z':
		return t.AppendFormat(dst, "-07:00")
	default:
		return t.AppendFormat(dst, "-0700")
	}
}

// endOfWeek returns the Saturday of a time's week. The week belongs to the year of that day.
func endOfWeek(t time.Time) time.Time { return t.AddDate(0, 0, int(time.Saturday-t.Weekday())) }

func (p layoutPart) year(t time.Time) int {
	year := t.Year()
	switch {
	case p.letter == 'Y':
		year = endOfWeek(t).Year()
	case p.letter == 'y' && year < 1:
		year = 1 - year // y counts the years of the era, and the year 0 is 1 BC
	}
	if p.width == 2 {
		return year % 100
	}
	return year
}

func (p layoutPart) number(t time.Time) int {
	switch p.letter {
	case 'y', 'u', 'Y':
		return p.year(t)
	case 'Q', 'q', 'M', 'L', 'e', 'c':
		return p.nameIndex(t) + 1
	case 'w':
		return (endOfWeek(t).YearDay() + 6) / 7
	case 'W':
		return (t.Day() + int(time.Saturday-t.Weekday()) + 6) / 7
	case 'F':
		return (t.Day() + 6) / 7
	case 'd':
		return t.Day()
	case 'D':
		return t.YearDay()
	case isoWeekday:
		return int(t.Weekday()+6)%7 + 1
	default:
		return p.clockNumber(t)
	}
}

func (p layoutPart) clockNumber(t time.Time) int {
	switch p.letter {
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
	case 'A':
		return int(sinceMidnight(t).Milliseconds())
	case 'N':
		return int(sinceMidnight(t))
	case 'n':
		return t.Nanosecond()
	default:
		fraction := t.Nanosecond()
		for digits := nanoDigits; digits > p.width; digits-- {
			fraction /= 10
		}
		return fraction
	}
}

func sinceMidnight(t time.Time) time.Duration {
	return time.Duration(t.UnixMicro()-types.FloorTo(t.UnixMicro(), types.Day)) * time.Microsecond
}

func appendPadded(dst []byte, n, width int) []byte {
	var buffer [20]byte
	digits := strconv.AppendInt(buffer[:0], int64(n), 10)
	for range width - len(digits) {
		dst = append(dst, '0')
	}
	return append(dst, digits...)
}
