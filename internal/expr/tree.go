package expr

import (
	"math"
	"slices"

	"github.com/streamsql/streamsql/internal/types"
)

// Walk visits e, and the arguments of every call for which visit returns true. e may be nil.
func Walk(e Expr, visit func(Expr) bool) {
	if e == nil || !visit(e) {
		return
	}
	if call, ok := e.(*Call); ok {
		for _, arg := range call.Args {
			Walk(arg, visit)
		}
	}
}

// Rewrite passes every part of e through replace, arguments before their call. A replacement must
// have the type of what it replaces. Unchanged parts are shared with e, which may be nil.
func Rewrite(e Expr, replace func(Expr) Expr) Expr {
	if e == nil {
		return nil
	}
	if call, ok := e.(*Call); ok {
		args := make([]Expr, len(call.Args))
		for i, arg := range call.Args {
			args[i] = Rewrite(arg, replace)
		}
		if !slices.Equal(args, call.Args) {
			e = &Call{Name: call.Name, Args: args, Of: call.Of}
		}
	}
	return replace(e)
}

// Columns returns the columns that the expressions read, each once, in order of appearance.
func Columns(list ...Expr) []*Column {
	var columns []*Column
	seen := map[ColumnID]bool{}
	for _, e := range list {
		Walk(e, func(part Expr) bool {
			if column, ok := part.(*Column); ok && !seen[column.ID] {
				seen[column.ID] = true
				columns = append(columns, column)
			}
			return true
		})
	}
	return columns
}

// Same reports whether a and b are the same expression. Columns are told apart by ID alone.
func Same(a, b Expr) bool {
	if a == b {
		return true
	}
	switch a := a.(type) {
	case *Column:
		b, ok := b.(*Column)
		return ok && a.ID == b.ID
	case *Literal:
		b, ok := b.(*Literal)
		return ok && a.Of.Equal(b.Of) && sameValue(a.Value, b.Value)
	case *Call:
		b, ok := b.(*Call)
		return ok && a.Name == b.Name && a.Of.Equal(b.Of) && slices.EqualFunc(a.Args, b.Args, Same)
	default:
		return false
	}
}

func sameValue(a, b types.Value) bool {
	return a.Null == b.Null && a.Int == b.Int && math.Float64bits(a.Float) == math.Float64bits(b.Float) &&
		a.Decimal == b.Decimal && a.Bytes == b.Bytes && slices.EqualFunc(a.Fields, b.Fields, sameValue)
}

// Conjuncts splits a condition at its ANDs. A nil or TRUE condition has none.
func Conjuncts(condition Expr) []Expr {
	var conjuncts []Expr
	Walk(condition, func(e Expr) bool {
		if _, ok := asCall(e, And); ok {
			return true
		}
		if value, ok := known(e); !ok || value.Int == 0 {
			conjuncts = append(conjuncts, e)
		}
		return false
	})
	return conjuncts
}

// Conjoin joins conditions with AND. Any may be nil, and the result is nil if nothing is left to test.
func Conjoin(conditions ...Expr) Expr {
	var conjuncts []Expr
	for _, condition := range conditions {
		conjuncts = append(conjuncts, Conjuncts(condition)...)
	}
	switch len(conjuncts) {
	case 0:
		return nil
	case 1:
		return conjuncts[0]
	default:
		return &Call{Name: And, Args: conjuncts, Of: types.Boolean}
	}
}

// Deterministic reports whether e always has the same value for the same row.
func Deterministic(e Expr) bool {
	return !anyCall(e, func(c *Call) bool { return findFunction(c.Name).volatile })
}

// CanFail reports whether evaluating e may give an error for some row.
func CanFail(e Expr) bool {
	return anyCall(e, func(c *Call) bool {
		canFail := findFunction(c.Name).canFail
		return canFail != nil && canFail(c)
	})
}

func anyCall(e Expr, test func(*Call) bool) bool {
	call, ok := e.(*Call)
	return ok && (test(call) || slices.ContainsFunc(call.Args, func(arg Expr) bool { return anyCall(arg, test) }))
}

func asCall(e Expr, name string) (*Call, bool) {
	call, ok := e.(*Call)
	return call, ok && call.Name == name
}
