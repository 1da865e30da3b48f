package expr

import (
	"bytes"
	"slices"

	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// outcomes is the set of orders for which a comparison is true.
type outcomes int64

const (
	below outcomes = 1 << iota
	same
	above
)

// has returns 1 if the set holds an order of -1, 0 or 1.
func (o outcomes) has(order int64) int64 { return int64(o) >> ((order + 1) & 3) & 1 }

var comparisons = map[string]outcomes{
	Equal: same, NotEqual: below | above,
	Less: below, LessOrEqual: below | same, Greater: above, GreaterOrEqual: above | same,
}

func init() {
	for operator, wanted := range comparisons {
		functions[operator] = comparison(wanted)
	}
	define(map[string]function{
		NotDistinct: {
			resolve: matching("value, value", resolveComparison), kernel: each(notDistinct), seesNulls: true,
		},
		Distinct: {resolve: func(c *Call) (Expr, error) {
			isSame, err := NewCall(NotDistinct, c.Args...)
			if err != nil {
				return nil, err
			}
			return NewCall(Not, isSame)
		}},
		In: {resolve: matching("value, value...", resolveIn), control: evaluateIn},

		"GREATEST": extreme(1),
		"LEAST":    extreme(-1),
		"NULLIF":   {resolve: matching("value, value", resolveNullIf), seesNulls: true, kernel: each(nullIf)},
	})
}

func (r *row) compare(j, k int) int {
	return vector.Compare(r.args[j].Vector, r.i&r.args[j].mask, r.args[k].Vector, r.i&r.args[k].mask)
}

func comparison(wanted outcomes) function {
	return function{
		resolve: matching("value, value", func(c *Call) (Expr, error) {
			left, leftIsRow := asCall(c.Args[0], Row)
			right, rightIsRow := asCall(c.Args[1], Row)
			if leftIsRow && rightIsRow && len(left.Args) == len(right.Args) {
				return compareFields(c.Name, left.Args, right.Args)
			}
			return resolveComparison(c)
		}),
		kernel: fixed(func(in *input) (*vector.Vector, error) {
			return in.ints(compareAll(in.args[0], in.args[1], wanted, in.n)), nil
		}),
	}
}

func resolveComparison(c *Call) (Expr, error) {
	if err := makeComparable(c); err != nil {
		return nil, err
	}
	return typed(c, types.Boolean)
}

// compareFields spells out a comparison of two lists, so that NULLs in them follow SQL's logic.
func compareFields(operator string, left, right []Expr) (Expr, error) {
	var failure error
	call := func(name string, args ...Expr) (e Expr) {
		if failure == nil {
			e, failure = NewCall(name, args...)
		}
		return e
	}
	last := len(left) - 1
	result := call(operator, left[last], right[last])
	for i := last - 1; i >= 0; i-- {
		switch operator {
		case Equal:
			result = call(And, call(Equal, left[i], right[i]), result)
		case NotEqual:
			result = call(Or, call(NotEqual, left[i], right[i]), result)
		default:
			strict := operator[:1]
			result = call(Or, call(strict, left[i], right[i]), call(And, call(Equal, left[i], right[i]), result))
		}
	}
	return result, failure
}

// compareAll orders as vector.Compare does, but takes a NULL for the zero value in its slot.
func compareAll(a, b operand, wanted outcomes, n int) []int64 {
	out := make([]int64, n)
	switch a.Storage {
	case types.StoreInt:
		compareNumbers(out, a.Ints, a.mask, b.Ints, b.mask, wanted)
	case types.StoreFloat:
		compareNumbers(out, a.Floats, a.mask, b.Floats, b.mask, wanted)
	case types.StoreDecimal:
		for i := range out {
			out[i] = wanted.has(int64(a.Decimals[i&a.mask].Compare(b.Decimals[i&b.mask])))
		}
	case types.StoreBytes:
		for i := range out {
			out[i] = wanted.has(int64(bytes.Compare(a.Bytes(i&a.mask), b.Bytes(i&b.mask))))
		}
	default:
		for i := range out {
			out[i] = wanted.has(int64(vector.Compare(a.Vector, i&a.mask, b.Vector, i&b.mask)))
		}
	}
	return out
}

func compareNumbers[T int64 | float64](out []int64, a []T, aMask int, b []T, bMask int, wanted outcomes) {
	for i := range out {
		x, y := a[i&aMask], b[i&bMask]
		// Only NaN differs from itself. It is the highest value.
		out[i] = wanted.has(bit(x > y) - bit(x < y) + bit(x != x) - bit(y != y)) //nolint:staticcheck
	}
}

func resolveIn(c *Call) (Expr, error) {
	if _, isRow := asCall(c.Args[0], Row); !isRow && len(c.Args) > 2 {
		written := slices.Clone(c.Args)
		in, err := resolveComparison(c)
		// Two clamped numbers may look equal when they are not, so then each item needs a comparison of its own.
		if err != nil || !isClamped(c.Args[0]) || !slices.ContainsFunc(c.Args[1:], isClamped) {
			return in, err
		}
		c.Args = written
	}
	equalities := make([]Expr, len(c.Args)-1)
	for i, item := range c.Args[1:] {
		var err error
		equalities[i], err = NewCall(Equal, c.Args[0], item)
		if err != nil {
			return nil, err
		}
	}
	return NewCall(Or, equalities...)
}

// evaluateIn looks the value up in a set of the list's literals, and compares it with the rest.
func evaluateIn(c *Call, args []evaluator) evaluator {
	literals := vector.New(c.Args[0].Type(), len(args))
	others := []evaluator{}
	for i, item := range c.Args[1:] {
		if value, ok := known(item); ok {
			literals.AppendValue(value)
		} else {
			others = append(others, args[i+1])
		}
	}
	lookUp := newSet(literals)
	return func(f frame) (operand, error) {
		value, err := args[0](f)
		if err != nil {
			return operand{}, err
		}
		found, unknown := lookUp(value, f.n), &input{n: f.n}
		for _, other := range others {
			item, err := other(f)
			if err != nil {
				return operand{}, err
			}
			unknown.addNulls(item)
			for i, equal := range compareAll(value, item, same, f.n) {
				found[i] |= equal &^ bit(item.isNull(i))
			}
		}
		unknown.nulls = slices.Clone(unknown.nulls)
		for i := range unknown.nulls {
			unknown.nulls[i] = unknown.nulls[i] && found[i] == 0
		}
		unknown.addNulls(value)
		return perRow(unknown.ints(found)), nil
	}
}

// newSet returns a function that gives 1 for each value that is one of members, and otherwise 0.
func newSet(members *vector.Vector) func(values operand, n int) []int64 {
	ints, keys := map[int64]int64{}, map[string]int64{}
	for i := range members.Len() {
		if members.Storage == types.StoreInt {
			ints[members.Ints[i]] = 1
		} else {
			keys[string(vector.AppendKey(nil, []*vector.Vector{members}, i))] = 1
		}
	}
	return func(values operand, n int) []int64 {
		found, columns := make([]int64, n), []*vector.Vector{values.Vector}
		var key []byte
		for i := range found {
			if members.Storage == types.StoreInt {
				found[i] = ints[values.Ints[i&values.mask]]
			} else {
				key = vector.AppendKey(key[:0], columns, i&values.mask)
				found[i] = keys[string(key)]
			}
		}
		return found
	}
}

// extreme defines GREATEST if order is 1, and LEAST if it is -1.
func extreme(order int) function {
	return function{resolve: matching("value...", resolveAlternatives), kernel: each(func(r *row) error {
		best := 0
		for k := 1; k < len(r.args); k++ {
			if r.compare(k, best) == order {
				best = k
			}
		}
		return r.putArg(best)
	})}
}

// resolveNullIf keeps the first argument's type. If it must be converted for the comparison, the
// call becomes a CASE.
func resolveNullIf(c *Call) (Expr, error) {
	value := c.Args[0]
	if err := makeComparable(c); err != nil {
		return nil, err
	}
	if c.Args[0] == value || isNullLiteral(value) {
		return typed(c, c.Args[0].Type())
	}
	return NewCall(Case, &Call{Name: Equal, Args: c.Args, Of: types.Boolean}, Null(value.Type()), value)
}

func notDistinct(r *row) error { return r.putBool(r.compare(0, 1) == 0) }

func nullIf(r *row) error {
	if r.compare(0, 1) == 0 {
		return r.putNull()
	}
	return r.putArg(0)
}
