// Package javaregex matches regular expressions as Java 17's java.util.regex does, which is how Flink does.
//
// A pattern is parsed once and written out for two engines, with every class and flag spelled out, so that neither
// engine's own dialect matters. The standard library's engine takes time linear in the text, and is used wherever it
// gives Java's answer. The rest, such as lookaround, goes to a backtracking engine with a time limit. What neither can
// do is refused by name.
package javaregex

import (
	"errors"
	"fmt"
	"regexp"
	"regexp/syntax"
	"slices"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/dlclark/regexp2/v2"

	"github.com/streamsql/streamsql/internal/diag"
)

// Limits of one search by backtracking.
const (
	timeLimit  = 5 * time.Second
	stackLimit = 1 << 20 // integers
)

// Regexp is a compiled pattern. It is safe for concurrent use. Texts must be valid UTF-8.
type Regexp struct {
	traits
	empty emptiness
	// linear is nil if the pattern always needs backtracking.
	linear       *regexp.Regexp
	backtracking func() (*regexp2.Regexp, error)
}

// Compile reads a pattern in Java's syntax.
func Compile(pattern string) (*Regexp, error) {
	p := &parser{rest: unquote(pattern), names: map[string]int{}}
	empty := p.whole()
	if p.fault != nil {
		return nil, p.fault
	}
	source := string(p.backtracking)
	r := &Regexp{traits: p.traits, empty: empty, backtracking: sync.OnceValues(func() (*regexp2.Regexp, error) {
		compiled, err := regexp2.Compile(source, regexp2.OptionMaxBacktrackingStackSize(stackLimit))
		if err == nil {
			compiled.MatchTimeout = timeLimit
		}
		return compiled, err
	})}
	if r.backtracks {
		_, err := r.backtracking()
		return r, err
	}
	var err error
	r.linear, err = regexp.Compile(string(p.linear))
	if fault, ok := errors.AsType[*syntax.Error](err); ok {
		return nil, errors.New(fault.Code.String())
	}
	return r, err
}

// linearFits reports whether the linear engine agrees with Java on whether a text has a match.
func (r *Regexp) linearFits(text []byte) bool {
	last, _ := utf8.DecodeLastRune(text)
	switch {
	case r.linear == nil, r.testsLastLine && lineBreaks.has(last):
		return false
	case r.testsLines:
		// Every line break starts with a control character or a byte outside ASCII.
		return len(text) > 0 && !slices.ContainsFunc(text, func(c byte) bool { return c < ' ' || c >= utf8.RuneSelf })
	case r.testsWords:
		return !slices.ContainsFunc(text, func(c byte) bool { return c >= utf8.RuneSelf })
	default:
		return true
	}
}

// Match reports whether any part of text matches.
func (r *Regexp) Match(text []byte) (bool, error) {
	if r.linearFits(text) {
		return r.linear.Match(text), nil
	}
	start, _, err := r.Find(text, 0)
	return start >= 0, err
}

// Find returns the byte offsets of a group of the first match. Group 0 is the whole match. The offsets are negative
// if there is no match, no such group, or the group has no part in the match.
func (r *Regexp) Find(text []byte, group int) (start, end int, err error) {
	start, end = -1, -1
	switch {
	case !r.HasGroup(group):
	case r.repeatsEmpty || !r.linearFits(text):
		err = r.backtrack(text, group, func(from, to int) bool {
			start, end = from, to
			return false
		})
	default:
		if found := r.linear.FindSubmatchIndex(text); 2*group < len(found) {
			start, end = found[2*group], found[2*group+1]
		}
	}
	return start, end, err
}

// HasGroup reports whether the pattern has a group of that number. Group 0 is the whole match.
func (r *Regexp) HasGroup(group int) bool { return group >= 0 && group <= r.groups }

// EachGroup visits the byte offsets of one group in each match, until visit returns false. They are negative
// where the group has no part in the match.
func (r *Regexp) EachGroup(text []byte, group int, visit func(start, end int) bool) error {
	if group == 0 {
		return r.forEach(text, visit)
	}
	return r.backtrack(text, group, visit)
}

// Replace appends text to dst, with every match replaced. It stops early once it has appended more than limit bytes.
func (r *Regexp) Replace(dst, text, replacement []byte, limit int) ([]byte, error) {
	limit += len(dst)
	copied := 0
	err := r.forEach(text, func(start, end int) bool {
		dst = append(append(dst, text[copied:start]...), replacement...)
		copied = end
		return len(dst) <= limit
	})
	return append(dst, text[copied:]...), err
}

// Count returns the number of matches.
func (r *Regexp) Count(text []byte) (count int, err error) {
	err = r.forEach(text, func(int, int) bool {
		count++
		return true
	})
	return count, err
}

// forEach visits the byte offsets of the matches, until visit returns false.
func (r *Regexp) forEach(text []byte, visit func(start, end int) bool) error {
	if r.repeatsEmpty || r.empty == sometimesEmpty || !r.linearFits(text) {
		return r.backtrack(text, 0, visit)
	}
	// Go leaves out an empty match at the end of the match before it, and Java does not. A pattern that can be empty
	// anywhere has one there, unless a longer match starts there.
	previousEnd, more := -1, true
	r.linear.ReplaceAllFunc(text, func(match []byte) []byte {
		// Unlike FindAll, this holds no list of the matches. Each is a slice of text, so its capacity gives its place.
		start := cap(text) - cap(match)
		if more && r.empty == alwaysEmpty && previousEnd >= 0 && start > previousEnd {
			more = visit(previousEnd, previousEnd)
		}
		more = more && visit(start, start+len(match))
		previousEnd = -1
		if len(match) > 0 {
			previousEnd = start + len(match)
		}
		return nil
	})
	if more && r.empty == alwaysEmpty && previousEnd >= 0 {
		visit(previousEnd, previousEnd)
	}
	return nil
}

// backtrack visits the byte offsets of one group in each match, until visit returns false.
func (r *Regexp) backtrack(text []byte, group int, visit func(start, end int) bool) error {
	compiled, err := r.backtracking()
	if err != nil {
		return err
	}
	// The engine counts characters. An offset goes down only for a group inside a lookaround.
	characters, counted, bytes := []rune(string(text)), 0, 0
	offset := func(index int) int {
		for ; counted > index; counted-- {
			_, size := utf8.DecodeLastRune(text[:bytes])
			bytes -= size
		}
		for ; counted < index; counted++ {
			_, size := utf8.DecodeRune(text[bytes:])
			bytes += size
		}
		return bytes
	}
	err = compiled.FindRunesMatches(characters, 0, func(match regexp2.MatchView) bool {
		index, length, found := match.GroupRange(group)
		if !found {
			return visit(-1, -1)
		}
		return visit(offset(index), offset(index+length))
	})
	switch {
	case err == nil:
		return nil
	case errors.Is(err, regexp2.ErrBacktrackingStackLimit):
		err = errors.New("the text is too long for a pattern that has to backtrack")
	default:
		err = fmt.Errorf("the pattern backtracked for more than %s; make its repetitions less ambiguous", timeLimit)
	}
	return diag.LimitExceeded.Wrap(err)
}
