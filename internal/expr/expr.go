// Package expr holds typed scalar expressions, the functions that they call, and their
// compilation into loops over vectors.
package expr

import "github.com/streamsql/streamsql/internal/types"

// Expr is a *Column, a *Literal or a *Call. Expressions are immutable, so trees may share them.
type Expr interface {
	Type() types.Type
}

// ColumnID identifies a column within one query plan, wherever a rewrite moves it.
type ColumnID int32

// Column is a column of a plan node, and an expression that reads it.
type Column struct {
	ID ColumnID
	// Table and Name are for people: result headers, EXPLAIN and errors. Table may be empty.
	Table, Name string
	Of          types.Type
}

// Literal is a constant.
type Literal struct {
	Value types.Value
	Of    types.Type
}

// Argument gives the value of a statement's parameter. It is told the type that the parameter's place asks
// for, or NULL's type if the place asks for none. The value may have another type, and is then converted
// as a literal would be.
type Argument func(wanted types.Type) (*Literal, error)

// Call applies an operator or a function to arguments that already have the types it needs.
type Call struct {
	// Name is one of the operators below, or a function's name in upper case.
	Name string
	Args []Expr
	Of   types.Type
}

// The operators, and the functions that the planner knows by name.
const (
	And            = "AND" // two or more arguments
	Or             = "OR"  // two or more arguments
	Not            = "NOT"
	Equal          = "="
	NotEqual       = "<>"
	Less           = "<"
	LessOrEqual    = "<="
	Greater        = ">"
	GreaterOrEqual = ">="
	NotDistinct    = "IS NOT DISTINCT FROM"
	Distinct       = "IS DISTINCT FROM" // resolves to NOT and NotDistinct
	IsTrue         = "IS TRUE"
	IsFalse        = "IS FALSE"
	IsNotTrue      = "IS NOT TRUE"
	IsNotFalse     = "IS NOT FALSE"
	Like           = "LIKE" // the text, the pattern, and optionally the escape
	ILike          = "ILIKE"
	Coalesce       = "COALESCE"
	Row            = "ROW"
	IsNull         = "IS NULL"
	IsNotNull      = "IS NOT NULL"
	In             = "IN" // the value, then the list
	Add            = "+"
	Subtract       = "-"
	Multiply       = "*"
	Divide         = "/"
	Modulo         = "%"
	Negate         = "NEGATE"
	Concat         = "||"
	Case           = "CASE"     // condition, result, condition, result, ..., else
	Cast           = "CAST"     // to the call's type
	TryCast        = "TRY_CAST" // to the call's type
	Clamp          = "CLAMP"    // to the call's DECIMAL type, only to be compared; see decimal.Clamp
	Field          = "FIELD"    // a ROW, and a literal index from 0
)

// Type returns the column's type.
func (c *Column) Type() types.Type { return c.Of }

// Type returns the literal's type.
func (l *Literal) Type() types.Type { return l.Of }

// Type returns the type of the call's result.
func (c *Call) Type() types.Type { return c.Of }
