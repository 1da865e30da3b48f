package text

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"

	"github.com/streamsql/streamsql/internal/lazy"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// Specifier is one part of a format of java.util.Formatter: a text, or how to write an argument.
type Specifier struct {
	// Argument counts from 0, and is negative for a text.
	Argument int
	text     string
	flags    string
	// width and precision are negative if there is none.
	width, precision int
	// conversion is in lower case, and upper says that it was not.
	conversion byte
	upper      bool
}

var specifierPattern = lazy.Regexp(`^%(?:(\d{1,9})\$)?([-#+ 0,(<]*)(\d{1,9})?(?:\.(\d{1,9}))?([bBsScCdoxXeEfgGn%])`)

// flagsOf has the flags that each conversion takes.
var flagsOf = map[byte]string{
	'b': "<-", 's': "<-", 'c': "<-", 'd': "<-+ 0,(", 'o': "<-#0", 'x': "<-#0",
	'e': "<-#+ 0(", 'f': "<-#+ 0,(", 'g': "<-+ 0,(", '%': "-", 'n': "",
}

// ParsePrintf takes a format apart, and reports whether it is valid.
func ParsePrintf(format string) (parts []Specifier, ok bool) {
	next, last := 0, -1
	for format != "" {
		if plain, _, _ := strings.Cut(format, "%"); plain != "" {
			parts, format = append(parts, Specifier{Argument: -1, text: plain}), format[len(plain):]
			continue
		}
		groups := specifierPattern().FindStringSubmatch(format)
		if groups == nil {
			return nil, false
		}
		s := Specifier{Argument: -1, flags: groups[2], width: numberOrNone(groups[3])}
		s.precision, s.conversion = numberOrNone(groups[4]), strings.ToLower(groups[5])[0]
		s.upper = s.conversion != groups[5][0]
		switch {
		case s.conversion == '%':
			s.text = "%"
		case s.conversion == 'n':
			s.text = "\n"
		case s.has('<'):
			s.Argument = last
		case groups[1] != "":
			s.Argument = numberOrNone(groups[1]) - 1
		default:
			s.Argument, next = next, next+1
		}
		if !s.isValid() {
			return nil, false
		}
		if s.text == "" {
			last = s.Argument
		}
		parts, format = append(parts, s), format[len(groups[0]):]
	}
	return parts, true
}

func numberOrNone(digits string) int {
	if number, err := strconv.Atoi(digits); err == nil {
		return number
	}
	return -1
}

func (s Specifier) has(flag rune) bool { return strings.ContainsRune(s.flags, flag) }

func (s Specifier) isValid() bool {
	for _, flag := range s.flags {
		if !strings.ContainsRune(flagsOf[s.conversion], flag) || strings.Count(s.flags, string(flag)) > 1 {
			return false
		}
	}
	switch {
	case s.text == "" && s.Argument < 0,
		s.has('+') && s.has(' '), s.has('-') && s.has('0'), s.width < 0 && (s.has('-') || s.has('0')):
		return false
	case s.conversion == 'n' && s.width >= 0:
		return false
	default:
		return s.precision < 0 || strings.IndexByte("bsefg", s.conversion) >= 0
	}
}

// LeastLength returns how many characters the specifier may make of even a short argument.
func (s Specifier) LeastLength() int {
	if s.conversion == 's' || s.conversion == 'b' {
		return s.width
	}
	return max(s.width, s.precision)
}

// Text returns what a specifier without an argument stands for.
func (s Specifier) Text() string { return s.justified(s.text) }

// Format writes a value, and reports whether the conversion suits it.
func (s Specifier) Format(t types.Type, v *vector.Vector, i int) (string, bool) {
	var result string
	switch isNull := v.IsNull(i); {
	case s.conversion == 'b':
		result = s.cut(strconv.FormatBool(!isNull && (t.Kind != types.KindBoolean || v.Ints[i] != 0)))
	case isNull:
		result = s.cut("null")
	case s.conversion == 's' && v.Storage == types.StoreFloat:
		result = s.cut(string(AppendFloatAsFlink(nil, v.Floats[i], t.Bits())))
	case s.conversion == 's':
		result = s.cut(string(Append(nil, t, v, i, nil)))
	case s.conversion == 'c' && t.IsInteger() && v.Ints[i] >= 0 && v.Ints[i] <= utf8.MaxRune:
		result = string(rune(v.Ints[i]))
	case strings.IndexByte("dox", s.conversion) >= 0 && t.IsInteger():
		result = s.integer(t, v.Ints[i])
	case strings.IndexByte("efg", s.conversion) >= 0 && v.Storage == types.StoreFloat:
		result = s.fraction(strconv.FormatFloat(v.Floats[i], 'f', -1, 64))
	case strings.IndexByte("efg", s.conversion) >= 0 && t.Kind == types.KindDecimal:
		result = s.fraction(string(Append(nil, t, v, i, nil)))
	default:
		return "", false
	}
	if s.upper {
		result = cases.Upper(language.Und).String(result)
	}
	return s.justified(result), true
}

