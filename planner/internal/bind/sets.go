package bind

import (
	"cmp"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/types"
)

// As in PostgreSQL, a select list may call functions that give rows. They advance together, for as long as any has
// rows, and those that have run out give NULL.

const (
	generateSubscripts = "GENERATE_SUBSCRIPTS"
	// expandArray gives each element as x, with its place from 1 as n.
	expandArray = "_PG_EXPANDARRAY"
)

func givesSet(call *ast.Call) bool {
	return slices.Contains([]string{expr.Unnest, expr.GenerateSeries, generateSubscripts, expandArray}, call.Name)
}

// expandSets multiplies the host's rows by those of such calls, and records the columns that stand for them.
func (s *scope) expandSets(h *host, items []item) error {
	var written []ast.Expr
	for _, it := range items {
		written = append(written, it.written)
	}
	calls := findCalls(written, givesSet)
	switch {
	case len(calls) == 0:
		return nil
	case len(calls) > 1 || calls[0].Name == generateSubscripts || calls[0].Name == expandArray:
		return s.expandArrays(h, calls)
	}
	args, err := s.bindAll(calls[0].Args)
	if err != nil {
		return err
	}
	results, err := h.apply(calls[0].Pos, calls[0].Name, args...)
	if err == nil {
		s.computed[calls[0]] = h.compute(asRow(reads(results)))
	}
	return err
}

// expandArrays counts through the places of the calls' arrays.
func (s *scope) expandArrays(h *host, calls []*ast.Call) error {
	arrays, err := each(calls, s.arrayToExpand)
	if err != nil {
		return err
	}
	lengths := []expr.Expr{expr.Int(0)}
	for i, array := range arrays {
		arrays[i] = h.compute(array)
		lengths = append(lengths, coalesce(lengthOf(arrays[i]), expr.Int(0)))
	}
	h.top = nil // what follows reads its columns
	longest := &expr.Call{Name: "GREATEST", Args: lengths, Of: types.Int}
	places, err := h.apply(calls[0].Pos, expr.GenerateSeries, expr.Int(1), longest)
	if err != nil {
		return err
	}
	for i, call := range calls {
		value, err := valueAt(call.Name, arrays[i], places[0])
		if err != nil {
			return at(call.Pos, err)
		}
		s.computed[call] = h.compute(value)
	}
	return nil
}

func (s *scope) arrayToExpand(call *ast.Call) (expr.Expr, error) {
	if call.Name == expr.GenerateSeries {
		return nil, diag.NotSupported.Errorf(call.Pos, "%s cannot advance together with another function", call.Name).
			WithHint("call it in FROM")
	}
	if call.Name == generateSubscripts && len(call.Args) == 2 {
		s.expect(call.Args[1], types.Int)
	}
	args, err := s.bindAll(call.Args)
	switch {
	case err != nil:
		return nil, err
	case len(args) == 0 || args[0].Type().Kind != types.KindArray,
		call.Name == generateSubscripts && len(args) != 2, call.Name != generateSubscripts && len(args) != 1:
		return nil, diag.UndefinedFunction.Errorf(call.Pos, "%s cannot be applied to these arguments here", call.Name).
			WithHint("write UNNEST(array) or GENERATE_SUBSCRIPTS(array, 1)")
	case call.Name != generateSubscripts:
		return args[0], nil
	}
	isFirstDimension, err := expr.NewCall(expr.Equal, args[1], expr.Int(1))
	if err != nil {
		return nil, at(call.Pos, err)
	}
	return onlyIf(isFirstDimension, args[0]), nil
}

// valueAt returns what a function gives for a place of its array, counted from 1.
func valueAt(function string, array, place expr.Expr) (expr.Expr, error) {
	subscript, err := expr.NewCall(expr.Add, place, expr.Int(expr.FirstPlace(array.Type())-1))
	if err != nil {
		return nil, err
	}
	element, err := expr.NewCall(expr.Item, array, subscript)
	if err != nil || function == expr.Unnest {
		return element, err
	}
	isWithin := test(expr.LessOrEqual, place, lengthOf(array))
	if function == generateSubscripts {
		return onlyIf(isWithin, subscript), nil
	}
	pair := types.Row(types.Field{Name: "x", Type: element.Type()}, types.Field{Name: "n", Type: place.Type()})
	return onlyIf(isWithin, &expr.Call{Name: expr.Row, Args: []expr.Expr{element, place}, Of: pair}), nil
}

func lengthOf(array expr.Expr) expr.Expr {
	return &expr.Call{Name: "CARDINALITY", Args: []expr.Expr{array}, Of: types.Int}
}

func onlyIf(condition, value expr.Expr) expr.Expr {
	return &expr.Call{Name: expr.Case, Args: []expr.Expr{condition, value, expr.Null(value.Type())}, Of: value.Type()}
}

// apply joins each of the host's rows to those that a table function gives for it, and returns their columns.
func (h *host) apply(pos diag.Pos, name string, args ...expr.Expr) ([]*expr.Column, error) {
	function, _ := expr.FindTableFunction(name)
	call := &expr.Call{Name: name, Args: args}
	if err := function.Resolve(call); err != nil {
		return nil, at(pos, err)
	}
	node := h.tableFunction(pos, call)
	node.Separate(h.node.Columns())
	h.node = node
	return node.Results, nil
}

// asTableCall rewrites the calls in FROM that stand for others, and leaves the rest. A scalar function gives one row.
func (b *Binder) asTableCall(written *ast.TableCall) *ast.TableCall {
	call := func(name string, args ...ast.Expr) ast.Expr {
		return &ast.Call{Pos: written.Pos, Name: name, Args: args}
	}
	rewritten, args := *written, written.Args
	switch name := written.Name; {
	case name == generateSubscripts:
		rewritten.Name = expr.GenerateSeries
		rewritten.Args = []ast.Expr{call("ARRAY_LOWER", args...), call("ARRAY_UPPER", args...)}
	case name == "PG_GET_KEYWORDS":
		rewritten.Name, rewritten.Args = expr.Unnest, []ast.Expr{call(name, args...)}
	case expr.IsFunction(name) || b.Macros != nil && b.Macros(name) != nil:
		rewritten.Name, rewritten.Args = expr.Unnest, []ast.Expr{call(expr.Array, call(name, args...))}
	default:
		return written
	}
	rewritten.Alias.Name = cmp.Or(written.Alias.Name, ast.Ident{Pos: written.Pos, Name: strings.ToLower(written.Name)})
	return &rewritten
}
