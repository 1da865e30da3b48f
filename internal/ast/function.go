package ast

import "github.com/streamsql/streamsql/internal/types"

// CreateFunction defines a scalar function in SQL. Functions are in no database.
type CreateFunction struct {
	Source
	Name        Ident
	Temporary   bool
	IfNotExists bool
	OrReplace   bool
	Parameters  []types.Field
	Result      types.Type
	Body        Expr
	// Definition is the part of Normal from the parameters on.
	Definition string
}
