package jsonpath

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/streamsql/streamsql/internal/lazy"
	"github.com/streamsql/streamsql/internal/text"
)

// maxParts bounds the steps and conditions of a path, and so how deeply it is parsed and searched.
const maxParts = 1000

var (
	pathStart = lazy.Regexp(`^\s*(?i:(lax)\s+|strict\s+)?\$`)
	// A name may hold spaces and signs, except in a filter.
	outerName    = lazy.Regexp(`^(?:"([^"]*)"|([^.\[*"]+))`)
	innerName    = lazy.Regexp(`^(?:"([^"]*)"|([^.\[*"\s()<>=!&|,]+))`)
	functionCall = lazy.Regexp(`^(\w+)\(\)`)
	quotedName   = lazy.Regexp(`^\s*(?:'([^']*)'|"([^"]*)")`)
	index        = lazy.Regexp(`^\s*(-?\d{1,9})`)
	indexRange   = lazy.Regexp(`^\s*(-?\d{1,9})?\s*:\s*(-?\d{1,9})?`)
)

// parser reads a path from the front. After a fault nothing is left to read.
type parser struct {
	rest  string
	parts int
	err   error
}

// Parse reads a path.
func Parse(spelling string) (*Path, error) {
	p := &parser{rest: strings.TrimSpace(spelling)}
	start := p.match(pathStart())
	if start == nil {
		return nil, errors.New("it must start with $, as in $.items[0].name")
	}
	p.rest = strings.TrimSpace(p.rest)
	path := &Path{Lax: start[1] != "", steps: p.steps(outerName())}
	if p.rest != "" {
		p.expected("a dot or a bracket")
	}
	return path, p.err
}

func (p *parser) fail(err error) { p.err, p.rest = cmp.Or(p.err, err), "" }

func (p *parser) expected(what string) {
	if p.rest == "" {
		p.fail(fmt.Errorf("it ends where %s is due", what))
	}
	p.fail(fmt.Errorf("expected %s at %s", what, text.Excerpt([]byte(p.rest))))
}

func (p *parser) countPart() {
	p.parts++
	if p.parts > maxParts {
		p.fail(fmt.Errorf("it has more than the limit of %d parts", maxParts))
	}
}

// match reads what a pattern matches at the front and returns its groups, or nil.
func (p *parser) match(pattern *regexp.Regexp) []string {
	groups := pattern.FindStringSubmatch(p.rest)
	if groups != nil {
		p.rest = p.rest[len(groups[0]):]
	}
	return groups
}

// accept reads a symbol, and any spaces before it, if it comes next.
func (p *parser) accept(symbol string) bool {
	rest, found := strings.CutPrefix(strings.TrimLeft(p.rest, " \t\r\n"), symbol)
	if found {
		p.rest = rest
	}
	return found
}

func (p *parser) expect(symbol string) {
	if !p.accept(symbol) {
		p.expected(strconv.Quote(symbol))
	}
}

func (p *parser) atStep() bool { return p.rest != "" && (p.rest[0] == '.' || p.rest[0] == '[') }

func (p *parser) steps(name *regexp.Regexp) (steps []step) {
	for p.atStep() {
		p.countPart()
		scans := p.accept("..")
		if scans {
			steps = append(steps, step{follow: scan, many: true})
		}
		p.rest = strings.TrimPrefix(p.rest, ".")
		if p.accept("[") {
			steps = append(steps, p.bracketed(scans))
		} else {
			steps = append(steps, p.dotted(name))
		}
	}
	return steps
}

// dotted reads what follows a dot.
func (p *parser) dotted(name *regexp.Regexp) step {
	if call := p.match(functionCall()); call != nil {
		if functions[call[1]] == nil {
			p.fail(fmt.Errorf("there is no function %s", text.Excerpt([]byte(call[0]))))
		}
		return applying(functions[call[1]])
	}
	if groups := p.match(name); groups != nil {
		return byNames(groups[1] + groups[2])
	}
	if !p.accept("*") {
		p.expected("a name")
	}
	return wildcard
}

// bracketed reads what follows an opening bracket.
func (p *parser) bracketed(afterScan bool) (selects step) {
	var names []string
	switch {
	case p.accept("*"):
		selects = wildcard
	case p.accept("?"):
		p.expect("(")
		selects = filtering(p.alternatives(), afterScan)
		p.expect(")")
	case indexRange().MatchString(p.rest):
		ends := p.match(indexRange())
		selects = slice(numberOr(ends[1], 0), numberOr(ends[2], math.MaxInt))
	case quotedName().MatchString(p.rest):
		p.list(quotedName(), "a name in quotes", func(groups []string) { names = append(names, groups[1]+groups[2]) })
		selects = byNames(names...)
	default:
		var indexes []int
		p.list(index(), "an index", func(groups []string) { indexes = append(indexes, numberOr(groups[1], 0)) })
		selects = byIndexes(indexes)
	}
	p.expect("]")
	if len(names) > 1 && !p.atStep() {
		return picking(names)
	}
	return selects
}

// list reads one or more items, separated by commas.
func (p *parser) list(item *regexp.Regexp, what string, take func(groups []string)) {
	for more := true; more; more = p.accept(",") {
		p.countPart()
		groups := p.match(item)
		if groups == nil {
			p.expected(what)
			return
		}
		take(groups)
	}
}

func numberOr(digits string, fallback int) int {
	if number, err := strconv.Atoi(digits); err == nil {
		return number
	}
	return fallback
}
