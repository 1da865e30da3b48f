package sql

import (
	"encoding/hex"
	"math"
	"math/big"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
)

var typedLiterals = map[string]ast.LiteralKind{"DATE": ast.Date, "TIME": ast.Time, "TIMESTAMP": ast.Timestamp}

// constant reads a literal or a parameter, or returns nil if neither comes next.
func (c *cursor) constant() ast.Expr {
	pos := c.pos()
	literal := func(kind ast.LiteralKind, text string) ast.Expr {
		return &ast.Literal{Pos: pos, Kind: kind, Text: text}
	}
	switch {
	case c.kind() == stringToken:
		return literal(ast.String, c.stringValue())
	case c.kind() == numberToken:
		c.at++
		return literal(numberKind(c.text(c.at-1)), c.text(c.at-1))
	case c.kindAt(c.at+1) == numberToken && !c.isAt(c.at+2, "::") && c.accept("-"):
		c.at++
		return literal(numberKind(c.text(c.at-1)), "-"+c.text(c.at-1))
	case c.kind() == bytesToken:
		bytes, err := hex.DecodeString(unquote(c.text(c.at)[1:]))
		if err != nil {
			fail(diag.Errorf(pos, "X'..' needs pairs of hexadecimal digits"))
		}
		c.at++
		return literal(ast.Bytes, string(bytes))
	case c.accept("NULL"):
		return literal(ast.Null, "")
	case c.accept("TRUE", "FALSE"):
		return literal(ast.Boolean, strings.ToLower(c.text(c.at-1)))
	case isParameter(c.text(c.at)):
		return c.parameter()
	case c.kindAt(c.at+1) == stringToken && c.accept("DATE", "TIME", "TIMESTAMP"):
		kind := typedLiterals[c.wordAt(c.at-1)]
		return literal(kind, c.stringValue())
	}
	return c.zonedLiteral()
}

func numberKind(text string) ast.LiteralKind {
	switch {
	case strings.ContainsAny(text, "eE"):
		return ast.Double
	case strings.Contains(text, "."):
		return ast.Decimal
	}
	return ast.Integer
}

// timeUnit is a number of months or a fixed length.
type timeUnit struct {
	name   string
	months int64
	length time.Duration
}

var timeUnits = []timeUnit{
	{name: "YEAR", months: 12}, {name: "QUARTER", months: 3}, {name: "MONTH", months: 1},
	{name: "WEEK", length: 7 * 24 * time.Hour}, {name: "DAY", length: 24 * time.Hour},
	{name: "HOUR", length: time.Hour}, {name: "MINUTE", length: time.Minute}, {name: "SECOND", length: time.Second},
	{name: "MILLISECOND", length: time.Millisecond}, {name: "MICROSECOND", length: time.Microsecond},
}

// size is the unit in months or, if it has a fixed length, in microseconds.
func (u timeUnit) size() int64 { return u.months + u.length.Microseconds() }

func (u timeUnit) one(pos diag.Pos) *ast.Interval {
	return &ast.Interval{Pos: pos, Calendar: u.months > 0, Months: u.months, Length: u.length}
}

// findUnit looks up a unit's name, singular or plural.
func findUnit(word string) (timeUnit, bool) {
	word = strings.TrimSuffix(strings.ToUpper(word), "S")
	for _, unit := range timeUnits {
		if unit.name == word {
			return unit, true
		}
	}
	return timeUnit{}, false
}

func (c *cursor) isUnitAt(i int) bool {
	_, ok := findUnit(c.wordAt(i))
	return ok
}

func (c *cursor) unit() timeUnit {
	unit, ok := findUnit(c.word())
	if !ok {
		names := make([]string, len(timeUnits))
		for i, unit := range timeUnits {
			names[i] = unit.name
		}
		fail(c.expected("a unit of time").WithHint("write, for example, INTERVAL '10' SECOND").Suggest(c.word(), names))
	}
	c.at++
	c.optionalParentheses(func() { c.integer("a precision", 0, 9) })
	return unit
}

