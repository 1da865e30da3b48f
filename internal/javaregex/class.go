package javaregex

import (
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/streamsql/streamsql/internal/lazy"
)

var (
	lineBreaks      = spans("\n\n\r\r\u0085\u0085\u2028\u2029")
	verticalSpace   = spans("\n\r\u0085\u0085\u2028\u2029")
	horizontalSpace = union(setOf(unicode.Zs), spans("\t\t\u180e\u180e"))
)

func (p *parser) lineBreaks() set {
	if p.has(unixLines) {
		return set{{'\n', '\n'}}
	}
	return lineBreaks
}

// posixClass is how other dialects write a class inside a class. To Java it is a list of characters, which is never
// what was meant.
var posixClass = lazy.Regexp(`^\[:\^?[a-z]{4,6}:\]`)

// class reads what follows an opening bracket.
func (p *parser) class() set {
	p.enter()
	negated := strings.HasPrefix(p.rest, "^") && p.accept("^")
	// && binds less tightly than listing does, so the class is the intersection of the lists between them.
	members, list := set{}.complement(), set{}
	for isFirst := true; p.fault == nil && (isFirst || !p.accept("]")); isFirst = false {
		switch {
		case len(list) > maxOutput/8:
			p.fail("it is too large")
		case p.peek() < 0:
			p.fail("a closing ] is missing")
		case posixClass().MatchString(p.rest):
			p.fail(`%s is no class in Java; write one such as \p{Alpha}`, posixClass().FindString(p.rest))
		case p.accept("&&"):
			if isFirst || p.peek() == ']' || p.peek() == '&' {
				p.fail("&& needs characters on both sides")
			}
			members, list = members.intersection(union(list)), nil
		case p.accept("["):
			list = append(list, p.class()...)
		default:
			list = append(list, p.classMember()...)
		}
	}
	p.depth--
	members = members.intersection(union(list))
	if negated {
		return members.complement()
	}
	return members
}

// classMember reads a character, a range or a named class.
func (p *parser) classMember() set {
	first, class := p.classCharacter()
	if class != nil {
		return class
	}
	if p.peek() != '-' || len(p.rest) < 2 || p.rest[1] == ']' || p.rest[1] == '[' {
		return p.anyCase(first, first)
	}
	p.next()
	last, class := p.classCharacter()
	if class != nil || last < first {
		p.fail("the range from %q has no proper end", first)
	}
	return p.anyCase(first, max(first, last))
}

func (p *parser) classCharacter() (rune, set) {
	if p.accept(`\`) {
		return p.escape()
	}
	return p.next(), nil
}

// anyCase returns a range of characters, in either case if the flags say so. Without (?u) only ASCII has cases.
func (p *parser) anyCase(first, last rune) set {
	members, lastCased := set{{first, last}}, rune(unicode.MaxASCII)
	if !p.has(ignoreCase) {
		return members
	}
	if p.has(unicodeCase) {
		lastCased = rune(unicode.CaseRanges[len(unicode.CaseRanges)-1].Hi)
	}
	for c := first; c <= min(last, lastCased); c++ {
		for other := unicode.SimpleFold(c); other != c; other = unicode.SimpleFold(other) {
			if other <= lastCased {
				members = append(members, span{other, other})
			}
		}
	}
	return union(members)
}

// namedClass reads the class that a backslash and a small letter make.
func (p *parser) namedClass(letter rune) set {
	name := map[rune]string{'d': "Digit", 's': "Space", 'w': "Word"}[letter]
	switch {
	case letter == 'h':
		return horizontalSpace
	case letter == 'v':
		return verticalSpace
	case letter == 'p' && p.accept("{"):
		name = p.until("}")
	case letter == 'p':
		name = p.take(1)
	}
	class := p.property(name)
	if class == nil {
		p.fail(`the class \p{%.40s} is not supported; categories, scripts and POSIX names are`, name)
	}
	return class
}

// asciiClasses has the ends of the spans of the POSIX classes.
var asciiClasses = map[string]string{
	"ASCII": "\x00\x7f", "Lower": "az", "Upper": "AZ", "Alpha": "azAZ", "Digit": "09", "Alnum": "azAZ09",
	"Word": "azAZ09__", "XDigit": "09afAF", "Punct": "!/:@[`{~", "Graph": "!~", "Print": " ~",
	"Space": "\t\r  ", "Blank": "\t\t  ", "Cntrl": "\x00\x1f\x7f\x7f",
}

// unicodeProperties has the names that may follow Is, in capitals and without underscores. With (?U), the POSIX
// classes mean these too.
var unicodeProperties = sync.OnceValue(func() map[string]set {
	lower, upper := setOf(unicode.Ll, unicode.Other_Lowercase), setOf(unicode.Lu, unicode.Other_Uppercase)
	alphabetic := union(lower, upper, setOf(unicode.L, unicode.Nl, unicode.Other_Alphabetic))
	digit, space := setOf(unicode.Nd), setOf(unicode.White_Space)
	return map[string]set{
		"ALPHABETIC": alphabetic, "ALPHA": alphabetic, "LETTER": setOf(unicode.L), "DIGIT": digit,
		"LOWERCASE": lower, "LOWER": lower, "UPPERCASE": upper, "UPPER": upper, "TITLECASE": setOf(unicode.Lt),
		"WHITESPACE": space, "SPACE": space, "BLANK": union(setOf(unicode.Zs), spans("\t\t")),
		"PUNCTUATION": setOf(unicode.P), "PUNCT": setOf(unicode.P), "IDEOGRAPHIC": setOf(unicode.Ideographic),
		"CONTROL": setOf(unicode.Cc), "CNTRL": setOf(unicode.Cc), "ASCII": spans(asciiClasses["ASCII"]),
		"ALNUM": union(alphabetic, digit),
		"WORD":  union(alphabetic, digit, setOf(unicode.M, unicode.Pc, unicode.Join_Control)),
	}
})

// property returns the class \p{name}, or nil if it is not supported.
func (p *parser) property(name string) set {
	for _, prefix := range []string{"script=", "sc=", "general_category=", "gc="} {
		name = strings.TrimPrefix(name, prefix)
	}
	name, isUnicode := strings.CutPrefix(name, "Is")
	capitals := strings.ToUpper(strings.ReplaceAll(name, "_", ""))
	isOneCase := slices.Contains([]string{"LOWER", "UPPER", "LOWERCASE", "UPPERCASE", "TITLECASE"}, capitals)
	ends, isPOSIX := asciiClasses[name]
	switch {
	case name == "LC", p.has(ignoreCase) && (name == "Lu" || name == "Ll" || name == "Lt"):
		return setOf(unicode.Lu, unicode.Ll, unicode.Lt)
	case unicode.Categories[name] != nil:
		return setOf(unicode.Categories[name])
	case isPOSIX && !isUnicode && !p.has(unicodeClasses):
		if isOneCase && p.has(ignoreCase) {
			ends = asciiClasses["Alpha"]
		}
		return spans(ends)
	case isOneCase && p.has(ignoreCase):
		return union(unicodeProperties()["LOWER"], unicodeProperties()["UPPER"], setOf(unicode.Lt))
	case (isUnicode || isPOSIX) && unicodeProperties()[capitals] != nil:
		return unicodeProperties()[capitals]
	}
	for script, table := range unicode.Scripts {
		if strings.EqualFold(script, name) {
			return setOf(table)
		}
	}
	return nil
}
