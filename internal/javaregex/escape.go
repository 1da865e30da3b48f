package javaregex

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
)

// unquote replaces each \Q..\E by escapes of the characters in it. Java too does that before it parses.
func unquote(pattern string) string {
	var plain strings.Builder
	for {
		at := strings.IndexByte(pattern, '\\')
		if at < 0 || at == len(pattern)-1 {
			return plain.String() + pattern
		}
		if pattern[at+1] != 'Q' {
			plain.WriteString(pattern[:at+2])
			pattern = pattern[at+2:]
			continue
		}
		plain.WriteString(pattern[:at])
		var quoted string
		quoted, pattern, _ = strings.Cut(pattern[at+2:], `\E`)
		for _, c := range quoted {
			fmt.Fprintf(&plain, `\x{%x}`, c)
		}
	}
}

// escapedAtom reads what follows a backslash outside a class.
func (p *parser) escapedAtom() emptiness {
	switch {
	case strings.HasPrefix(p.rest, "b{g}"), strings.HasPrefix(p.rest, "X"):
		p.fail(`\X and \b{g}, for grapheme clusters, are not supported`)
	case strings.IndexAny(p.rest, "AzZGbB") == 0:
		return p.anchor(p.next())
	case strings.IndexAny(p.rest, "123456789k") == 0:
		p.backReference()
		return sometimesEmpty
	case strings.HasPrefix(p.rest, "R"):
		p.next()
		p.write(`(?:\r\n|` + verticalSpace.String() + `)`)
	default:
		c, class := p.escape()
		if class == nil {
			class = p.anyCase(c, c)
		}
		p.write(class.String())
	}
	return neverEmpty
}

func (p *parser) backReference() {
	var group int
	if p.accept("k<") {
		name := p.until(">")
		group = p.names[name]
		if group == 0 {
			p.fail("no group before it is named %q", name)
		}
	} else {
		// A further digit belongs to the number only if that many groups have been opened.
		group = int(p.next() - '0')
		for p.rest != "" && p.rest[0]-'0' <= 9 && group*10+int(p.rest[0]-'0') <= p.groups {
			group = group*10 + int(p.next()-'0')
		}
		if group > p.groups {
			p.fail(`a back reference must be \k<name>, or the number of a group that opens before it`)
		}
	}
	p.backtracks = true
	if p.has(ignoreCase) {
		p.write(fmt.Sprintf(`(?i:\k<%d>)`, group))
	} else {
		p.write(fmt.Sprintf(`\k<%d>`, group))
	}
}

// anchor writes ^, $, or the anchor that a backslash and this letter make.
func (p *parser) anchor(letter rune) emptiness {
	lineBreak, notWithinBreak, lastBreak := p.lineBreaks().String(), "", `\n`
	if !p.has(unixLines) {
		notWithinBreak, lastBreak = `(?!(?<=\r)\n)`, `(?:\r\n|`+lineBreak+`)`
	}
	var linear, backtracking string
	switch {
	case letter == '^' && p.has(multiline):
		linear, backtracking, p.testsLines = `\A`, `(?:\A|(?<=`+lineBreak+`))(?!\z)`+notWithinBreak, true
	case letter == '$' && p.has(multiline):
		linear, backtracking, p.testsLines = `\z`, `(?=\z|`+lineBreak+`)`+notWithinBreak, true
	case letter == '$', letter == 'Z':
		linear, backtracking, p.testsLastLine = `\z`, `(?=`+lastBreak+`?\z)`+notWithinBreak, true
	case letter == '^', letter == 'A':
		linear, backtracking = `\A`, `\A`
	case letter == 'z':
		linear, backtracking = `\z`, `\z`
	case letter == 'G':
		backtracking, p.backtracks = `\G`, true
	default:
		linear, backtracking, p.testsWords = `\`+string(letter), wordBoundary(letter == 'b'), true
	}
	p.writeEach("(?:"+linear+")", "(?:"+backtracking+")")
	return sometimesEmpty
}

// wordBoundary spells \b, or \B if it is not wanted. Unlike \w, it counts the letters and digits of every script as
// parts of a word, and the accents on them too.
func wordBoundary(wanted bool) string {
	const accented = `[\p{L}\p{Nd}]\p{Mn}*`
	const before, after = `(?<=_|` + accented + `)`, `(?=[_\p{L}\p{Nd}]|(?<=` + accented + `)\p{Mn})`
	boundary := before + `(?!` + after + `)|(?!` + before + `)` + after
	if wanted {
		return boundary
	}
	return `(?!` + boundary + `)`
}

var controlEscapes = map[rune]rune{'t': '\t', 'n': '\n', 'r': '\r', 'f': '\f', 'a': '\a', 'e': 0x1b}

// escape reads what follows a backslash. That is one character or, if class is not nil, a class.
func (p *parser) escape() (c rune, class set) {
	if p.rest == "" {
		p.fail("it ends in a backslash")
		return 0, nil
	}
	switch letter := p.next(); {
	case controlEscapes[letter] != 0:
		return controlEscapes[letter], nil
	case letter == '0':
		return p.octal(), nil
	case letter == 'x' && p.accept("{"):
		return p.hexadecimal(p.until("}")), nil
	case letter == 'x':
		return p.hexadecimal(p.take(2)), nil
	case letter == 'u':
		return p.utf16(), nil
	case letter == 'c' && p.rest != "":
		return p.next() ^ 64, nil
	case strings.ContainsRune("dswhvp", letter):
		return 0, p.namedClass(letter)
	case strings.ContainsRune("DSWHVP", letter):
		return 0, p.namedClass(unicode.ToLower(letter)).complement()
	case letter == 'N':
		p.fail(`\N{..}, for a character by its name, is not supported`)
	case letter < 128 && (unicode.IsLetter(letter) || unicode.IsDigit(letter)):
		p.fail(`\%c means nothing there`, letter)
	default:
		return letter, nil
	}
	return 0, nil
}

// take returns the next n bytes, or nothing if there are fewer.
func (p *parser) take(n int) (taken string) {
	if len(p.rest) >= n {
		taken, p.rest = p.rest[:n], p.rest[n:]
	}
	return taken
}

// octal reads up to three digits, as long as they make at most 0377.
func (p *parser) octal() (c rune) {
	digits := 0
	for ; digits < 3 && c < 0o40 && p.rest != "" && p.rest[0]-'0' <= 7; digits++ {
		c = c*8 + p.next() - '0'
	}
	if digits == 0 {
		p.fail(`\0 needs an octal number after it`)
	}
	return c
}

func (p *parser) hexadecimal(digits string) rune {
	c, err := strconv.ParseUint(digits, 16, 32)
	if err != nil || c > unicode.MaxRune {
		p.fail(`a character's code is written \xhh, \uhhhh or \x{h..}`)
		return 0
	}
	return rune(c)
}

// utf16 reads the digits of a \u, and a second \u if the two are a surrogate pair.
func (p *parser) utf16() rune {
	c := p.hexadecimal(p.take(4))
	if !utf16.IsSurrogate(c) {
		return c
	}
	if p.accept(`\u`) {
		if pair := utf16.DecodeRune(c, p.hexadecimal(p.take(4))); pair != unicode.ReplacementChar {
			return pair
		}
	}
	p.fail("half of a surrogate pair is not supported")
	return 0
}
