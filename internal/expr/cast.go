package expr

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/streamsql/streamsql/internal/decimal"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

func init() {
	define(map[string]function{
		Cast:    {kernel: castKernel, canFail: func(c *Call) bool { return castCanFail(c.Args[0].Type(), c.Of) }},
		TryCast: {kernel: castKernel},
	})
}

// NewCast converts e to t. With try, a value that cannot be converted gives NULL and not an error.
// An error is a *diag.Error, whose position is for the caller to set.
func NewCast(e Expr, t types.Type, try bool) (Expr, error) {
	from := e.Type()
	switch {
	case from.Equal(t) && from.Guise == t.Guise:
		return e, nil
	case t.Kind == types.KindArray && spellsArray(e):
		return spelledArray(e, t, try)
	case newConversion(from, t, nil) == nil:
		return nil, cannotCast(from, t)
	case isNullLiteral(e):
		return Null(t), nil
	}
	c := &Call{Name: Cast, Args: []Expr{e}, Of: t}
	if try {
		c.Name = TryCast
	}
	if !varies(e) && !dependsOnZone(from) && !dependsOnZone(t) {
		if literal, err := evaluate(c, Env{}); err == nil {
			return literal, nil
		}
	}
	return c, nil
}

func cannotCast(from, to types.Type) error {
	err := diag.Errorf(0, "cannot cast %s to %s", from, to)
	switch {
	case from.IsNumeric() && to.IsTimestamp():
		return err.WithHint("use TO_TIMESTAMP_LTZ(number, 0) for seconds since 1970, or 3 for milliseconds")
	case from.IsTimestamp() && to.IsNumeric():
		return err.WithHint("EXTRACT(EPOCH FROM time) gives seconds since 1970")
	case from.Kind == types.KindString && to.Kind == types.KindArray:
		return err.WithHint("use SPLIT(text, ','), or for JSON, JSON_QUERY(text, '$' RETURNING ARRAY<STRING>)")
	case from.Kind == types.KindString && to.Kind == types.KindMap:
		return err.WithHint("use STR_TO_MAP(text, ',', '=')")
	default:
		return err
	}
}

func dependsOnZone(t types.Type) bool {
	return t.Kind == types.KindTimestampLTZ || slices.ContainsFunc(types.Of(t.Fields), dependsOnZone)
}

func castCanFail(from, to types.Type) bool {
	switch {
	case from.Kind == types.KindNull, to.Storage() == types.StoreBytes, isTemporal(from):
		return false
	case from.IsCollection() && keepsStoredValue(from, to):
		return false
	case !from.IsNumeric():
		return true
	case from.IsInteger() && to.IsInteger():
		return to.Kind < from.Kind
	case to.Kind == types.KindDecimal && from.Storage() != types.StoreFloat:
		return wholeDigits(to) < wholeDigits(asDecimal(from)) || to.Scale < from.Scale
	default:
		return to.Storage() != types.StoreFloat || from.Kind == types.KindDouble
	}
}

func castKernel(c *Call, env Env) (kernel, error) {
	from := c.Args[0].Type()
	if keepsStoredValue(from, c.Of) {
		return func(in *input) (*vector.Vector, error) { return in.args[0].expand(in.n), nil }, nil
	}
	convert := newConversion(from, c.Of, env.TimeZone)
	// The times of a stream come in runs, and copying a time's text is cheaper than writing it.
	repeats := isTemporal(from) && c.Of.Kind == types.KindString
	return each(func(r *row) error {
		switch v, i := r.at(0); {
		case repeats && i > 0 && v.Ints[i] == v.Ints[i-1] && !r.out.IsNull(i-1):
			r.out.AppendBytes(r.out.Bytes(i - 1))
			return nil
		case convert(r.out, v, i):
			return nil
		case c.Name == TryCast:
			return r.putNull()
		default:
			return castFailure(from, c.Of, v, i, env.TimeZone)
		}
	})(c, env)
}

// castFailure says why value i of v could not be converted.
func castFailure(from, to types.Type, v *vector.Vector, i int, zone *time.Location) error {
	for f, field := range to.Fields {
		part, values := from.Fields[f].Type, v.Fields[f]
		convert, scratch := newConversion(part, field.Type, zone), vector.New(field.Type, 1)
		for at, end := partsOf(v, i); at < end; at++ {
			if values.IsNull(at) || convert(scratch, values, at) {
				continue
			}
			err := castFailure(part, field.Type, values, at, zone)
			if to.IsCollection() {
				return fmt.Errorf("in the %s: %w", to.Kind, err)
			}
			return fmt.Errorf("field %s: %w", field.Name, err)
		}
	}
	spelling := text.Append(nil, from, v, i, zone)
	switch {
	case from.Kind == types.KindString:
		return fmt.Errorf("cannot cast: %w; TRY_CAST gives NULL instead", text.Invalid(to, spelling))
	case to.Whole && hasFraction(v, i, from.Scale):
		return text.Invalid(to, spelling)
	default:
		return diag.OutOfRange.Wrap(fmt.Errorf("overflow: cannot cast %s, which is out of range for %s", spelling, to))
	}
}

