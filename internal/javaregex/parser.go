package javaregex

import (
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/streamsql/streamsql/internal/lazy"
)

// Limits of a pattern.
const (
	maxNesting = 500
	maxOutput  = 4 << 20 // bytes, once its classes are spelled out
	// maxLinearCount is the most that the linear engine lets nested counts such as {5} multiply to.
	maxLinearCount = 1000
)

// traits say what a pattern has that the linear engine treats otherwise than Java.
type traits struct {
	groups     int
	backtracks bool // something that the linear engine lacks
	// repeatsEmpty is set if a part that can be empty is repeated. That changes which match is found, not whether.
	repeatsEmpty bool
	// The linear engine's anchors and word boundaries are right only for some texts.
	testsLastLine, testsLines, testsWords bool
}

// emptiness says where a part of a pattern can match the empty text.
type emptiness uint8

const (
	neverEmpty     emptiness = iota
	sometimesEmpty           // it depends on the text around it
	alwaysEmpty
)

// flags has a bit for each of Java's flag letters, at its place in flagLetters.
type flags uint8

const flagLetters = "idmsuxU"

const (
	ignoreCase flags = 1 << iota
	unixLines
	multiline
	dotAll
	unicodeCase
	comments
	unicodeClasses
)

// parser reads a pattern and writes it out for both engines. At the first fault it drops the rest of the pattern, which
// ends every loop.
type parser struct {
	rest  string
	fault error
	flags flags
	depth int
	names map[string]int // of groups
	// count is the greatest product of nested counts in the atom that was read last.
	count int

	traits
	linear, backtracking []byte
}

func (p *parser) fail(format string, args ...any) {
	if p.fault == nil {
		p.fault = fmt.Errorf(format, args...)
	}
	p.rest = ""
}

func (p *parser) has(f flags) bool { return p.flags&f != 0 }

func (p *parser) write(both string) { p.writeEach(both, both) }

func (p *parser) writeEach(linear, backtracking string) {
	p.linear, p.backtracking = append(p.linear, linear...), append(p.backtracking, backtracking...)
	if len(p.backtracking) > maxOutput {
		p.fail("it is too large")
	}
}

// peek returns the next character that counts, or -1 at the end.
func (p *parser) peek() rune {
	for p.has(comments) {
		p.rest = strings.TrimLeft(p.rest, " \t\n\v\f\r")
		if !strings.HasPrefix(p.rest, "#") {
			break
		}
		p.rest = strings.TrimLeftFunc(p.rest, func(c rune) bool { return !p.lineBreaks().has(c) })
	}
	if p.rest == "" {
		return -1
	}
	c, _ := utf8.DecodeRuneInString(p.rest)
	return c
}

// next takes one character, even if it is space or starts a comment.
func (p *parser) next() rune {
	c, size := utf8.DecodeRuneInString(p.rest)
	p.rest = p.rest[size:]
	return c
}

func (p *parser) accept(prefix string) (found bool) {
	p.peek()
	p.rest, found = strings.CutPrefix(p.rest, prefix)
	return found
}

// until takes the text before a closing character, and that character.
func (p *parser) until(closer string) string {
	inside, rest, found := strings.Cut(p.rest, closer)
	p.rest = rest
	if !found {
		p.fail("a closing %s is missing", closer)
	}
	return inside
}

func (p *parser) enter() {
	p.depth++
	if p.depth > maxNesting {
		p.fail("it is nested more than %d deep", maxNesting)
	}
}

func (p *parser) whole() emptiness {
	empty := p.alternatives()
	if p.rest != "" {
		p.fail("a ) closes no group")
	}
	return empty
}

func (p *parser) alternatives() emptiness {
	anyBranch, branch, count := neverEmpty, alwaysEmpty, 1
	for p.peek() >= 0 && p.peek() != ')' {
		if p.accept("|") {
			p.write("|")
			anyBranch, branch = max(anyBranch, branch), alwaysEmpty
			continue
		}
		branch = min(branch, p.repetition())
		count = max(count, p.count)
	}
	p.count = count
	return max(anyBranch, branch)
}

