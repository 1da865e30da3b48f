package expr

import "github.com/streamsql/streamsql/internal/types"

// Comparison is a call of =, <>, <, <=, >, >= or IS NOT DISTINCT FROM.
type Comparison struct {
	Operator    string
	Left, Right Expr
}

var mirrored = map[string]string{
	Equal: Equal, NotEqual: NotEqual, NotDistinct: NotDistinct,
	Less: Greater, LessOrEqual: GreaterOrEqual,
	Greater: Less, GreaterOrEqual: LessOrEqual,
}

// AsComparison takes a comparison apart. If only one operand is a literal, it is put on the right.
func AsComparison(e Expr) (Comparison, bool) {
	call, ok := e.(*Call)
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
	return c.Operator == Equal || c.Operator == NotDistinct
}

// Across orients the comparison so that Left reads only left, and Right only right, if it can be.
func (c Comparison) Across(left, right ColumnSet) (Comparison, bool) {
	if !left.Owns(c.Left) {
		c = c.Mirror()
	}
	return c, left.Owns(c.Left) && right.Owns(c.Right)
}

// Expr puts the comparison together again. Its operands must be stored alike.
func (c Comparison) Expr() Expr {
	return &Call{Name: c.Operator, Args: []Expr{c.Left, c.Right}, Of: types.Boolean}
}

// EquatedColumns returns the operands of an = between two columns.
func EquatedColumns(e Expr) (a, b *Column, ok bool) {
	c, _ := AsComparison(e)
	a, leftIsColumn := c.Left.(*Column)
	b, rightIsColumn := c.Right.(*Column)
	return a, b, c.Operator == Equal && leftIsColumn && rightIsColumn && a.ID != b.ID
}

// IsLiteral reports whether e is a constant.
func IsLiteral(e Expr) bool {
	_, ok := e.(*Literal)
	return ok
}

// IntValue returns the stored value of an integer or interval literal other than NULL.
func IntValue(e Expr) (int64, bool) {
	literal, ok := e.(*Literal)
	if !ok || literal.Value.Null || !literal.Of.IsInteger() && literal.Of.Kind != types.KindInterval {
		return 0, false
	}
	return literal.Value.Int, true
}

// Substitute replaces the columns of e that have a definition.
func Substitute(e Expr, definitions map[ColumnID]Expr) Expr {
	return Rewrite(e, func(part Expr) Expr {
		if column, ok := part.(*Column); ok && definitions[column.ID] != nil {
			return definitions[column.ID]
		}
		return part
	})
}

// NeedsGuard reports whether e can fail on ordinary values, as a division or a cast of text can.
// Unlike CanFail it does not count overflow: if it did, no condition with a sum in it could be
// a join key, a band or a time bound.
func NeedsGuard(e Expr) bool {
	found := false
	Walk(e, func(part Expr) bool {
		call, ok := part.(*Call)
		found = found || ok && failsByItself(call)
		return !found
	})
	return found
}

func failsByItself(call *Call) bool {
	switch call.Name {
	case Add, Subtract, Multiply, Negate, "ABS", "TIMESTAMPDIFF", "TIMESTAMPADD":
		return false
	}
	alone := &Call{Name: call.Name, Of: call.Of, Args: make([]Expr, len(call.Args))}
	for i, arg := range call.Args {
		alone.Args[i] = arg
		if !IsLiteral(arg) {
			alone.Args[i] = &Column{Of: arg.Type()}
		}
	}
	return CanFail(alone)
}