func keepsStoredValue(from, to types.Type) bool {
	common, ok := CommonType(from, to)
	return ok && common.Equal(to) && storedAlike(from, to) ||
		from.Kind == types.KindString && to.Kind == types.KindBytes
}

// conversion appends value i of v, which is not NULL, to out in another type. If that type cannot
// hold the value, it appends nothing and returns false.
type conversion func(out, v *vector.Vector, i int) bool

// newConversion returns nil if the types do not convert.
func newConversion(from, to types.Type, zone *time.Location) conversion {
	isNumber := func(t types.Type) bool { return t.IsNumeric() || t.Kind == types.KindBoolean }
	switch {
	case from.Kind == types.KindNull, keepsStoredValue(from, to):
		return func(out, v *vector.Vector, i int) bool {
			out.AppendRange(v, i, i+1)
			return true
		}
	case to.Kind == types.KindString:
		return toText(from, zone)
	case from.Kind == types.KindString && (isNumber(to) || isTemporal(to)):
		return fromText(to, zone)
	case isNumber(from) && isNumber(to):
		return betweenNumbers(from, to)
	case isTemporal(from) && isTemporal(to) && (from.IsTimestamp() || to.IsTimestamp() || from.Kind == to.Kind):
		return betweenTimes(from, to, zone)
	case from.IsNested() && from.Kind == to.Kind && len(from.Fields) == len(to.Fields):
		return betweenNested(from, to, zone)
	default:
		return nil
	}
}

func toText(from types.Type, zone *time.Location) conversion {
	return func(out, v *vector.Vector, i int) bool {
		out.Data = appendAsText(out.Data, from, v, i, zone)
		out.EndBytes()
		return true
	}
}

// appendAsText spells a value as Flink's cast does.
func appendAsText(dst []byte, t types.Type, v *vector.Vector, i int, zone *time.Location) []byte {
	switch {
	case v.IsNull(i):
		return append(dst, "NULL"...)
	case t.Kind == types.KindBoolean:
		return append(dst, [...]string{"FALSE", "TRUE"}[v.Ints[i]]...)
	case v.Storage == types.StoreFloat:
		return text.AppendFloatAsFlink(dst, v.Floats[i], t.Bits())
	case t.Kind == types.KindBytes:
		return appendValid(dst, text.View(v.Bytes(i)))
	case v.Fields != nil:
		return text.AppendNested(dst, t, v, i, zone, appendAsText)
	default:
		return text.Append(dst, t, v, i, zone)
	}
}

// appendValid keeps a STRING valid UTF-8.
func appendValid(dst []byte, s string) []byte {
	return append(dst, strings.ToValidUTF8(s, "\uFFFD")...)
}

const digitCharacters = "0123456789"

// fromText ignores space around the value, the fraction of an integer, and the time of day after a date.
func fromText(to types.Type, zone *time.Location) conversion {
	parse := text.NewParser(to, zone)
	return func(out, v *vector.Vector, i int) bool {
		spelling := bytes.TrimSpace(v.Bytes(i))
		if parse(out, spelling) {
			return true
		}
		switch whole, fraction, _ := bytes.Cut(spelling, []byte(".")); {
		case to.IsInteger():
			if len(fraction) > 0 && len(whole) <= 1 && len(bytes.TrimLeft(whole, "+-")) == 0 {
				whole = []byte("0")
			}
			return len(bytes.TrimLeft(fraction, digitCharacters)) == 0 && parse(out, whole)
		case to.Kind == types.KindDate:
			parsed, ok := text.ParseWritten(spelling, 0)
			return ok && putInt(out, types.FloorTo(parsed.WallClock, types.Day))
		default:
			return false
		}
	}
}

func putInt(out *vector.Vector, value int64) bool {
	out.AppendInt(value)
	return true
}

