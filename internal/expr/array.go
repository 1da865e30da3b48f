package expr

import (
	"slices"

	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// These functions take NULL for an element like any other, which equals itself.
func init() {
	sameArray := func(c *Call) (Expr, error) { return typed(c, c.Args[0].Type()) }
	define(map[string]function{
		"ARRAY_CONTAINS": withElement(&types.Boolean, func(r *row, e entries) error {
			return r.putBool(r.placeIn(e) > 0)
		}),
		"ARRAY_POSITION": withElement(&types.Int, func(r *row, e entries) error {
			if r.isNull(1) {
				return r.putNull()
			}
			return r.putInt(r.placeIn(e))
		}),
		"ARRAY_APPEND": withElement(nil, func(r *row, e entries) error {
			r.addEntries(e, e.from, e.to)
			r.addArg(0, 1)
			return r.putList()
		}),
		"ARRAY_PREPEND": withElement(nil, func(r *row, e entries) error {
			r.addArg(0, 1)
			r.addEntries(e, e.from, e.to)
			return r.putList()
		}),
		"ARRAY_REMOVE": withElement(nil, removeElement),

		"ARRAY_CONCAT":    {resolve: matching("array...", resolveAlternatives), kernel: each(concatenate)},
		"ARRAY_DISTINCT":  setOperation("array", func(bool, bool) bool { return true }),
		"ARRAY_UNION":     setOperation("array, array", func(bool, bool) bool { return true }),
		"ARRAY_INTERSECT": setOperation("array, array", func(left, right bool) bool { return left && right }),
		"ARRAY_EXCEPT":    setOperation("array, array", func(_, right bool) bool { return !right }),

		"ARRAY_MAX":     extremeElement(1),
		"ARRAY_MIN":     extremeElement(-1),
		"ARRAY_REVERSE": {resolve: matching("array", sameArray), kernel: each(reverseArray)},
		"ARRAY_SLICE":   {resolve: matching("array, integer, integer?", sameArray), kernel: each(sliceArray)},
		"ARRAY_SORT":    {resolve: matching("array, condition?, condition?", sameArray), kernel: each(sortArray)},
	})
}

// withElement defines a function of an array and a value of its elements' type, which may be NULL. A nil
// result is the type of the array.
func withElement(result *types.Type, compute func(*row, entries) error) function {
	resolve := func(c *Call) (Expr, error) {
		if err := matchElement(c); err != nil {
			return nil, err
		}
		if result == nil {
			return typed(c, c.Args[0].Type())
		}
		return typed(c, *result)
	}
	return function{resolve: matching("array, value", resolve), seesNulls: true, kernel: each(func(r *row) error {
		if r.isNull(0) {
			return r.putNull()
		}
		return compute(r, r.entries(0))
	})}
}

// placeIn returns the first place of the second argument among elements, from 1, or else 0.
func (r *row) placeIn(e entries) int64 {
	sought, i := r.at(1)
	for at := e.from; at < e.to; at++ {
		if vector.Compare(e.elements(), at, sought, i) == 0 {
			return int64(at-e.from) + 1
		}
	}
	return 0
}

func removeElement(r *row, e entries) error {
	for place := int(r.placeIn(e)); place > 0; place = int(r.placeIn(e)) {
		r.addEntries(e, e.from, e.from+place-1)
		e.from += place
	}
	r.addEntries(e, e.from, e.to)
	return r.putList()
}

// element is one of the elements of argument arg.
type element struct{ arg, at int32 }

// fewElements is how many fit in a buffer on the stack.
const fewElements = 32

func (r *row) appendElements(list []element, k int) []element {
	for e := r.entries(k); e.from < e.to; e.from++ {
		list = append(list, element{arg: int32(k), at: int32(e.from)})
	}
	return list
}

func (r *row) compareElements(a, b element) int {
	return vector.Compare(r.args[a.arg].Fields[0], int(a.at), r.args[b.arg].Fields[0], int(b.at))
}

func (r *row) putElements(list []element) error {
	for _, e := range list {
		r.out.Fields[0].AppendRange(r.args[e.arg].Fields[0], int(e.at), int(e.at)+1)
	}
	return r.putList()
}

// setOperation defines a function that gives distinct elements of one or two arrays, in the order in which
// they first come. keeps is told whether an element is in the first array, and whether in the second.
func setOperation(signature string, keeps func(left, right bool) bool) function {
	return function{resolve: matching(signature, resolveAlternatives), kernel: each(func(r *row) error {
		list := make([]element, 0, fewElements)
		for k := range r.args {
			list = r.appendElements(list, k)
		}
		slices.SortStableFunc(list, r.compareElements)
		kept := list[:0]
		for first, next := 0, 0; first < len(list); first = next {
			for next < len(list) && r.compareElements(list[first], list[next]) == 0 {
				next++
			}
			if keeps(list[first].arg == 0, list[next-1].arg == 1) {
				kept = append(kept, list[first])
			}
		}
		slices.SortFunc(kept, func(a, b element) int { return int(a.arg-b.arg)<<32 + int(a.at-b.at) })
		return r.putElements(kept)
	})}
}

// extremeElement defines ARRAY_MAX if order is 1, and ARRAY_MIN if it is -1. Both pass over NULLs.
func extremeElement(order int) function {
	return function{resolve: matching("array", ofElement), kernel: each(func(r *row) error {
		e, best := r.entries(0), -1
		for at, values := e.from, e.elements(); at < e.to; at++ {
			if !values.IsNull(at) && (best < 0 || vector.Compare(values, at, values, best) == order) {
				best = at
			}
		}
		if best < 0 {
			return r.putNull()
		}
		return r.putElement(e, best)
	})}
}

func reverseArray(r *row) error {
	list := r.appendElements(make([]element, 0, fewElements), 0)
	slices.Reverse(list)
	return r.putElements(list)
}

// sliceArray includes both ends. A negative place counts from the last element, and 0 is the first.
func sliceArray(r *row) error {
	e := r.entries(0)
	length := int64(e.len())
	place := func(written int64) int64 {
		if written < 0 {
			written += length + 1
		}
		return written + bit(written == 0)
	}
	if first, last := max(place(r.int(1)), 1), min(place(r.intOr(2, length)), length); first <= last {
		r.addEntries(e, e.from+int(first)-1, e.from+int(last))
	}
	return r.putList()
}

// sortArray takes whether to ascend, and whether NULLs come first. By default they are lowest.
func sortArray(r *row) error {
	ascending := r.intOr(1, 1)
	nullsLowest, values := r.intOr(2, ascending) == ascending, r.entries(0).elements()
	list := r.appendElements(make([]element, 0, fewElements), 0)
	slices.SortStableFunc(list, func(a, b element) int {
		order := r.compareElements(a, b) * int(2*ascending-1)
		if !nullsLowest && (values.IsNull(int(a.at)) || values.IsNull(int(b.at))) {
			return -order
		}
		return order
	})
	return r.putElements(list)
}

// alsoForArrays makes || between arrays ARRAY_CONCAT.
func alsoForArrays(ofTexts function) function {
	resolve := ofTexts.resolve
	ofTexts.resolve = func(c *Call) (Expr, error) {
		isArray := func(arg Expr) bool { return arg.Type().Kind == types.KindArray }
		isText := func(arg Expr) bool { return arg.Type().Kind == types.KindString }
		if slices.ContainsFunc(c.Args, isArray) && !slices.ContainsFunc(c.Args, isText) {
			return NewCall("ARRAY_CONCAT", c.Args...)
		}
		return resolve(c)
	}
	return ofTexts
}
