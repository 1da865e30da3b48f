// Package jsonpath finds values in JSON text, by paths in the dialect of the Jayway library that Flink uses.
//
// A document is checked once and is never decoded. Every value is a slice of valid JSON without spaces round it,
// and nil stands for no value.
package jsonpath

import (
	"bytes"
	"encoding/json"
	"errors"
	"slices"
	"strconv"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/text"
)

// Path leads to one value of a document or, unless it is Definite, to any number.
type Path struct {
	// Lax makes finding nothing an empty result, where it is otherwise an error.
	Lax   bool
	steps []step
}

// step leads from a value to some others.
type step struct {
	// follow visits them in order.
	follow func(s *search, value []byte, visit func([]byte))
	// many is set if there may be more than one.
	many bool
	// needsArray makes a path miss if it has led to anything else by then.
	needsArray bool
}

// Scans and filters read parts of a document again and again, so a search has limits: on the bytes that its steps
// read beyond what a plain path would, and on its result.
const (
	maxRereadBytes = 1 << 30
	maxResultBytes = 64 << 20
)

var errTooMuch = diag.LimitExceeded.Wrap(errors.New("the path matches too much of the document"))

// search is one path at work on one document.
type search struct {
	root []byte
	lax  bool
	// allowance is how many more bytes may be read.
	allowance int
	err       error
}

// Definite reports whether the path leads to one value at most.
func (p *Path) Definite() bool { return firstOfMany(p.steps) < 0 }

func firstOfMany(steps []step) int {
	return slices.IndexFunc(steps, func(s step) bool { return s.many })
}

// Find returns the value, or nil if there is none, it is null or the document is not JSON. The matches of a path
// that is not Definite are gathered in one array.
func (p *Path) Find(document []byte) ([]byte, error) {
	if !json.Valid(document) {
		return nil, nil
	}
	s := &search{root: bytes.TrimSpace(document), lax: p.Lax, allowance: maxRereadBytes + len(p.steps)*len(document)}
	value := s.find(s.root, p.steps)
	if s.err != nil || value == nil || value[0] == 'n' {
		return nil, s.err
	}
	return value, nil
}

func (s *search) find(value []byte, steps []step) []byte {
	var found []byte
	definite := firstOfMany(steps)
	if definite < 0 {
		s.walk(value, steps, func(match []byte) { found = match })
		return found
	}
	switch value = s.find(value, steps[:definite]); {
	case value == nil && s.lax:
		return []byte("[]")
	case value == nil || !IsContainer(value) || steps[definite].needsArray && value[0] != '[':
		return nil
	}
	found = []byte("[")
	s.walk(value, steps[definite:], func(match []byte) {
		found = append(append(found, match...), ',')
		if len(found) > max(maxResultBytes, len(s.root)) {
			s.err = errTooMuch
		}
	})
	return closed(found, ']')
}

func (s *search) walk(value []byte, steps []step, visit func([]byte)) {
	switch {
	case value == nil || s.err != nil:
	case len(steps) == 0:
		visit(value)
	case s.reads(value):
		steps[0].follow(s, value, func(next []byte) { s.walk(next, steps[1:], visit) })
	}
}

// reads accounts for reading a value, and reports whether the search may go on.
func (s *search) reads(value []byte) bool {
	const leastCost = 32
	s.allowance -= max(len(value), leastCost)
	if s.allowance < 0 {
		s.err = errTooMuch
	}
	return s.err == nil
}

var wildcard = step{many: true, follow: func(_ *search, value []byte, visit func([]byte)) {
	for _, item := range Items(value) {
		visit(item)
	}
}}

func byNames(names ...string) step {
	return step{many: len(names) > 1, follow: func(_ *search, value []byte, visit func([]byte)) {
		for _, name := range names {
			visit(member(value, name))
		}
	}}
}

