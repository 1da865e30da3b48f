package jsonpath

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/streamsql/streamsql/internal/javaregex"
	"github.com/streamsql/streamsql/internal/lazy"
	"github.com/streamsql/streamsql/internal/text"
)

// condition tests the value that a filter calls @.
type condition func(s *search, current []byte) bool

// operand gives one side of a comparison, or nil.
type operand func(s *search, current []byte) []byte

var (
	operator    = lazy.Regexp(`^\s*([=!]==?|[<>]=?|(?i:[a-z]+))`)
	regex       = lazy.Regexp(`^\s*/((?:[^/\\]|\\.)*)/([imsx]*)`)
	textLiteral = lazy.Regexp(`^\s*(?:'((?:[^'\\]|\\.)*)'|"((?:[^"\\]|\\.)*)")`)
	wordLiteral = lazy.Regexp(`^\s*(true|false|null|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][-+]?\d+)?)`)
	// singleToDouble respells the inside of a text in either kind of quotes as JSON would have it.
	singleToDouble = strings.NewReplacer(`\\`, `\\`, `\"`, `\"`, `\'`, `'`, `"`, `\"`)
)

func (p *parser) alternatives() condition {
	first := p.conjunction()
	if !p.accept("||") {
		return first
	}
	rest := p.alternatives()
	return func(s *search, current []byte) bool { return first(s, current) || rest(s, current) }
}

func (p *parser) conjunction() condition {
	first := p.test()
	if !p.accept("&&") {
		return first
	}
	rest := p.conjunction()
	return func(s *search, current []byte) bool { return first(s, current) && rest(s, current) }
}

func (p *parser) test() condition {
	p.countPart()
	if p.accept("!") {
		negated := p.test()
		return func(s *search, current []byte) bool { return !negated(s, current) }
	}
	if p.accept("(") {
		inner := p.alternatives()
		p.expect(")")
		return inner
	}
	left := p.operand()
	if p.accept("=~") {
		return p.matching(left)
	}
	before := p.rest
	symbol := p.match(operator())
	if symbol == nil {
		return func(s *search, current []byte) bool { return left(s, current) != nil }
	}
	compare := comparisons[strings.ToLower(symbol[1])]
	if compare == nil {
		p.rest = before
		p.expected("a comparison")
	}
	right := p.operand()
	return func(s *search, current []byte) bool {
		return compare(s.compared(left(s, current)), s.compared(right(s, current)))
	}
}

// missing is a value that is of no type, and equals nothing.
var missing = []byte("?")

// compared never gives nil. A lax path takes what is not there for null.
func (s *search) compared(value []byte) []byte {
	switch {
	case value != nil:
		return value
	case s.lax:
		return []byte("null")
	default:
		return missing
	}
}

// matching reads a regular expression, which must match all of a text, a number or a boolean.
func (p *parser) matching(left operand) condition {
	groups := p.match(regex())
	if groups == nil {
		p.expected("a regular expression between slashes")
		return nil
	}
	pattern, err := javaregex.Compile(`\A(?` + groups[2] + ":" + groups[1] + `)\z`)
	if err != nil {
		p.fail(err)
	}
	return func(s *search, current []byte) bool {
		value := left(s, current)
		if value == nil || IsContainer(value) || value[0] == 'n' {
			return false
		}
		matches, err := pattern.Match([]byte(plain(value)))
		s.err = cmp.Or(s.err, err)
		return matches
	}
}

func (p *parser) operand() operand {
	fromRoot := p.accept("$")
	if !fromRoot && !p.accept("@") {
		constant := p.literal()
		return func(*search, []byte) []byte { return constant }
	}
	steps := p.steps(innerName())
	return func(s *search, current []byte) []byte {
		if fromRoot {
			current = s.root
		}
		return s.find(current, steps)
	}
}