// intervalUnits reads a unit, or a range such as DAY TO SECOND.
func (c *cursor) intervalUnits() (first, last timeUnit) {
	first = c.unit()
	if !c.accept("TO") {
		return first, first
	}
	pos := c.pos()
	last = c.unit()
	if (first.months > 0) != (last.months > 0) || last.size() >= first.size() {
		fail(diag.Errorf(pos, "there is no interval of %s TO %s", first.name, last.name))
	}
	return first, last
}

// interval reads what follows INTERVAL in a constant: '5' SECOND, 5 SECONDS, '1:30' HOUR TO MINUTE
// or '1 hour 30 minutes'.
func (c *cursor) interval(pos diag.Pos) *ast.Interval {
	negative := !c.accept("+") && c.accept("-")
	amountPos, amount := c.pos(), c.text(c.at)
	if c.kind() == numberToken {
		c.at++
	} else {
		amount = strings.TrimSpace(c.stringValue())
	}
	if strings.HasPrefix(amount, "-") {
		negative = !negative
	}
	amount = strings.TrimPrefix(strings.TrimPrefix(amount, "-"), "+")

	amounts, units := spelledInterval(amount)
	if units == nil {
		first, last := c.intervalUnits()
		amounts, units = rangeInterval(amount, first, last)
	}
	total, ok := sumInterval(amounts, units)
	if !ok {
		fail(diag.Errorf(amountPos, "%s is not a valid length for this interval", excerpt(amount)).
			WithHint("write, for example, INTERVAL '10' SECOND or INTERVAL '1:30' HOUR TO MINUTE; the longest is " +
				"290 years"))
	}
	return intervalOf(pos, total, negative, units[0])
}

// intervalOf returns so many months or microseconds, whichever the unit is made of.
func intervalOf(pos diag.Pos, total int64, negative bool, unit timeUnit) *ast.Interval {
	if negative {
		total = -total
	}
	if unit.months > 0 {
		return &ast.Interval{Pos: pos, Calendar: true, Months: total}
	}
	return &ast.Interval{Pos: pos, Length: time.Duration(total) * time.Microsecond}
}

// spelledInterval splits text such as "1 hour 30 minutes". It returns nil for any other form.
func spelledInterval(text string) (amounts []string, units []timeUnit) {
	for pair := range slices.Chunk(strings.Fields(text), 2) {
		unit, ok := findUnit(pair[len(pair)-1])
		if !ok {
			return nil, nil
		}
		amounts, units = append(amounts, pair[0]), append(units, unit)
	}
	return amounts, units
}

// rangeInterval splits text such as "1 02:03" and lists the units from first to last.
func rangeInterval(text string, first, last timeUnit) (amounts []string, units []timeUnit) {
	if first == last {
		return []string{text}, []timeUnit{first}
	}
	units = slices.Clone(timeUnits[slices.Index(timeUnits, first) : slices.Index(timeUnits, last)+1])
	units = slices.DeleteFunc(units, func(unit timeUnit) bool { return unit.name == "QUARTER" })
	return strings.FieldsFunc(text, func(r rune) bool { return r == ' ' || r == ':' || r == '-' }), units
}

var intervalAmount = regexp.MustCompile(`^(\d{1,20}(\.\d{0,20})?|\.\d{1,20})$`)

// sumInterval adds up months or microseconds. It fails unless the sum is whole and fits a Duration.
func sumInterval(amounts []string, units []timeUnit) (int64, bool) {
	if len(amounts) != len(units) {
		return 0, false
	}
	total := new(big.Rat)
	for i, unit := range units {
		if !intervalAmount.MatchString(amounts[i]) || (unit.months > 0) != (units[0].months > 0) {
			return 0, false
		}
		amount, _ := new(big.Rat).SetString(amounts[i])
		total.Add(total, amount.Mul(amount, big.NewRat(unit.size(), 1)))
	}
	return total.Num().Int64(), total.IsInt() && total.Num().Cmp(big.NewInt(math.MaxInt64/int64(time.Microsecond))) <= 0
}
