package expr

import (
	"slices"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
)

// CommonType returns the type that values of both types convert to without a CAST, if there is one. A DECIMAL
// keeps every place after the point, even if that leaves too few digits before it.
func CommonType(a, b types.Type) (types.Type, bool) {
	if a.Kind > b.Kind {
		a, b = b, a
	}
	if a.Guise != b.Guise && a.Kind != types.KindNull {
		b.Guise = types.Undisguised
	}
	switch {
	case a.Kind == types.KindNull:
		return b, true
	case a.IsNumeric() && b.IsNumeric():
		return commonNumber(a, b), true
	case a.IsNested():
		return commonParts(a, b)
	case a.Kind == b.Kind, isDated(a) && isDated(b):
		b.Precision = max(a.Precision, b.Precision)
		return b, true
	default:
		return types.Null, false
	}
}

// commonNumber requires that a's kind does not come after b's in the list of kinds.
func commonNumber(a, b types.Type) types.Type {
	switch {
	case b.Kind != types.KindDecimal:
		return b
	case a.Storage() == types.StoreFloat:
		return types.Double
	default:
		a = asDecimal(a)
		scale := max(a.Scale, b.Scale)
		return types.Decimal(min(max(wholeDigits(a), wholeDigits(b))+scale, types.MaxDecimalPrecision), scale)
	}
}

func commonParts(a, b types.Type) (types.Type, bool) {
	if a.Kind != b.Kind || len(a.Fields) != len(b.Fields) {
		return types.Null, false
	}
	fields := slices.Clone(a.Fields)
	for i := range fields {
		var ok bool
		fields[i].Type, ok = CommonType(fields[i].Type, b.Fields[i].Type)
		if !ok {
			return types.Null, false
		}
	}
	return types.Type{Kind: a.Kind, Fields: fields}, true
}

var integerDigits = map[types.Kind]int{
	types.KindTinyInt: 3, types.KindSmallInt: 5, types.KindInt: 10, types.KindBigInt: 19,
}

// asDecimal returns the DECIMAL that holds every value of an integer or decimal type.
func asDecimal(t types.Type) types.Type {
	if t.IsInteger() {
		return types.Decimal(integerDigits[t.Kind], 0)
	}
	return t
}

func wholeDigits(t types.Type) int { return t.Precision - t.Scale }

func isDated(t types.Type) bool    { return t.Kind == types.KindDate || t.IsTimestamp() }
func isTemporal(t types.Type) bool { return t.Kind == types.KindTime || isDated(t) }
func isInterval(t types.Type) bool {
	return t.Kind == types.KindInterval || t.Kind == types.KindMonthInterval
}

// Coerce converts e to t if no CAST need be written for that: between types that have a common
// type, and from a text literal to a date or time.
func Coerce(e Expr, t types.Type) (Expr, error) {
	if _, ok := CommonType(e.Type(), t); !ok && (!isTextLiteral(e) || !isTemporal(t)) && !spells(e, t) {
		return nil, diag.Errorf(0, "expected %s, but this is %s", t, e.Type()).
			WithHint("convert it with CAST(... AS %s)", t)
	}
	return NewCast(e, t, false)
}

// spells reports whether e is a text literal that PostgreSQL's clients write for an oid, an array or a boolean.
func spells(e Expr, t types.Type) bool {
	if t.Kind == types.KindBoolean && isTextLiteral(e) {
		return slices.Contains([]string{"t", "f", "true", "false"}, e.(*Literal).Value.Bytes)
	}
	return t.IsOID() && isTextLiteral(e) || t.Kind == types.KindArray && spellsArray(e)
}

// commonTypeOf returns the type that all of a call's alternatives or comparands convert to. Text
// literals among dates and times count as the date or time that they spell.
func commonTypeOf(c *Call, args []Expr) (types.Type, error) {
	common := types.Null
	for _, literals := range []bool{false, true} {
		for _, arg := range args {
			if isTextLiteral(arg) != literals {
				continue
			}
			t := arg.Type()
			if literals && isTemporal(common) {
				t = spelledTimeType(arg.(*Literal).Value.Bytes, common)
			}
			if spells(arg, common) {
				t = common
			}
			next, ok := CommonType(common, t)
			if !ok {
				return types.Null, diag.Errorf(0, "%s cannot be applied to %s and %s", c.Name, common, t).
					WithHint("convert one of them with CAST")
			}
			common = next
		}
	}
	return common, nil
}

// spelledTimeType widens t as far as is needed to lose nothing of a spelled date or time.
func spelledTimeType(spelling string, t types.Type) types.Type {
	micros, _ := text.ParseTimestamp([]byte(spelling), types.MaxTimePrecision, nil)
	if t.Kind == types.KindTime {
		micros, _ = text.ParseTime([]byte(spelling), types.MaxTimePrecision)
	}
	return fineEnoughFor(t, micros)
}

// fineEnoughFor widens a date or time type until it can hold multiples of a length of time.
func fineEnoughFor(t types.Type, micros int64) types.Type {
	if t.Kind == types.KindDate && micros%types.Day != 0 {
		t = types.Timestamp(0)
	}
	for micros%types.Tick(t.Precision) != 0 {
		t.Precision = min(t.Precision/3*3+3, types.MaxTimePrecision)
	}
	return t
}

// unify converts the alternatives of a choice, in place, to one type, and returns it.
func unify(c *Call, args []Expr) (types.Type, error) {
	common, err := commonTypeOf(c, args)
	common = choiceType(common, args)
	for i := 0; i < len(args) && err == nil; i++ {
		args[i], err = NewCast(args[i], common, false)
	}
	return common, err
}

// makeComparable converts a call's arguments until their stored values compare. It adds no cast
// that leaves the stored value alone, so that the planner sees plain columns.
func makeComparable(c *Call) error {
	readAsFloats(c.Args)
	common, err := commonTypeOf(c, c.Args)
	if common.Kind == types.KindFloat {
		common = types.Double // which, unlike FLOAT, holds every INT
	}
	for i := 0; i < len(c.Args) && err == nil; i++ {
		switch t := c.Args[i].Type(); {
		case storedAlike(t, common):
		case mayExceed(t, common):
			c.Args[i] = clamped(c.Args[i], common)
		default:
			c.Args[i], err = NewCast(c.Args[i], common, false)
		}
	}
	return err
}

// readAsFloats rounds the decimal literals that are compared with a FLOAT as its values were rounded,
// so that a FLOAT which was given 0.1 equals 0.1.
func readAsFloats(args []Expr) {
	if !slices.ContainsFunc(args, func(arg Expr) bool { return arg.Type().Kind == types.KindFloat }) {
		return
	}
	for i, arg := range args {
		if !varies(arg) && arg.Type().Kind == types.KindDecimal {
			args[i], _ = NewCast(arg, types.Float, false) // every DECIMAL is within a FLOAT's range
		}
	}
}

// storedAlike reports whether equal values of two types that have a common type are stored the same.
func storedAlike(a, b types.Type) bool {
	return a.Storage() == b.Storage() && a.Scale == b.Scale &&
		(a.Kind == types.KindNull) == (b.Kind == types.KindNull) &&
		(a.Kind == types.KindTimestampLTZ) == (b.Kind == types.KindTimestampLTZ) &&
		slices.EqualFunc(a.Fields, b.Fields, func(x, y types.Field) bool { return storedAlike(x.Type, y.Type) })
}