// repetition reads an atom, and the quantifier after it if there is one. Every atom is written as one that a
// quantifier can follow.
func (p *parser) repetition() emptiness {
	start := len(p.backtracking)
	p.count = 1
	empty := p.atom()
	if len(p.backtracking) == start { // it only set flags
		return empty
	}
	least, most, found := p.quantifier()
	if !found {
		return empty
	}
	if most < 0 {
		p.write(fmt.Sprintf("{%d,}", least))
	} else {
		p.write(fmt.Sprintf("{%d,%d}", least, most))
	}
	switch {
	case p.accept("?"):
		p.write("?")
	case p.accept("+"):
		p.write("+")
		p.backtracks = true
	}
	p.count = min(p.count*max(least, most, 1), maxLinearCount+1)
	p.backtracks = p.backtracks || p.count > maxLinearCount
	p.repeatsEmpty = p.repeatsEmpty || empty != neverEmpty && most != 1
	if least == 0 {
		return alwaysEmpty
	}
	return empty
}

var counts = lazy.Regexp(`^\{(\d*)(,?)(\d*)\}`)

// quantifier reads how often an atom comes. A negative most is no limit.
func (p *parser) quantifier() (least, most int, found bool) {
	switch {
	case p.accept("?"):
		return 0, 1, true
	case p.accept("*"):
		return 0, -1, true
	case p.accept("+"):
		return 1, -1, true
	}
	parts := counts().FindStringSubmatch(p.rest)
	if parts == nil || parts[0] == "{}" {
		return 0, 0, false
	}
	p.rest = p.rest[len(parts[0]):]
	number := func(digits string) int {
		n, err := strconv.ParseInt(digits, 10, 32)
		if err != nil {
			p.fail("%s is not a repetition: write {n}, {n,} or {n,m}", parts[0])
		}
		return int(n)
	}
	least = number(parts[1])
	switch {
	case parts[2] == "":
		most = least
	case parts[3] == "":
		most = -1
	default:
		most = number(parts[3])
	}
	if most >= 0 && most < least {
		p.fail("the repetition %s ends before it starts", parts[0])
	}
	return least, most, true
}

func (p *parser) atom() emptiness {
	if _, _, found := p.quantifier(); found {
		p.fail("a repetition has nothing to repeat")
		return neverEmpty
	}
	switch c := p.next(); c {
	case '(':
		return p.group()
	case '^', '$':
		return p.anchor(c)
	case '\\':
		return p.escapedAtom()
	case '[':
		p.write(p.class().String())
	case '.':
		if p.has(dotAll) {
			p.write(set{}.complement().String())
		} else {
			p.write(p.lineBreaks().complement().String())
		}
	default:
		p.write(p.anyCase(c, c).String())
	}
	return neverEmpty
}

// group reads what follows an opening parenthesis.
func (p *parser) group() emptiness {
	outer, opener, looksAround := p.flags, "(", false
	switch {
	case !p.accept("?"):
		p.groups++
	case p.accept("P<"), strings.HasPrefix(p.rest, "<") && !strings.HasPrefix(p.rest, "<=") &&
		!strings.HasPrefix(p.rest, "<!"):
		p.accept("<")
		p.nameGroup(p.until(">"))
	case p.accept(">"):
		opener, p.backtracks = "(?>", true
	case strings.IndexAny(p.rest, "<=!") == 0:
		length := strings.IndexAny(p.rest, "=!") + 1
		opener, p.rest = "(?"+p.rest[:length], p.rest[length:]
		looksAround, p.backtracks = true, true
	default:
		p.readFlags()
		if p.accept(")") {
			return alwaysEmpty // the flags hold to the end of the enclosing group
		}
		if !p.accept(":") {
			p.fail("Java has no group or flag (?%c", max(p.peek(), ' '))
		}
		opener = "(?:"
	}
	p.enter()
	p.write(opener)
	empty := p.alternatives()
	if !p.accept(")") {
		p.fail("a closing ) is missing")
	}
	p.write(")")
	p.flags, p.depth = outer, p.depth-1
	if looksAround {
		return sometimesEmpty
	}
	return empty
}

func (p *parser) nameGroup(name string) {
	if name == "" || p.names[name] != 0 {
		p.fail("each named group needs a name of its own")
	}
	p.groups++
	p.names[name] = p.groups
}

func (p *parser) readFlags() {
	for on := true; ; p.next() {
		place := strings.IndexRune(flagLetters, p.peek())
		switch {
		case on && p.peek() == '-':
			on = false
		case p.peek() == 'c':
			p.fail("the flag (?c), for canonical equivalence, is not supported")
		case place < 0:
			return
		default:
			changed := flags(1) << place
			if changed == unicodeClasses {
				changed |= unicodeCase
			}
			p.flags &^= changed
			if on {
				p.flags |= changed
			}
		}
	}
}
