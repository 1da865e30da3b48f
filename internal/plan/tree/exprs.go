package tree

import (
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/types"
)

// Comparison is a call of =, <>, <, <=, >, >= or IS NOT DISTINCT FROM.
type Comparison struct {
	Operator    string
	Left, Right expr.Expr
}

var mirrored = map[string]string{
	expr.Equal: expr.Equal, expr.NotEqual: expr.NotEqual, expr.NotDistinct: expr.NotDistinct,
	expr.Less: expr.Greater, expr.LessOrEqual: expr.GreaterOrEqual,
	expr.Greater: expr.Less, expr.GreaterOrEqual: expr.LessOrEqual,
}

// AsComparison takes a comparison apart. If only one operand is a literal, it is put on the right.
func AsComparison(e expr.Expr) (Comparison, bool) {
	call, ok := e.(*expr.Call)
	if !ok || mirrored[call.Name] == "" {
		return Comparison{}, false
	}
	c := Comparison{call.Name, call.Args[0], call.Args[1]}
	if IsLiteral(c.Left) {
		c = c.Mirror()
	}
	return c, true
}

// Mirror returns the same comparison with its operands exchanged.
func (c Comparison) Mirror() Comparison { return Comparison{mirrored[c.Operator], c.Right, c.Left} }

// IsEquality reports whether the comparison can be a join key.
func (c Comparison) IsEquality() bool {
	return c.Operator == expr.Equal || c.Operator == expr.NotDistinct
}

// Across orients the comparison so that Left reads only left, and Right only right, if it can be.
func (c Comparison) Across(left, right ColumnSet) (Comparison, bool) {
	if !left.Owns(c.Left) {
		c = c.Mirror()
	}
	return c, left.Owns(c.Left) && right.Owns(c.Right)
}

// Expr puts the comparison together again. Its operands must be stored alike.
func (c Comparison) Expr() expr.Expr {
	return &expr.Call{Name: c.Operator, Args: []expr.Expr{c.Left, c.Right}, Of: types.Boolean}
}

// EquatedColumns returns the operands of an = between two columns.
func EquatedColumns(e expr.Expr) (a, b *expr.Column, ok bool) {
	c, _ := AsComparison(e)
	a, leftIsColumn := c.Left.(*expr.Column)
	b, rightIsColumn := c.Right.(*expr.Column)
	return a, b, c.Operator == expr.Equal && leftIsColumn && rightIsColumn && a.ID != b.ID
}

// IsLiteral reports whether e is a constant.
func IsLiteral(e expr.Expr) bool {
	_, ok := e.(*expr.Literal)
	return ok
}

// IntValue returns the stored value of an integer or interval literal other than NULL.
func IntValue(e expr.Expr) (int64, bool) {
	literal, ok := e.(*expr.Literal)
	if !ok || literal.Value.Null || !literal.Of.IsInteger() && literal.Of.Kind != types.KindInterval {
		return 0, false
	}
	return literal.Value.Int, true
}

// Substitute replaces the columns of e that have a definition.
func Substitute(e expr.Expr, definitions map[expr.ColumnID]expr.Expr) expr.Expr {
	return expr.Rewrite(e, func(part expr.Expr) expr.Expr {
		if column, ok := part.(*expr.Column); ok && definitions[column.ID] != nil {
			return definitions[column.ID]
		}
		return part
	})
}

// NeedsGuard reports whether e can fail on ordinary values, as a division or a cast of text can.
// Unlike expr.CanFail it does not count overflow: if it did, no condition with a sum in it could be
// a join key, a band or a time bound.
func NeedsGuard(e expr.Expr) bool {
	found := false
	expr.Walk(e, func(part expr.Expr) bool {
		call, ok := part.(*expr.Call)
		found = found || ok && failsByItself(call)
		return !found
	})
	return found
}

func failsByItself(call *expr.Call) bool {
	switch call.Name {
	case expr.Add, expr.Subtract, expr.Multiply, expr.Negate, "ABS", "TIMESTAMPDIFF", "TIMESTAMPADD":
		return false
	}
	alone := &expr.Call{Name: call.Name, Of: call.Of, Args: make([]expr.Expr, len(call.Args))}
	for i, arg := range call.Args {
		if alone.Args[i] = arg; !IsLiteral(arg) {
			alone.Args[i] = &expr.Column{Of: arg.Type()}
		}
	}
	return expr.CanFail(alone)
}
