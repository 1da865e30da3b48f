package bind

import (
	"slices"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/types"
)

// A parameter takes its type from its place in the statement, as in PostgreSQL: from the column that it
// is stored in, the value that it is compared with, the function that takes it, or a cast.

// expect records the type that e should have if it is a parameter. Call it before binding e.
func (b *Binder) expect(e ast.Expr, t types.Type) {
	if parameter, ok := e.(*ast.Param); ok {
		b.expected[parameter] = t
	}
}

func (b *Binder) parameter(e *ast.Param) (expr.Expr, error) {
	if e.Index >= len(b.args) {
		return nil, diag.Errorf(e.Pos, "this ? has no value").
			WithHint("a program passes one argument for each ?, and a table's or view's definition takes none")
	}
	value, err := b.args[e.Index](b.expected[e])
	if err != nil {
		return nil, diag.Errorf(e.Pos, "argument %d: %v", e.Index+1, err).WithState(diag.InvalidParameter)
	}
	if b.Generic {
		return expr.NewParameter(e.Index, value.Of), nil
	}
	return value, nil
}

func isParameter(e ast.Expr) bool {
	_, ok := e.(*ast.Param)
	return ok
}

// arguments binds the arguments of a function or operator. Its parameters are bound last, each with
// the type that a NULL in its place is converted to.
func (s *scope) arguments(function string, written []ast.Expr) ([]expr.Expr, error) {
	args, err := each(written, func(e ast.Expr) (expr.Expr, error) {
		if isParameter(e) {
			return expr.Null(types.Null), nil
		}
		return s.expression(e)
	})
	if err != nil || !slices.ContainsFunc(written, isParameter) {
		return args, err
	}
	wanted := typesForNulls(function, args)
	for i, e := range written {
		if isParameter(e) {
			s.expect(e, wanted[i])
			args[i], err = s.expression(e)
			if err != nil {
				return nil, err
			}
		}
	}
	return args, nil
}

// typesForNulls returns, in the place of each untyped NULL among args, the type that the function
// converts it to. It leaves NULL's own type wherever that cannot be told.
func typesForNulls(function string, args []expr.Expr) []types.Type {
	isUntyped := func(e expr.Expr) bool { return e.Type().Kind == types.KindNull }
	var places []int
	given := map[expr.Expr]bool{}
	for i, arg := range args {
		if isUntyped(arg) {
			places = append(places, i)
		} else {
			given[arg] = true
		}
	}
	wanted := make([]types.Type, len(args))
	resolved, err := expr.NewCall(function, args...)
	if err != nil {
		return wanted // the call is resolved again with its real arguments, which reports any fault
	}
	found := 0
	expr.Walk(resolved, func(part expr.Expr) bool {
		if literal, ok := part.(*expr.Literal); ok && literal.Value.Null && !given[part] && found < len(places) {
			wanted[places[found]] = literal.Of
			found++
		}
		return !given[part]
	})
	return wanted
}
