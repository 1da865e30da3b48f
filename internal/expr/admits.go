package expr

import (
	"slices"

	"github.com/streamsql/streamsql/internal/vector"
)

// Admits reports whether a condition on one column may be true of a NULL, or of a value that is from the first
// of bounds to the second. It is true if it cannot tell.
func Admits(condition Expr, bounds *vector.Vector) bool {
	call, ok := condition.(*Call)
	if !ok {
		return true
	}
	admits := func(e Expr) bool { return Admits(e, bounds) }
	switch call.Name {
	case And:
		return !slices.ContainsFunc(call.Args, func(e Expr) bool { return !admits(e) })
	case Or:
		return slices.ContainsFunc(call.Args, admits)
	case In:
		return slices.ContainsFunc(call.Args[1:], func(item Expr) bool {
			return Comparison{Equal, call.Args[0], item}.admits(bounds)
		})
	}
	c, ok := AsComparison(call)
	return !ok || c.admits(bounds)
}

func (c Comparison) admits(bounds *vector.Vector) bool {
	literal, isLiteral := c.Right.(*Literal)
	if !isLiteral || literal.Value.Null || literal.Of.Storage() != bounds.Storage || StoredColumn(c.Left) == nil {
		return true
	}
	value := vector.Constant(literal.Of, literal.Value, 1)
	least, greatest := vector.Compare(bounds, 0, value, 0), vector.Compare(bounds, 1, value, 0)
	switch c.Operator {
	case Less:
		return least < 0
	case LessOrEqual:
		return least <= 0
	case Greater:
		return greatest > 0
	case GreaterOrEqual:
		return greatest >= 0
	case NotEqual:
		return least != 0 || greatest != 0
	default:
		return least <= 0 && greatest >= 0
	}
}

// StoredColumn returns the column whose stored values are those of e, or nil: e is that column, or widens it from
// one integer type to another.
func StoredColumn(e Expr) *Column {
	if cast, ok := asCall(e, Cast); ok && cast.Of.IsInteger() && cast.Args[0].Type().IsInteger() && !CanFail(cast) {
		e = cast.Args[0]
	}
	column, _ := e.(*Column)
	return column
}