// literal reads a constant, and returns it as JSON.
func (p *parser) literal() []byte {
	p.countPart()
	if p.accept("[") {
		array := []byte("[")
		for p.err == nil && !p.accept("]") {
			array = append(append(array, p.literal()...), ',')
			p.accept(",")
		}
		return closed(array, ']')
	}
	if groups := p.match(wordLiteral()); groups != nil {
		return []byte(groups[1])
	}
	if groups := p.match(textLiteral()); groups != nil {
		if quoted := []byte(`"` + singleToDouble.Replace(groups[1]+groups[2]) + `"`); json.Valid(quoted) {
			return quoted
		}
		return text.AppendJSONString(nil, []byte(groups[1]+groups[2]))
	}
	p.expected("a path or a constant")
	return nil
}

var comparisons = map[string]func(a, b []byte) bool{
	"==": equal, "!=": negated(equal), "===": identical, "!==": negated(identical),
	"<": ordered(-1), "<=": ordered(-1, 0), ">": ordered(1), ">=": ordered(0, 1),
	"in": isIn, "nin": negated(isIn),
	"subsetof": func(a, b []byte) bool { return areArrays(a, b) && !hasElement(a, b, negated(isIn)) },
	"anyof":    func(a, b []byte) bool { return areArrays(a, b) && hasElement(a, b, isIn) },
	"noneof":   func(a, b []byte) bool { return areArrays(a, b) && !hasElement(a, b, isIn) },
	"contains": func(a, b []byte) bool {
		return isIn(b, a) || a[0] == '"' && b[0] == '"' && strings.Contains(Unquote(a), Unquote(b))
	},
	"size":  func(a, b []byte) bool { return size(a) >= 0 && strconv.Itoa(size(a)) == string(b) },
	"empty": func(a, b []byte) bool { return size(a) >= 0 && strconv.FormatBool(size(a) == 0) == string(b) },
}

func negated(test func(a, b []byte) bool) func(a, b []byte) bool {
	return func(a, b []byte) bool { return !test(a, b) }
}

// plain returns a text without its quotes, and any other value as it is spelled.
func plain(value []byte) string {
	if value[0] == '"' {
		return Unquote(value)
	}
	return text.View(value)
}

// compareNumbers is exact for integers of 64 bits. It reports false unless both spell numbers.
func compareNumbers(a, b string) (order int, ok bool) {
	x, errX := strconv.ParseInt(a, 10, 64)
	y, errY := strconv.ParseInt(b, 10, 64)
	if errX == nil && errY == nil {
		return cmp.Compare(x, y), true
	}
	f, errF := strconv.ParseFloat(a, 64)
	g, errG := strconv.ParseFloat(b, 64)
	return cmp.Compare(f, g), errF == nil && errG == nil
}

// equal takes a number for equal to a text that spells it.
func equal(a, b []byte) bool {
	switch {
	case isNumber(a) || isNumber(b):
		order, ok := compareNumbers(plain(a), plain(b))
		return ok && order == 0
	case a[0] != b[0] || a[0] == missing[0]:
		return false
	case IsContainer(a):
		return bytes.Equal(AppendSorted(nil, a), AppendSorted(nil, b))
	default:
		return plain(a) == plain(b)
	}
}

func identical(a, b []byte) bool { return isNumber(a) == isNumber(b) && equal(a, b) }

// ordered makes a test of two numbers or two texts, which is true if they compare in one of some ways.
func ordered(orders ...int) func(a, b []byte) bool {
	return func(a, b []byte) bool {
		if a[0] == '"' && b[0] == '"' {
			return slices.Contains(orders, strings.Compare(Unquote(a), Unquote(b)))
		}
		order, ok := compareNumbers(text.View(a), text.View(b))
		return ok && slices.Contains(orders, order)
	}
}

func areArrays(a, b []byte) bool { return a[0] == '[' && b[0] == '[' }

func isIn(value, array []byte) bool { return array[0] == '[' && hasElement(array, value, equal) }

// hasElement reports whether a test of some element and another value is true.
func hasElement(array, other []byte, test func(element, other []byte) bool) bool {
	return slices.ContainsFunc(elements(array), func(element []byte) bool { return test(element, other) })
}

// size counts the characters of a text or the elements of an array, and is -1 for anything else.
func size(value []byte) int {
	switch value[0] {
	case '"':
		return len([]rune(Unquote(value)))
	case '[':
		return len(elements(value))
	default:
		return -1
	}
}
