package expr

import (
	"slices"

	"github.com/streamsql/streamsql/internal/types"
)

// NewFormat1Call is NewCall for a job, view or computed column that storage format 1 left in a folder. Its stored
// rows have the types of that time, which differ where a DECIMAL would need more than 38 digits. The catalog also
// has the spelling of a computed column, casts included.
func NewFormat1Call(name string, args ...Expr) (Expr, error) {
	e, err := NewCall(name, args...)
	c, ok := e.(*Call)
	if !ok || err != nil {
		return e, err
	}
	switch c.Name {
	case Add, Subtract, Multiply:
		if c.Of.Kind == types.KindDecimal {
			c.Of = FlinkDecimalResult(c.Name, c.Args[0].Type(), c.Args[1].Type())
		}
	case Case, Coalesce, "GREATEST", "LEAST":
		if c.Of.Kind == types.KindDecimal && name != "NULLIF" {
			return NewCall(name, inCommonType(args)...)
		}
	case "DATE_FORMAT":
		if readsText(c) {
			c.Args[0], _ = NewCast(c.Args[0], types.Timestamp(types.MaxTimePrecision), true) // any text can be tried
		}
	}
	if !anyCall(c, func(part *Call) bool { return part.Name == Clamp }) {
		return c, nil
	}
	// A cast can fail and a clamp cannot, which decides whether an equality becomes a join's key.
	return Rewrite(c, func(part Expr) Expr {
		if clamp, ok := asCall(part, Clamp); ok {
			return &Call{Name: Cast, Args: clamp.Args, Of: clamp.Of}
		}
		return part
	}), nil
}

// inCommonType casts the numbers among args to their common type.
func inCommonType(args []Expr) []Expr {
	common := types.Null
	for _, arg := range args {
		if arg.Type().IsNumeric() {
			common, _ = CommonType(common, arg.Type())
		}
	}
	args = slices.Clone(args)
	for i, arg := range args {
		if arg.Type().IsNumeric() {
			args[i], _ = NewCast(arg, common, false) // any number can be cast to another
		}
	}
	return args
}
