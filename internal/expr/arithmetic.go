package expr

import (
	"math"
	"math/bits"

	"github.com/streamsql/streamsql/internal/decimal"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

func init() {
	arithmetic := function{
		resolve: matching("value, value", resolveArithmetic), kernel: arithmeticKernel, canFail: arithmeticCanFail,
	}
	define(map[string]function{
		Add: arithmetic, Subtract: arithmetic, Multiply: arithmetic, Divide: arithmetic, Modulo: arithmetic,
		"MOD":  alias(Modulo),
		Negate: signed(func(int) bool { return true }),
		"ABS":  signed(func(sign int) bool { return sign < 0 }),
	})
}

func resolveArithmetic(c *Call) (Expr, error) {
	a, b := c.Args[0].Type(), c.Args[1].Type()
	if isTemporal(a) || isTemporal(b) || isInterval(a) || isInterval(b) {
		return resolveTimeArithmetic(c)
	}
	if err := match(c, "number, number"); err != nil {
		if c.Name == Add && a.Kind == types.KindString && b.Kind == types.KindString {
			return nil, cannotApply(c).WithHint("join texts with ||")
		}
		return nil, cannotApply(c).WithHint("it takes numbers; convert text with CAST")
	}
	a, b = c.Args[0].Type(), c.Args[1].Type()
	result, _ := CommonType(a, b)
	switch result.Storage() {
	case types.StoreInt:
		return typed(c, result)
	case types.StoreFloat:
		a, b = result, result
	default:
		a, b = asDecimal(a), asDecimal(b)
		result = decimalResult(c.Name, a, b)
	}
	for i, t := range []types.Type{a, b} {
		var err error
		c.Args[i], err = NewCast(c.Args[i], t, false)
		if err != nil {
			return nil, err
		}
	}
	return typed(c, result)
}

// arithmeticCanFail assumes that times are far inside the range of 64 bits, so adding a short interval cannot overflow.
func arithmeticCanFail(c *Call) bool {
	if isTemporal(c.Args[0].Type()) {
		length, isConstant := known(c.Args[1])
		isShort := isConstant && math.Abs(float64(length.Int)) <= float64(types.MaxTimestamp)
		return !isTemporal(c.Args[1].Type()) && !isShort
	}
	divisor, isConstant := known(c.Args[1])
	if isConstant && c.Of.IsInteger() && (c.Name == Divide || c.Name == Modulo) {
		return divisor.Int == 0 || divisor.Int == -1
	}
	return c.Of.Storage() != types.StoreFloat
}

type decimalOperation func(a decimal.Int128, aScale int, b decimal.Int128, bScale, scale int) (decimal.Int128, bool)

var decimalOperations = map[string]decimalOperation{
	Add: decimal.Add, Multiply: decimal.Multiply, Divide: decimal.Divide, Modulo: decimal.Remainder,
	Subtract: func(a decimal.Int128, aScale int, b decimal.Int128, bScale, scale int) (decimal.Int128, bool) {
		return decimal.Add(a, aScale, b.Neg(), bScale, scale)
	},
}

func arithmeticKernel(c *Call, env Env) (kernel, error) {
	if compute := calendarArithmetic(c); compute != nil {
		return each(compute)(c, env)
	}
	switch c.Of.Storage() {
	case types.StoreInt:
		return func(in *input) (*vector.Vector, error) { return integerArithmetic(c, in) }, nil
	case types.StoreFloat:
		return func(in *input) (*vector.Vector, error) { return floatArithmetic(c, in), nil }, nil
	}
	operate, divides := decimalOperations[c.Name], c.Name == Divide || c.Name == Modulo
	aScale, bScale := c.Args[0].Type().Scale, c.Args[1].Type().Scale
	general, err := each(func(r *row) error {
		if divides && r.decimal(1) == (decimal.Int128{}) {
			return r.divisionByZero()
		}
		return r.putDecimal(operate(r.decimal(0), aScale, r.decimal(1), bScale, c.Of.Scale))
	})(c, env)
	return withWordDecimals(c, general), err
}

// integerArithmetic switches on the operator inside its loop, where the branch is always predicted.
func integerArithmetic(c *Call, in *input) (*vector.Vector, error) {
	a, aMask, b, bMask := in.args[0].Ints, in.args[0].mask, in.args[1].Ints, in.args[1].mask
	least, greatest := c.Of.Range()
	operator, out := c.Name[0], make([]int64, in.n)
	for i := range out {
		x, y := a[i&aMask], b[i&bMask]
		var result int64
		var ok bool
		switch {
		case operator == '+':
			result, ok = addInts(x, y)
		case operator == '-':
			result = x - y
			ok = (x^y)&(x^result) >= 0
		case operator == '*':
			result, ok = multiplyInts(x, y)
		case y == 0:
		case operator == '/':
			result, ok = x/y, x != math.MinInt64 || y != -1
		default:
			result, ok = x%y, true
		}
		out[i] = result
		if (!ok || result < least || result > greatest) && !in.skips(i) {
			failed := &row{args: in.args, i: i, call: c}
			if y == 0 {
				return nil, failed.divisionByZero()
			}
			return nil, failed.overflow()
		}
	}
	return in.ints(out), nil
}

func addInts(x, y int64) (int64, bool) {
	sum := x + y
	return sum, (x^sum)&(y^sum) >= 0
}

func multiplyInts(x, y int64) (int64, bool) {
	hi, lo := bits.Mul64(uint64(x), uint64(y))
	signedHi := int64(hi) - x>>63&y - y>>63&x
	return int64(lo), signedHi == int64(lo)>>63
}

func floatArithmetic(c *Call, in *input) *vector.Vector {
	a, aMask, b, bMask := in.args[0].Floats, in.args[0].mask, in.args[1].Floats, in.args[1].mask
	operator, out := c.Name[0], make([]float64, in.n)
	for i := range out {
		switch x, y := a[i&aMask], b[i&bMask]; operator {
		case '+':
			out[i] = x + y
		case '-':
			out[i] = x - y
		case '*':
			out[i] = x * y
		case '/':
			out[i] = x / y
		default:
			out[i] = math.Mod(x, y)
		}
	}
	if c.Of.Kind == types.KindFloat {
		for i, value := range out {
			out[i] = float64(float32(value))
		}
	}
	return in.floats(out)
}

// signed defines a function that negates a number or an interval if its sign says so.
func signed(negates func(sign int) bool) function {
	return function{
		resolve: func(c *Call) (Expr, error) {
			if len(c.Args) != 1 || !isInterval(c.Args[0].Type()) {
				if err := match(c, "number"); err != nil {
					return nil, err
				}
			}
			return typed(c, c.Args[0].Type())
		},
		canFail: func(c *Call) bool { return c.Of.Storage() == types.StoreInt },
		kernel: each(func(r *row) error {
			switch storage := r.out.Storage; {
			case storage == types.StoreInt && negates(int(r.int(0)>>63)):
				return r.putChecked(-r.int(0), r.int(0) != math.MinInt64)
			case storage == types.StoreFloat && negates(int(math.Copysign(1, r.float(0)))):
				return r.putFloat(-r.float(0))
			case storage == types.StoreDecimal && negates(r.decimal(0).Sign()):
				return r.putDecimal(r.decimal(0).Neg(), true)
			default:
				return r.putArg(0)
			}
		}),
	}
}
