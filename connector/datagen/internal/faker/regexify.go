package faker

import (
	"regexp/syntax"
	"unicode/utf8"
)

// openRepeats is how many more than the least a * or a + may give.
const openRepeats = 10

// regexify gives text that matches a regular expression.
func (c *call) regexify() Generator {
	if !c.takes(1) {
		return Generator{}
	}
	parsed, err := syntax.Parse(c.args[0], syntax.Perl)
	if err != nil {
		c.fail("%v", err)
		return Generator{}
	}
	return matching(parsed)
}

// matching gives no text for an anchor.
func matching(pattern *syntax.Regexp) Generator {
	parts := make([]Generator, len(pattern.Sub))
	for i, sub := range pattern.Sub {
		parts[i] = matching(sub)
	}
	switch pattern.Op {
	case syntax.OpLiteral:
		return literal(string(pattern.Rune))
	case syntax.OpCharClass:
		return character(pattern.Rune)
	case syntax.OpAnyChar, syntax.OpAnyCharNotNL:
		return character([]rune("09AZaz"))
	case syntax.OpAlternate:
		return weighted(pattern.Sub, parts)
	case syntax.OpQuest:
		return repeated(parts[0], 0, 1, "")
	case syntax.OpStar:
		return repeated(parts[0], 0, openRepeats, "")
	case syntax.OpPlus:
		return repeated(parts[0], 1, 1+openRepeats, "")
	case syntax.OpRepeat:
		if pattern.Max < 0 {
			return repeated(parts[0], pattern.Min, pattern.Min+openRepeats, "")
		}
		return repeated(parts[0], pattern.Min, pattern.Max, "")
	default:
		return sequence(parts...)
	}
}

// weighted makes the alternatives that were written equally likely. The parser has merged those that start
// alike, as 200|201|404 becomes 20[01]|404.
func weighted(patterns []*syntax.Regexp, parts []Generator) Generator {
	var alternatives []Generator
	for i, part := range parts {
		for range merged(patterns[i]) {
			alternatives = append(alternatives, part)
		}
	}
	return oneOf(alternatives)
}

// merged returns about how many written alternatives one stands for.
func merged(pattern *syntax.Regexp) (count int) {
	switch pattern.Op {
	case syntax.OpConcat:
		return merged(pattern.Sub[len(pattern.Sub)-1])
	case syntax.OpAlternate:
		for _, sub := range pattern.Sub {
			count += merged(sub)
		}
		return count
	case syntax.OpCharClass:
		return max(len(members(pattern.Rune)), 1)
	default:
		return 1
	}
}

// members lists some of a class, which is pairs of bounds. One that reaches the end of Unicode, as [^a] does,
// gives only printable ASCII.
func members(class []rune) (runes []rune) {
	const most = 1024
	for i := 0; i < len(class); i += 2 {
		from, to := class[i], class[i+1]
		if class[len(class)-1] == utf8.MaxRune {
			from, to = max(from, ' '), min(to, '~')
		}
		for r := from; r <= to && len(runes) < most; r++ {
			runes = append(runes, r)
		}
	}
	return runes
}

func character(class []rune) Generator {
	runes := members(class)
	if len(runes) == 0 {
		return literal("")
	}
	return Generator{longest: utf8.UTFMax, Append: func(dst []byte, at Draw) []byte {
		return utf8.AppendRune(dst, runes[at.IntN(len(runes))])
	}}
}
