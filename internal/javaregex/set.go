package javaregex

import (
	"cmp"
	"fmt"
	"slices"
	"unicode"
)

// set is a set of characters, as ascending spans that do not touch.
type set []span

// span includes both of its ends.
type span struct{ first, last rune }

// spans makes a set of a text that lists the first and the last character of each span.
func spans(ends string) set {
	var s set
	for pair := range slices.Chunk([]rune(ends), 2) {
		s = append(s, span{pair[0], pair[1]})
	}
	return union(s)
}

func setOf(tables ...*unicode.RangeTable) set {
	var s set
	add := func(first, last, stride rune) {
		if stride == 1 {
			s = append(s, span{first, last})
			return
		}
		for c := first; c <= last; c += stride {
			s = append(s, span{c, c})
		}
	}
	for _, table := range tables {
		for _, r := range table.R16 {
			add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
		}
		for _, r := range table.R32 {
			add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
		}
	}
	return union(s)
}

// union takes spans in any order, which may overlap. Its result is not nil.
func union(sets ...set) set {
	all, merged := slices.Concat(sets...), set{}
	slices.SortFunc(all, func(a, b span) int { return cmp.Compare(a.first, b.first) })
	for _, next := range all {
		if n := len(merged); n > 0 && next.first <= merged[n-1].last+1 {
			merged[n-1].last = max(merged[n-1].last, next.last)
		} else {
			merged = append(merged, next)
		}
	}
	return merged
}

func (s set) complement() set {
	gaps, next := set{}, rune(0)
	for _, taken := range s {
		if taken.first > next {
			gaps = append(gaps, span{next, taken.first - 1})
		}
		next = taken.last + 1
	}
	if next <= unicode.MaxRune {
		gaps = append(gaps, span{next, unicode.MaxRune})
	}
	return gaps
}

func (s set) intersection(other set) set {
	return union(s.complement(), other.complement()).complement()
}

func (s set) has(c rune) bool {
	return slices.ContainsFunc(s, func(r span) bool { return r.first <= c && c <= r.last })
}

// String spells the set in a form that both engines read.
func (s set) String() string {
	if len(s) == 0 {
		return `[^\s\S]`
	}
	spelling := []byte("[")
	for _, r := range s {
		spelling = fmt.Appendf(spelling, `\x{%x}`, r.first)
		if r.last > r.first {
			spelling = fmt.Appendf(spelling, `-\x{%x}`, r.last)
		}
	}
	return string(spelling) + "]"
}