// picking makes an object of some members. Several names mean that at the end of a path.
func picking(names []string) step {
	return step{follow: func(_ *search, value []byte, visit func([]byte)) {
		if value[0] != '{' {
			return
		}
		picked := []byte("{")
		for _, name := range names {
			if item := member(value, name); item != nil {
				picked = append(append(append(text.AppendJSONString(picked, []byte(name)), ':'), item...), ',')
			}
		}
		visit(closed(picked, '}'))
	}}
}

// byIndexes counts a negative index from the end.
func byIndexes(indexes []int) step {
	return step{many: len(indexes) > 1, needsArray: true, follow: func(_ *search, value []byte, visit func([]byte)) {
		if value[0] != '[' {
			return
		}
		all := elements(value)
		for _, index := range indexes {
			if index >= -len(all) && index < len(all) {
				visit(all[(index+len(all))%len(all)])
			}
		}
	}}
}

// slice takes the elements from one index up to another, which is left out.
func slice(from, to int) step {
	return step{many: true, needsArray: true, follow: func(_ *search, value []byte, visit func([]byte)) {
		if value[0] != '[' {
			return
		}
		all := elements(value)
		place := func(index int) int {
			if index < 0 {
				return max(len(all)+index, 0)
			}
			return min(index, len(all))
		}
		for at := place(from); at < place(to); at++ {
			visit(all[at])
		}
	}}
}

// filtering tests each element of an array, or an object itself. After a scan, which comes to every object by
// itself, it leaves arrays alone.
func filtering(holds condition, afterScan bool) step {
	return step{many: true, follow: func(s *search, value []byte, visit func([]byte)) {
		candidates := [][]byte{value}
		if value[0] == '[' && !afterScan {
			candidates = elements(value)
		} else if value[0] != '{' {
			return
		}
		for _, candidate := range candidates {
			if holds(s, candidate) {
				visit(candidate)
			}
		}
	}}
}

// scan visits an object or an array, and then all those within it.
func scan(s *search, value []byte, visit func([]byte)) {
	if !IsContainer(value) || !s.reads(value) {
		return
	}
	visit(value)
	for _, item := range Items(value) {
		scan(s, item, visit)
	}
}

// functions may end a path, as in $.items.length(). Each takes an object or an array.
var functions = map[string]func(container []byte) []byte{
	"length": count, "size": count, "keys": keys,
	"first": func(array []byte) []byte { return end(array, true) },
	"last":  func(array []byte) []byte { return end(array, false) },
	"min":   ofNumbers(slices.Min[[]float64]),
	"max":   ofNumbers(slices.Max[[]float64]),
	"sum":   ofNumbers(sum),
	"avg":   ofNumbers(func(numbers []float64) float64 { return sum(numbers) / float64(len(numbers)) }),
}

func applying(function func([]byte) []byte) step {
	return step{follow: func(_ *search, value []byte, visit func([]byte)) {
		if IsContainer(value) {
			visit(function(value))
		}
	}}
}

func count(container []byte) []byte {
	return strconv.AppendInt(nil, int64(len(elements(container))), 10)
}

func keys(object []byte) []byte {
	if object[0] != '{' {
		return nil
	}
	names := []byte("[")
	for name := range Items(object) {
		names = append(append(names, name...), ',')
	}
	return closed(names, ']')
}

func end(array []byte, first bool) []byte {
	switch all := elements(array); {
	case array[0] != '[' || len(all) == 0:
		return nil
	case first:
		return all[0]
	default:
		return all[len(all)-1]
	}
}

func sum(numbers []float64) (total float64) {
	for _, number := range numbers {
		total += number
	}
	return total
}

// ofNumbers makes a function of the numbers in an array, which gives nothing if there are none or it overflows.
func ofNumbers(reduce func([]float64) float64) func([]byte) []byte {
	return func(array []byte) []byte {
		var numbers []float64
		for name, item := range Items(array) {
			if number, err := strconv.ParseFloat(text.View(item), 64); err == nil && name == nil {
				numbers = append(numbers, number)
			}
		}
		if len(numbers) == 0 {
			return nil
		}
		if result := text.AppendFloatAsFlink(nil, reduce(numbers), 64); json.Valid(result) {
			return result
		}
		return nil
	}
}
