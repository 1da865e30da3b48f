package faker

import (
	"bytes"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/streamsql/streamsql/internal/text"
)

// longestScalar bounds the spelling of a number or a time.
const longestScalar = 64

// methods returns the calls that take arguments or compute something, by their normal names.
func methods(c *call) map[string]func() Generator {
	return map[string]func() Generator{
		"regexify":       c.regexify,
		"options.option": func() Generator { return c.choice(c.args) },
		"numerify":       func() Generator { return c.filled("#") },
		"letterify":      func() Generator { return c.filled("?") },
		"bothify":        func() Generator { return c.filled("#?") },
		"examplify":      c.examplify,
		"templatify":     c.templatify,
		"json":           func() Generator { return c.json(2) },
		"jsona":          func() Generator { return c.json(3) },
		"lowercase":      c.lowercase,

		"number.numberbetween": func() Generator { return c.between(0) },
		"random.nextint":       c.nextInt,
		"random.nextlong":      c.nextInt,
		"number.randomdouble":  c.randomDouble,
		"commerce.price":       c.price,
		"number.digits":        func() Generator { return c.several("#{number.digit}", 1, "") },
		"number.randomnumber":  c.randomNumber,

		"lorem.characters": func() Generator { return c.several("#{regexify '[a-z0-9]'}", 255, "") },
		"lorem.words":      func() Generator { return c.several("#{lorem.word}", 3, " ") },
		"lorem.sentence":   c.sentence,
		"lorem.paragraph":  func() Generator { return c.several("#{lorem.sentence}", 3, " ") },

		"date.past": func() Generator { return c.offset(-1) }, "date.future": func() Generator { return c.offset(1) },
		"date.birthday": c.birthday, "date.between": c.timeBetween,
		"timeanddate.past":   func() Generator { return c.offset(-1) },
		"timeanddate.future": func() Generator { return c.offset(1) },
	}
}

// filled replaces each # by a digit or each ? by a letter, which a second argument puts in upper case.
func (c *call) filled(marks string) Generator {
	if !c.takes(1, 2) {
		return Generator{}
	}
	firstLetter := byte('a')
	if c.isTrue(1) {
		firstLetter = 'A'
	}
	return edited(c.expression(c.args[0]), 1, func(dst, value []byte, at Draw) []byte {
		for _, b := range value {
			switch {
			case strings.IndexByte(marks, b) < 0:
			case b == '#':
				b = '0' + byte(at.IntN(10))
			default:
				b = firstLetter + byte(at.IntN(26))
			}
			dst = append(dst, b)
		}
		return dst
	})
}

// examplify replaces each letter and digit by another of its kind.
func (c *call) examplify() Generator {
	if !c.takes(1) {
		return Generator{}
	}
	return edited(c.expression(c.args[0]), 1, func(dst, value []byte, at Draw) []byte {
		return append(dst, bytes.Map(func(r rune) rune {
			switch {
			case unicode.IsDigit(r):
				return '0' + at.Int32N(10)
			case unicode.IsUpper(r):
				return 'A' + at.Int32N(26)
			case unicode.IsLetter(r):
				return 'a' + at.Int32N(26)
			default:
				return r
			}
		}, value)...)
	})
}

// templatify takes a text, a mark in it, and what may stand for that mark.
func (c *call) templatify() Generator {
	if len(c.args) < 3 || c.args[1] == "" {
		c.fail("it takes a text, a character in it, and the values for that character")
		return Generator{}
	}
	var parts []Generator
	filling := c.choice(c.args[2:])
	for piece := range strings.SplitSeq(c.args[0], c.args[1]) {
		parts = append(parts, filling, literal(piece))
	}
	return sequence(parts[1:]...)
}

// lowercase keeps only the letters and digits. The vocabulary makes addresses with it.
func (c *call) lowercase() Generator {
	return edited(c.choice(c.args), 1, func(dst, value []byte, _ Draw) []byte {
		for _, b := range bytes.ToLower(value) {
			if 'a' <= b && b <= 'z' || '0' <= b && b <= '9' {
				dst = append(dst, b)
			}
		}
		return dst
	})
}

// json takes a name and a value for each member. With three arguments for each, a length comes first: that of
// an array, or a negative one for a single value.
func (c *call) json(each int) Generator {
	if len(c.args)%each != 0 {
		c.fail("it takes %d arguments for each member", each)
		return Generator{}
	}
	parts, separator := []Generator{literal("{")}, ""
	for end := each; end <= len(c.args); end += each {
		value := c.expression(c.args[end-1])
		if !value.isJSON {
			value = edited(value, len(`\u0000`), func(dst, value []byte, _ Draw) []byte {
				return text.AppendJSONString(dst, value)
			})
		}
		if each == 3 && !strings.HasPrefix(c.args[end-3], "-") {
			length := c.count(end-3, 0)
			value = sequence(literal("["), repeated(value, length, length, ", "), literal("]"))
		}
		name := string(text.AppendJSONString([]byte(separator), []byte(c.args[end-2])))
		parts, separator = append(parts, literal(name+": "), value), ", "
	}
	object := sequence(append(parts, literal("}"))...)
	object.isJSON = true
	return object
}

// several repeats an expression as often as an argument says, or between what two say.
func (c *call) several(expression string, fallback int, separator string) Generator {
	c.takes(0, 1, 2)
	least := c.count(0, fallback)
	return repeated(c.expression(expression), least, max(least, c.count(1, 0)), separator)
}

