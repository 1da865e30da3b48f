package expr

import (
	"bytes"
	"cmp"
	"math"
	"strconv"

	"github.com/streamsql/streamsql/internal/decimal"
	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

func init() {
	for name, f := range map[string]func(float64) float64{
		"SQRT": math.Sqrt, "EXP": math.Exp, "LN": math.Log, "LOG2": math.Log2, "LOG10": log10,
		"SIN": math.Sin, "COS": math.Cos, "TAN": math.Tan, "ASIN": math.Asin, "ACOS": math.Acos, "ATAN": math.Atan,
		"SINH": math.Sinh, "COSH": math.Cosh, "TANH": math.Tanh,
		"COT":     func(x float64) float64 { return 1 / math.Tan(x) },
		"DEGREES": func(x float64) float64 { return x * (180 / math.Pi) },
		"RADIANS": func(x float64) float64 { return x * (math.Pi / 180) },
	} {
		functions[name] = function{resolve: returns(types.Double, "double"), kernel: mapFloats(f)}
	}
	define(map[string]function{
		"POWER": ofTwoFloats(power),
		"POW":   alias("POWER"),
		"ATAN2": ofTwoFloats(math.Atan2),
		"LOG":   plain(types.Double, "double, double?", logarithm),
		"PI":    plain(types.Double, "", func(r *row) error { return r.putFloat(math.Pi) }),
		"E":     plain(types.Double, "", func(r *row) error { return r.putFloat(math.E) }),
		"SIGN":  {resolve: matching("number", resolveSign), kernel: each(signOf)},

		"ROUND":    rounding("number, integer?", decimal.HalfAway),
		"TRUNCATE": rounding("number, integer?", decimal.TowardZero),
		"FLOOR":    orToUnit(rounding("number", decimal.Floor), false),
		"CEIL":     orToUnit(rounding("number", decimal.Ceiling), true),
		"CEILING":  alias("CEIL"),

		"IS_DECIMAL": {resolve: returns(types.Boolean, "printable"), seesNulls: true, kernel: each(isDecimal)},
	})
}

func keepsType(c *Call) (Expr, error) { return typed(c, c.Args[0].Type()) }

func mapFloats(f func(float64) float64) kernelMaker {
	return fixed(func(in *input) (*vector.Vector, error) {
		arg, out := in.args[0], make([]float64, in.n)
		for i := range out {
			out[i] = f(arg.Floats[i&arg.mask])
		}
		return in.floats(out), nil
	})
}

func ofTwoFloats(f func(x, y float64) float64) function {
	return plain(types.Double, "double, double", func(r *row) error { return r.putFloat(f(r.float(0), r.float(1))) })
}

// power is math.Pow, except that 1 or -1 to a power that is not finite is NaN, as in Java.
func power(x, y float64) float64 {
	if math.Abs(x) == 1 && (math.IsNaN(y) || math.IsInf(y, 0)) {
		return math.NaN()
	}
	return math.Pow(x, y)
}

// isDecimal is false for NULL. Like Java, it takes NaN and Infinity only as they are written here.
func isDecimal(r *row) error {
	spelling := bytes.TrimSpace(r.bytes(0))
	value, isNumber := text.ParseFloat(spelling, 64)
	if math.IsNaN(value) || math.IsInf(value, 0) && isNumber {
		isNumber = bytes.HasSuffix(spelling, []byte("NaN")) || bytes.HasSuffix(spelling, []byte("Infinity"))
	}
	return r.putBool(isNumber)
}

// log10 is exact at the powers of ten, which math.Log10 is not.
func log10(x float64) float64 {
	result := math.Log10(x)
	if whole := math.Round(result); math.Abs(whole) < 400 && math.Pow10(int(whole)) == x {
		return whole
	}
	return result
}

func logarithm(r *row) error {
	if len(r.args) == 1 {
		return r.putFloat(math.Log(r.float(0)))
	}
	return r.putFloat(math.Log(r.float(1)) / math.Log(r.float(0)))
}

// resolveSign makes room for the 1 in a DECIMAL that has only a fraction.
func resolveSign(c *Call) (Expr, error) {
	t := c.Args[0].Type()
	if t.Kind == types.KindDecimal && wholeDigits(t) == 0 {
		scale := min(t.Scale, types.MaxDecimalPrecision-1)
		t = types.Decimal(scale+1, scale)
	}
	return typed(c, t)
}

func signOf(r *row) error {
	switch storage := r.out.Storage; {
	case storage == types.StoreInt:
		return r.putInt(int64(cmp.Compare(r.int(0), 0)))
	case storage == types.StoreDecimal:
		sign := decimal.FromInt64(int64(r.decimal(0).Sign()))
		return r.putDecimal(decimal.Shift(sign, r.call.Of.Scale, decimal.HalfAway))
	case r.float(0) == 0, math.IsNaN(r.float(0)):
		return r.putArg(0)
	default:
		return r.putFloat(math.Copysign(1, r.float(0)))
	}
}

// mostPlaces is beyond the digits of every number, on both sides of the point.
const mostPlaces = 400

// rounding defines a function that rounds to the places that its second argument gives, or else to a whole number.
func rounding(signature string, mode decimal.Rounding) function {
	return function{
		resolve: matching(signature, resolveRounding),
		canFail: func(c *Call) bool { return len(c.Args) > 1 && c.Of.Storage() != types.StoreFloat },
		kernel: each(func(r *row) error {
			places := int(min(max(r.intOr(1, 0), -mostPlaces), mostPlaces))
			switch r.out.Storage {
			case types.StoreFloat:
				return r.putFloat(roundFloat(r.float(0), r.call.Of.Bits(), places, mode))
			case types.StoreDecimal:
				scale := r.call.Args[0].Type().Scale
				return r.putDecimal(roundDecimal(r.decimal(0), scale, places, r.call.Of.Scale, mode))
			default:
				rounded, ok := roundDecimal(decimal.FromInt64(r.int(0)), 0, places, 0, mode)
				value, fits := rounded.Int64()
				return r.putChecked(value, ok && fits)
			}
		}),
	}
}

// resolveRounding gives a DECIMAL a digit for the carry, and the scale that is asked for if that is constant.
func resolveRounding(c *Call) (Expr, error) {
	t := c.Args[0].Type()
	if t.Kind != types.KindDecimal {
		return typed(c, t)
	}
	scale := 0
	if len(c.Args) > 1 {
		scale = t.Scale
		if places, ok := known(c.Args[1]); ok {
			scale = int(min(max(places.Int, 0), int64(t.Scale)))
		}
	}
	return typed(c, types.Decimal(min(wholeDigits(t)+1+scale, types.MaxDecimalPrecision), scale))
}

func roundDecimal(value decimal.Int128, scale, places, resultScale int, mode decimal.Rounding) (decimal.Int128, bool) {
	places = min(places, scale)
	kept, _ := decimal.Shift(value, places-scale, mode)
	return decimal.Shift(kept, resultScale-places, mode)
}

var toWhole = [...]func(float64) float64{
	decimal.HalfAway: math.Round, decimal.TowardZero: math.Trunc, decimal.Floor: math.Floor,
}

// roundFloat rounds the shortest spelling of x, so that 1.005 goes up although its double is just below.
func roundFloat(x float64, bits, places int, mode decimal.Rounding) float64 {
	if math.IsInf(x, 0) || math.IsNaN(x) || x == 0 {
		return x
	}
	if mode == decimal.Ceiling {
		return math.Ceil(x) // which, as in Flink, may be -0
	}
	if places == 0 {
		return toWhole[mode](x) + 0 // the sum turns -0 into 0
	}
	const allDigits = 20 // more than any float's spelling has
	scale := allDigits - int(math.Floor(math.Log10(math.Abs(x))))
	if places >= scale {
		return x
	}
	exact, _ := decimal.FromFloat(x, bits, scale)
	kept, _ := decimal.Shift(exact, places-scale, mode)
	var buffer [48]byte
	spelling := strconv.AppendInt(append(decimal.Append(buffer[:0], kept, 0), 'e'), int64(-places), 10)
	rounded, _ := strconv.ParseFloat(string(spelling), bits) // out of range is infinite
	return rounded
}