func betweenNumbers(from, to types.Type) conversion {
	switch {
	case to.Kind == types.KindBoolean:
		return func(out, v *vector.Vector, i int) bool { return putInt(out, bit(asFloat(v, i, from.Scale) != 0)) }
	case to.IsInteger():
		least, greatest := to.Range()
		return func(out, v *vector.Vector, i int) bool {
			value, ok := truncated(v, i, from.Scale)
			return ok && value >= least && value <= greatest && putInt(out, value)
		}
	case to.Kind == types.KindDecimal:
		bits := from.Bits()
		return func(out, v *vector.Vector, i int) bool {
			if to.Whole && hasFraction(v, i, from.Scale) {
				return false
			}
			value, ok := rescaled(v, i, bits, to.Scale-from.Scale)
			ok = ok && value.Fits(to.Precision)
			if ok {
				out.AppendDecimal(value)
			}
			return ok
		}
	default:
		return func(out, v *vector.Vector, i int) bool {
			value := asFloat(v, i, from.Scale)
			if to.Kind == types.KindFloat {
				narrow := float64(float32(value))
				if math.IsInf(narrow, 0) && !math.IsInf(value, 0) {
					return false
				}
				value = narrow
			}
			out.AppendFloat(value)
			return true
		}
	}
}

func hasFraction(v *vector.Vector, i, scale int) bool {
	switch v.Storage {
	case types.StoreInt:
		return false
	case types.StoreFloat:
		return v.Floats[i] != math.Trunc(v.Floats[i])
	default:
		return decimal.HasFraction(v.Decimals[i], scale)
	}
}

func asFloat(v *vector.Vector, i, scale int) float64 {
	switch v.Storage {
	case types.StoreInt:
		return float64(v.Ints[i])
	case types.StoreFloat:
		return v.Floats[i]
	default:
		return decimal.Float(v.Decimals[i], scale)
	}
}

func truncated(v *vector.Vector, i, scale int) (int64, bool) {
	switch v.Storage {
	case types.StoreInt:
		return v.Ints[i], true
	case types.StoreFloat:
		return int64(v.Floats[i]), v.Floats[i] >= -(1<<63) && v.Floats[i] < 1<<63
	default:
		whole, _ := decimal.Shift(v.Decimals[i], -scale, decimal.TowardZero)
		return whole.Int64()
	}
}

// rescaled returns a number's stored value times 10^digits, rounded to an integer.
func rescaled(v *vector.Vector, i, bits, digits int) (decimal.Int128, bool) {
	switch v.Storage {
	case types.StoreInt:
		return decimal.Shift(decimal.FromInt64(v.Ints[i]), digits, decimal.HalfAway)
	case types.StoreFloat:
		return decimal.FromFloat(v.Floats[i], bits, digits)
	default:
		return decimal.Shift(v.Decimals[i], digits, decimal.HalfAway)
	}
}

func betweenTimes(from, to types.Type, zone *time.Location) conversion {
	tick := types.Tick(to.Precision)
	if to.Kind == types.KindDate {
		tick = types.Day
	}
	fromInstant, toInstant := from.Kind == types.KindTimestampLTZ, to.Kind == types.KindTimestampLTZ
	return func(out, v *vector.Vector, i int) bool {
		micros := v.Ints[i]
		if fromInstant && !toInstant {
			micros = types.WallClock(micros, zone)
		} else if toInstant && !fromInstant {
			micros = types.Instant(micros, zone)
		}
		if to.Kind == types.KindTime {
			micros = timeOfDay(micros)
		}
		return putInt(out, types.FloorTo(micros, tick))
	}
}

// betweenNested converts each field of a ROW, or each part of every entry of a collection.
func betweenNested(from, to types.Type, zone *time.Location) conversion {
	parts := make([]conversion, len(to.Fields))
	for f := range parts {
		parts[f] = newConversion(from.Fields[f].Type, to.Fields[f].Type, zone)
		if parts[f] == nil {
			return nil
		}
	}
	return func(out, v *vector.Vector, i int) bool {
		before := out.Len()
		first, end := partsOf(v, i)
		for f, convert := range parts {
			for at := first; at < end; at++ {
				if v.Fields[f].IsNull(at) {
					out.Fields[f].AppendNull()
				} else if !convert(out.Fields[f], v.Fields[f], at) {
					out.Truncate(before)
					return false
				}
			}
		}
		if to.IsCollection() {
			out.EndList()
		} else {
			out.EndRow()
		}
		return true
	}
}

// partsOf returns where the parts of value i lie in v.Fields.
func partsOf(v *vector.Vector, i int) (from, to int) {
	if v.Storage == types.StoreList {
		return v.Entries(i)
	}
	return i, i + 1
}