func (c *call) sentence() Generator {
	c.takes(0, 1, 2)
	least := max(c.count(0, 3), 1)
	words := repeated(c.expression("#{lorem.word}"), least, least+c.count(1, 5), " ")
	return edited(words, 1, func(dst, value []byte, _ Draw) []byte {
		return append(append(append(dst, bytes.ToUpper(value[:1])...), value[1:]...), '.')
	})
}

// integers gives those from least to greatest, both included.
func integers(least, greatest int64) Generator {
	return Generator{longest: longestScalar, Append: func(dst []byte, at Draw) []byte {
		offset := at.Uint64()
		if span := uint64(greatest-least) + 1; span != 0 {
			offset = at.Uint64N(span)
		}
		return strconv.AppendInt(dst, least+int64(offset), 10)
	}}
}

// between leaves out the greater bound, unless it equals the lesser or included is 1.
func (c *call) between(included int64) Generator {
	c.takes(2)
	a, b := c.integer(0, 0, math.MinInt64, math.MaxInt64), c.integer(1, 0, math.MinInt64, math.MaxInt64)
	if a == b {
		return integers(a, a)
	}
	return integers(min(a, b), max(a, b)-1+included)
}

func (c *call) nextInt() Generator {
	if c.takes(0, 1, 2) && len(c.args) == 2 {
		return c.between(1)
	}
	return integers(0, c.integer(0, math.MaxInt32, 1, math.MaxInt64)-1)
}

// randomNumber has up to so many digits, or with a second argument exactly so many.
func (c *call) randomNumber() Generator {
	c.takes(0, 1, 2)
	limit := int64(math.Pow10(int(c.integer(0, 9, 1, 18))))
	if c.isTrue(1) {
		return integers(limit/10, limit-1)
	}
	return integers(0, limit-1)
}

func fractions(places int, least, greatest float64) Generator {
	return Generator{longest: longestScalar, Append: func(dst []byte, at Draw) []byte {
		return strconv.AppendFloat(dst, least+at.Float64()*(greatest-least), 'f', places, 64)
	}}
}

func (c *call) float(place int, fallback float64) float64 {
	if place >= len(c.args) {
		return fallback
	}
	value, err := strconv.ParseFloat(strings.TrimSpace(c.args[place]), 64)
	if err != nil || math.IsNaN(value) || math.Abs(value) > math.MaxInt64 {
		c.fail("argument %d must be a number of at most 19 digits", place+1)
	}
	return value
}

func (c *call) randomDouble() Generator {
	c.takes(3)
	return fractions(int(c.integer(0, 0, 0, 38)), c.float(1, 0), c.float(2, 0))
}

func (c *call) price() Generator {
	c.takes(0, 2)
	return fractions(2, c.float(0, 0), c.float(1, 100))
}

const (
	timeLayout = "2006-01-02 15:04:05.000"
	day        = 24 * time.Hour
	// longestOffset is the most years by which a time may differ from now.
	longestOffset = 250
)

var timeUnits = map[string]time.Duration{
	"NANOSECONDS": time.Nanosecond, "MICROSECONDS": time.Microsecond, "MILLISECONDS": time.Millisecond,
	"SECONDS": time.Second, "MINUTES": time.Minute, "HOURS": time.Hour, "DAYS": day,
}

// times gives those between two that depend on the present, in whole milliseconds.
func times(bounds func(now time.Time) (a, b time.Time)) Generator {
	return Generator{longest: longestScalar, Append: func(dst []byte, at Draw) []byte {
		a, b := bounds(at.Now)
		from, to := min(a.UnixMilli(), b.UnixMilli()), max(a.UnixMilli(), b.UnixMilli())
		return time.UnixMilli(from+at.Int64N(max(to-from, 1))).In(at.Now.Location()).AppendFormat(dst, timeLayout)
	}}
}

// offset takes the most that a time is from now, perhaps the least, and their unit.
func (c *call) offset(direction time.Duration) Generator {
	if !c.takes(2, 3) {
		return Generator{}
	}
	unit := timeUnits[strings.ToUpper(c.args[len(c.args)-1])]
	if unit == 0 {
		c.fail("its last argument must be a unit from MILLISECONDS to DAYS")
		return Generator{}
	}
	most, least := c.integer(0, 0, 0, int64(longestOffset*365*day/unit)), int64(0)
	if len(c.args) == 3 {
		least = c.integer(1, 0, 0, most)
	}
	return times(func(now time.Time) (a, b time.Time) {
		return now.Add(direction * unit * time.Duration(least)), now.Add(direction * unit * time.Duration(most))
	})
}

func (c *call) birthday() Generator {
	c.takes(0, 2)
	youngest, oldest := int(c.integer(0, 18, 0, longestOffset)), int(c.integer(1, 65, 0, longestOffset))
	return times(func(now time.Time) (a, b time.Time) {
		return now.AddDate(-oldest, 0, 0), now.AddDate(-youngest, 0, 0)
	})
}

func (c *call) timeBetween() Generator {
	if !c.takes(2) {
		return Generator{}
	}
	var bounds [2]int64
	for i, arg := range c.args {
		var ok bool
		if bounds[i], ok = text.ParseTimestamp([]byte(arg), 3, nil); !ok {
			c.fail("argument %d must be a time such as 2026-01-31 12:00:00", i+1)
		}
	}
	return times(func(now time.Time) (a, b time.Time) {
		_, ahead := now.Zone()
		shift := -time.Duration(ahead) * time.Second
		return time.UnixMicro(bounds[0]).Add(shift), time.UnixMicro(bounds[1]).Add(shift)
	})
}