func (s Specifier) cut(text string) string {
	if s.precision < 0 || s.precision >= utf8.RuneCountInString(text) {
		return text
	}
	return string([]rune(text)[:s.precision])
}

func (s Specifier) justified(text string) string {
	padding := strings.Repeat(" ", max(s.width-utf8.RuneCountInString(text), 0))
	if s.has('-') {
		return text + padding
	}
	return padding + text
}

// integer writes a negative number in octal or hexadecimal as its type's bits.
func (s Specifier) integer(t types.Type, n int64) string {
	if s.conversion == 'd' {
		digits, negative := strings.CutPrefix(strconv.FormatInt(n, 10), "-")
		return s.signed(negative, s.grouped(digits))
	}
	base, prefix := 16, "0x"
	if s.conversion == 'o' {
		base, prefix = 8, "0"
	}
	if !s.has('#') {
		prefix = ""
	}
	_, greatest := t.Range()
	return s.filled(prefix, strconv.FormatUint(uint64(n)&(uint64(greatest)<<1|1), base), "")
}

func (s Specifier) signed(negative bool, magnitude string) string {
	switch {
	case negative && s.has('('):
		return s.filled("(", magnitude, ")")
	case negative:
		return s.filled("-", magnitude, "")
	case s.has('+'):
		return s.filled("+", magnitude, "")
	case s.has(' '):
		return s.filled(" ", magnitude, "")
	default:
		return s.filled("", magnitude, "")
	}
}

// filled puts zeros before the digits, if the specifier asks for them.
func (s Specifier) filled(before, digits, after string) string {
	if s.has('0') {
		before += strings.Repeat("0", max(s.width-len(before)-len(digits)-len(after), 0))
	}
	return before + digits + after
}

func (s Specifier) grouped(digits string) string {
	for at := len(digits) - 3; at > 0 && s.has(','); at -= 3 {
		digits = digits[:at] + "," + digits[at:]
	}
	return digits
}

// fraction takes a number in plain digits. Java rounds those, and not the binary value.
func (s Specifier) fraction(plain string) string {
	magnitude, negative := strings.CutPrefix(plain, "-")
	switch magnitude {
	case "NaN":
		return magnitude
	case "Inf", "+Inf":
		s.flags = strings.ReplaceAll(s.flags, "0", "")
		return s.signed(negative, "Infinity")
	}
	whole, places, _ := strings.Cut(magnitude, ".")
	n, precision := numeral{digits: whole + places, point: len(whole)}.trimmed(), s.precision
	if precision < 0 {
		precision = 6
	}
	switch s.conversion {
	case 'f':
		return s.signed(negative, s.fixed(n.rounded(n.point+precision), precision))
	case 'e':
		return s.signed(negative, s.scientific(n.rounded(precision+1), precision))
	}
	const leastPlainPoint = -3
	precision = max(precision, 1)
	n = n.rounded(precision)
	if n.point >= leastPlainPoint && n.point <= precision {
		return s.signed(negative, s.fixed(n, precision-n.point))
	}
	return s.signed(negative, s.scientific(n, precision-1))
}

func (s Specifier) fixed(n numeral, places int) string {
	all := strings.Repeat("0", max(1-n.point, 0)) + n.digits + strings.Repeat("0", max(n.point, 0)+places)
	point := max(n.point, 1)
	if places == 0 && !s.has('#') {
		return s.grouped(all[:point])
	}
	return s.grouped(all[:point]) + "." + all[point:point+places]
}

func (s Specifier) scientific(n numeral, places int) string {
	return fmt.Sprintf("%se%+03d", s.fixed(numeral{digits: n.digits, point: 1}, places), n.point-1)
}

// numeral is a number's digits, and how many places after the start of those its point is.
type numeral struct {
	digits string
	point  int
}

// trimmed drops leading zeros. Zero has no digits, and its point after one place.
func (n numeral) trimmed() numeral {
	digits := strings.TrimLeft(n.digits, "0")
	if digits == "" {
		return numeral{point: 1}
	}
	return numeral{digits: digits, point: n.point - len(n.digits) + len(digits)}
}

// rounded keeps so many digits, and takes a half up.
func (n numeral) rounded(kept int) numeral {
	if kept >= len(n.digits) {
		return n
	}
	if kept < 0 || n.digits[kept] < '5' {
		return numeral{digits: n.digits[:max(kept, 0)], point: n.point}.trimmed()
	}
	digits := []byte(strings.TrimRight("0"+n.digits[:kept], "9"))
	digits[len(digits)-1]++
	return numeral{digits: string(digits), point: n.point + 1}.trimmed()
}
