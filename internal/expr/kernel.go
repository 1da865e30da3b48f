package expr

import (
	"fmt"

	"github.com/streamsql/streamsql/internal/decimal"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// Limits on the text that a function makes.
const (
	maxTextBytes   = 64 << 20
	maxVectorBytes = 1 << 30 // well within a vector's 32-bit offsets
)

// kernel computes a call for n rows.
type kernel func(in *input) (*vector.Vector, error)

type kernelMaker func(c *Call, env Env) (kernel, error)

// input is a call's evaluated arguments.
type input struct {
	args []operand
	n    int
	// nulls marks the rows whose result is NULL because an argument is. They must raise no error.
	// It is nil if there are none, and may be an argument's own.
	nulls []bool
}

func (in *input) addNulls(arg operand) {
	switch {
	case arg.Nulls == nil:
	case in.nulls == nil && arg.mask != 0:
		in.nulls = arg.Nulls
	default:
		nulls := make([]bool, in.n)
		for i := range nulls {
			nulls[i] = in.skips(i) || arg.Nulls[i&arg.mask]
		}
		in.nulls = nulls
	}
}

func (in *input) skips(i int) bool { return in.nulls != nil && in.nulls[i] }

// ints makes the result of a loop that computed every slot, NULL or not.
func (in *input) ints(values []int64) *vector.Vector {
	return &vector.Vector{Storage: types.StoreInt, Ints: zeroed(values, in.nulls), Nulls: in.nulls}
}

func (in *input) floats(values []float64) *vector.Vector {
	return &vector.Vector{Storage: types.StoreFloat, Floats: zeroed(values, in.nulls), Nulls: in.nulls}
}

func zeroed[T int64 | float64](values []T, nulls []bool) []T {
	for i, isNull := range nulls {
		if isNull {
			values[i] = 0
		}
	}
	return values
}

// row is one row of a call's arguments, for functions that are written a row at a time.
type row struct {
	args []operand
	i    int
	call *Call
	env  Env
	out  *vector.Vector
}

// rowFunc appends one value to r.out, or fails.
type rowFunc func(r *row) error

// each makes a kernel of a rowFunc.
func each(compute rowFunc) kernelMaker {
	return func(c *Call, env Env) (kernel, error) {
		return func(in *input) (*vector.Vector, error) { return computeRows(c, env, in, compute) }, nil
	}
}

// plain defines a function that has a fixed type and cannot fail.
func plain(result types.Type, signature string, compute rowFunc) function {
	return function{resolve: returns(result, signature), kernel: each(compute)}
}

// fallible defines a function that has a fixed type and may fail.
func fallible(result types.Type, signature string, compute rowFunc) function {
	return function{resolve: returns(result, signature), kernel: each(compute), canFail: always}
}

func computeRows(c *Call, env Env, in *input, compute rowFunc) (*vector.Vector, error) {
	r := &row{args: in.args, call: c, env: env, out: vector.New(c.Of, in.n)}
	for ; r.i < in.n; r.i++ {
		if in.skips(r.i) {
			r.out.AppendNull()
		} else if err := compute(r); err != nil {
			return nil, err
		}
		if len(r.out.Data) > maxVectorBytes || r.out.Fields != nil && r.out.RangeBytes(0, r.i+1) > maxVectorBytes {
			return nil, diag.LimitExceeded.Wrap(
				fmt.Errorf("%s makes more than %d MiB from %d rows", c.Name, maxVectorBytes>>20, r.i+1))
		}
	}
	return vector.SortMaps(c.Of, r.out), nil
}

// patternParser reads the pattern of a call.
type patternParser[P any] func(c *Call, pattern string) (P, error)

// withPattern defines a function that must parse one of its text arguments. A constant is checked
// when the call is resolved and parsed once, and anything else is parsed whenever it differs from the
// row before. If the call lacks that argument, the pattern is the zero value.
func withPattern[P any](resolve resolver, arg int, parse patternParser[P], compute func(*row, P) error) function {
	isVarying := func(c *Call) bool { return arg < len(c.Args) && (varies(c.Args[arg]) || isNullLiteral(c.Args[arg])) }
	constant := func(c *Call) (pattern P, err error) {
		if arg >= len(c.Args) || isVarying(c) {
			return pattern, nil
		}
		return parse(c, c.Args[arg].(*Literal).Value.Bytes)
	}
	return function{
		resolve: func(c *Call) (Expr, error) {
			e, err := resolve(c)
			if e == Expr(c) {
				if _, err := constant(c); err != nil {
					return nil, diag.StateOf(err).Errorf(0, "%v", err)
				}
			}
			return e, err
		},
		canFail: isVarying,
		kernel: func(c *Call, env Env) (kernel, error) {
			if isVarying(c) {
				return varyingPattern(c, env, arg, parse, compute), nil
			}
			pattern, err := constant(c)
			if err != nil {
				return nil, err
			}
			return each(func(r *row) error { return compute(r, pattern) })(c, env)
		},
	}
}

func varyingPattern[P any](c *Call, env Env, arg int, parse patternParser[P], compute func(*row, P) error) kernel {
	return func(in *input) (*vector.Vector, error) {
		var pattern P
		source, parsed := "", false
		return computeRows(c, env, in, func(r *row) (err error) {
			if r.isNull(arg) { // only a function that sees NULLs gets here with one
				return r.putNull()
			}
			if !parsed || source != r.text(arg) {
				source, parsed = r.text(arg), true
				pattern, err = parse(c, source)
				if err != nil {
					return err
				}
			}
			return compute(r, pattern)
		})
	}
}

// at returns the vector and index that hold argument k.
func (r *row) at(k int) (*vector.Vector, int) { return r.args[k].Vector, r.i & r.args[k].mask }

func (r *row) isNull(k int) bool            { return r.args[k].isNull(r.i) }
func (r *row) int(k int) int64              { return r.args[k].Ints[r.i&r.args[k].mask] }
func (r *row) float(k int) float64          { return r.args[k].Floats[r.i&r.args[k].mask] }
func (r *row) decimal(k int) decimal.Int128 { return r.args[k].Decimals[r.i&r.args[k].mask] }
func (r *row) bytes(k int) []byte           { return r.args[k].Bytes(r.i & r.args[k].mask) }

// text does not copy, which is safe because vectors are immutable.
func (r *row) text(k int) string { return text.View(r.bytes(k)) }

// intOr returns an optional argument.
func (r *row) intOr(k int, fallback int64) int64 {
	if k < len(r.args) {
		return r.int(k)
	}
	return fallback
}

// textOr returns an optional argument.
func (r *row) textOr(k int, fallback string) string {
	if k < len(r.args) {
		return r.text(k)
	}
	return fallback
}

// The put methods append the result. They return an error so that a rowFunc can end in one.

func (r *row) putNull() error {
	r.out.AppendNull()
	return nil
}

func (r *row) putInt(value int64) error {
	r.out.AppendInt(value)
	return nil
}

func (r *row) putBool(truth bool) error { return r.putInt(bit(truth)) }

func (r *row) putFloat(value float64) error {
	r.out.AppendFloat(value)
	return nil
}

// putDecimal takes the result of a decimal operation, and fails if the call's type cannot hold it.
func (r *row) putDecimal(value decimal.Int128, ok bool) error {
	if !ok || !value.Fits(r.call.Of.Precision) {
		return r.overflow()
	}
	r.out.AppendDecimal(value)
	return nil
}

// putChecked takes the result of an integer operation, and fails if the call's type cannot hold it.
func (r *row) putChecked(value int64, ok bool) error {
	if least, greatest := r.call.Of.Range(); !ok || value < least || value > greatest {
		return r.overflow()
	}
	return r.putInt(value)
}

func (r *row) putText(value string) error { return r.putData(append(r.out.Data, value...)) }

// putData takes r.out.Data with the result appended.
func (r *row) putData(data []byte) error {
	r.out.Data = data
	r.out.EndBytes()
	return nil
}

func (r *row) putArg(k int) error {
	v, i := r.at(k)
	r.out.AppendRange(v, i, i+1)
	return nil
}

// spell shows the call with this row's values, for an error.
func (r *row) spell() string {
	const longestText, mostParts = 40, 8
	args := make([]Expr, len(r.args))
	for k := range args {
		v, i := r.at(k)
		value := v.Value(i)
		if len(value.Bytes) > longestText {
			value.Bytes = fmt.Sprintf("%.*s...", longestText, value.Bytes)
		}
		args[k] = &Literal{Value: value, Of: r.call.Args[k].Type()}
		if t := args[k].Type(); t.IsCollection() && v.RangeBytes(i, i+1) > mostParts*longestText {
			args[k] = &Column{Name: t.Kind.String() + "[...]", Of: t}
		}
	}
	return String(&Call{Name: r.call.Name, Args: args, Of: r.call.Of})
}

func (r *row) overflow() error {
	var advice string
	if r.call.Of.IsInteger() && r.call.Of.Kind != types.KindBigInt {
		advice = "; CAST an operand to BIGINT"
	}
	return diag.OutOfRange.Wrap(fmt.Errorf("overflow: %s is out of range for %s%s", r.spell(), r.call.Of, advice))
}

func (r *row) divisionByZero() error {
	err := fmt.Errorf("division by zero in %s; NULLIF(divisor, 0) gives NULL instead", r.spell())
	return diag.DivisionByZero.Wrap(err)
}

func (r *row) tooLong() error {
	err := fmt.Errorf("%s would be longer than the limit of %d MiB", r.spell(), maxTextBytes>>20)
	return diag.LimitExceeded.Wrap(err)
}
