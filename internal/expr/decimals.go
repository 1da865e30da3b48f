package expr

import (
	"github.com/streamsql/streamsql/internal/decimal"
	"github.com/streamsql/streamsql/internal/types"
)

// This file says what happens where a DECIMAL would need more than 38 digits.

func init() {
	define(map[string]function{Clamp: {kernel: func(c *Call, env Env) (kernel, error) {
		digits := c.Of.Scale - c.Args[0].Type().Scale
		return each(func(r *row) error {
			if v, i := r.at(0); v.Storage == types.StoreInt {
				r.out.AppendDecimal(decimal.Clamp(decimal.FromInt64(v.Ints[i]), digits))
			} else {
				r.out.AppendDecimal(decimal.Clamp(v.Decimals[i], digits))
			}
			return nil
		})(c, env)
	}}})
}

// decimalResult is the type of an arithmetic operator on two decimals. It is Flink's, except that a sum,
// difference or product never has fewer places than an operand.
func decimalResult(operator string, a, b types.Type) types.Type {
	result := FlinkDecimalResult(operator, a, b)
	if operator != Divide {
		result.Scale = max(result.Scale, a.Scale, b.Scale)
	}
	return result
}

// FlinkDecimalResult is the type that Flink gives an arithmetic operator on two decimals. Past 38 digits it
// gives up places after the point, but keeps at least six.
func FlinkDecimalResult(operator string, a, b types.Type) types.Type {
	const keptScale = 6
	whole, scale := max(wholeDigits(a), wholeDigits(b))+1, max(a.Scale, b.Scale)
	switch operator {
	case Multiply:
		whole, scale = wholeDigits(a)+wholeDigits(b)+1, a.Scale+b.Scale
	case Divide:
		whole, scale = wholeDigits(a)+b.Scale, max(keptScale, a.Scale+b.Precision+1)
	case Modulo:
		whole = min(wholeDigits(a), wholeDigits(b))
	}
	if whole+scale > types.MaxDecimalPrecision {
		return types.Decimal(types.MaxDecimalPrecision, max(types.MaxDecimalPrecision-whole, min(scale, keptScale)))
	}
	return types.Decimal(max(whole+scale, 1), scale)
}

// choiceType is the type of a CASE, a COALESCE or the like, whose alternatives have the given common type. As in
// Flink, a DECIMAL gives up places after the point until it holds the largest value of every alternative.
func choiceType(common types.Type, alternatives []Expr) types.Type {
	for _, e := range alternatives {
		if mayExceed(e.Type(), common) {
			common.Scale = common.Precision - wholeDigits(asDecimal(e.Type()))
		}
	}
	return common
}

// mayExceed reports whether common is a DECIMAL with fewer digits before the point than t has.
func mayExceed(t, common types.Type) bool {
	return common.Kind == types.KindDecimal && wholeDigits(asDecimal(t)) > wholeDigits(common)
}

// clamped converts a number to the type in which it is compared, without failing. A number that is too large for
// that type becomes one just outside its range, so it compares correctly with any number that is inside.
func clamped(e Expr, common types.Type) Expr {
	if cast, err := NewCast(e, common, false); err == nil && !varies(cast) {
		return cast
	}
	return &Call{Name: Clamp, Args: []Expr{e}, Of: common}
}

func isClamped(e Expr) bool {
	_, ok := asCall(e, Clamp)
	return ok
}
