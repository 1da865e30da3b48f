package bind

import (
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// This file binds the expressions that are PostgreSQL's alone.

// macro returns the function of a name that describes the database or the session, or nil. Like a subquery, it
// cannot be part of a table's definition.
func (s *scope) macro(name string) *expr.Macro {
	if s.Macros == nil || len(s.hosts) == 0 {
		return nil
	}
	return s.Macros(name)
}

func (s *scope) macroCall(macro *expr.Macro, e *ast.Call) (expr.Expr, error) {
	if macro.HasEffect && !s.alone[e] {
		return nil, diag.NotSupported.Errorf(e.Pos,
			"%s can only be an item of a SELECT that has no other clause", e.Name)
	}
	for i, arg := range e.Args[:min(len(e.Args), len(macro.Parameters))] {
		s.expect(arg, macro.Parameters[i])
	}
	args, err := each(e.Args, s.expression)
	if err != nil {
		return nil, err
	}
	for i, arg := range args {
		args[i] = expr.Fold(arg, s.env)
	}
	return macro.Expand(args)
}

// itemsComputedOnce returns the items of a query that is nothing but a select list.
func itemsComputedOnce(query *ast.Query) map[ast.Expr]bool {
	block, ok := query.Body.(*ast.Select)
	if !ok || block.From != nil || block.Where != nil || block.Having != nil || block.Qualify != nil || hasTail(query) {
		return nil
	}
	items := map[ast.Expr]bool{}
	for _, item := range block.Items {
		items[item.Expr] = true
	}
	return items
}

var bareFunctions = strings.Fields("CURRENT_CATALOG CURRENT_ROLE CURRENT_SCHEMA CURRENT_USER SESSION_USER USER")

// unknownOrBare binds a name that is no column. Some functions are written without parentheses.
func (s *scope) unknownOrBare(name *ast.Name) (expr.Expr, error) {
	function := strings.ToUpper(name.Parts[0].Name)
	if len(name.Parts) == 1 && slices.Contains(bareFunctions, function) && s.macro(function) != nil {
		return s.macro(function).Expand(nil)
	}
	return nil, s.unknownName(name.Parts)
}

// cast also converts between a name and a regclass or the like.
func (s *scope) cast(e *ast.Cast) (expr.Expr, error) {
	if e.Unsized && isParameter(e.Operand) {
		return s.unsizedParameter(e)
	}
	s.expect(e.Operand, e.To)
	if e.To.IsShownByName() {
		s.expect(e.Operand, types.String)
	}
	operand, err := s.expression(e.Operand)
	if err == nil && e.To.Kind == types.KindString {
		operand, err = s.shown(operand)
	}
	if err != nil {
		return nil, err
	}
	if e.To.IsShownByName() && operand.Type().Kind == types.KindString && s.macro(expr.ObjectNamed) != nil {
		return s.macro(expr.ObjectNamed).Expand([]expr.Expr{expr.Fold(operand, s.env), expr.Null(e.To)})
	}
	if from := operand.Type(); e.Unsized && e.To.Kind == types.KindDecimal && !from.IsInteger() &&
		from.Kind != types.KindNull {
		s.warn("::numeric rounds to a whole number here; to keep places, write ::numeric(38, 6) or the like")
	}
	return expr.NewCast(operand, e.To, e.Try)
}

// unsizedParameter binds $1::numeric, with which a client declares the type of an argument. It rounds nothing.
func (s *scope) unsizedParameter(e *ast.Cast) (expr.Expr, error) {
	const usualScale = 6
	to := types.Double
	switch e.To.Kind {
	case types.KindDecimal:
		to = types.Decimal(types.MaxDecimalPrecision, usualScale)
	case types.KindTime:
		to = types.Time(types.MaxTimePrecision)
	}
	s.expect(e.Operand, to)
	argument, err := s.expression(e.Operand)
	if err != nil || argument.Type().Kind == to.Kind {
		return argument, err
	}
	return expr.NewCast(argument, to, false)
}

// shown returns a regclass, an int2vector or the like as its text, and any other value as it is.
func (b *Binder) shown(value expr.Expr) (expr.Expr, error) {
	switch t := value.Type(); {
	case t.IsShownByName() && b.Macros != nil && b.Macros(expr.NameOfObject) != nil:
		return b.Macros(expr.NameOfObject).Expand([]expr.Expr{value})
	case t.Guise == types.Vector:
		return expr.NewCall("ARRAY_JOIN", value, expr.Text(" "))
	default:
		return value, nil
	}
}

// showResult gives names in place of each regclass or the like among the columns of a statement's result.
func (b *Binder) showResult(root plan.Node) (_ plan.Node, err error) {
	if !slices.ContainsFunc(plan.Types(root.Columns()), types.Type.IsShownByName) {
		return root, nil
	}
	fields := fieldsOf(root)
	for i := range fields {
		if !fields[i].value.Type().IsShownByName() {
			continue
		}
		fields[i].value, err = b.shown(fields[i].value)
		if err != nil {
			return nil, at(root.Props().Pos, err)
		}
	}
	return b.project(root, root.Props().Pos, fields), nil
}

func comparesElements(e *ast.Call) bool {
	return strings.HasSuffix(e.Name, ast.AnyElement) || strings.HasSuffix(e.Name, ast.AllElements)
}

// compareElements binds x = ANY (array) and the like. As with a subquery, x < ALL a is NOT x >= ANY a.
func (s *scope) compareElements(e *ast.Call) (expr.Expr, error) {
	value, array := e.Args[0], e.Args[1]
	var args [2]expr.Expr
	var err error
	if isParameter(value) {
		args[1], err = s.expression(array)
		if err == nil && args[1].Type().Kind == types.KindArray {
			s.expect(value, args[1].Type().Element())
		}
	}
	if err == nil {
		args[0], err = s.expression(value)
	}
	if err == nil && args[1] == nil {
		s.expect(array, types.Array(args[0].Type()))
		args[1], err = s.expression(array)
	}
	if err != nil {
		return nil, err
	}
	if s.Generic && isParameter(array) {
		return nil, diag.Errorf(e.Pos, "the elements are needed to choose an index") // and the caller then gives them
	}
	operator, all := strings.CutSuffix(strings.TrimSuffix(e.Name, ast.AnyElement), ast.AllElements)
	if !all {
		return expr.NewCall(operator+expr.AnyElement, args[:]...)
	}
	opposite, err := expr.NewCall(opposites[operator]+expr.AnyElement, args[:]...)
	if err != nil {
		return nil, err
	}
	return test(expr.Not, opposite), nil
}

// arrayOf binds ARRAY(query), given the query's rows. The elements are in the query's order.
func (s *scope) arrayOf(rows plan.Node) (expr.Expr, error) {
	var element expr.Expr = rows.Columns()[0]
	empty := &expr.Literal{Of: types.Array(element.Type())}
	call := plan.AggregateCall{Func: plan.ArrayAgg, KeepsNulls: true}
	if ordered, sort := orderOf(rows); sort != nil {
		var orders []vector.Order
		for _, key := range sort.Keys {
			orders = append(orders, key.Order)
		}
		pair, err := expr.NewCall(expr.Row, expr.SortKey(reads(plan.SortColumns(sort.Keys)), orders), element)
		if err != nil {
			return nil, err
		}
		rows, element, call = ordered, pair, plan.AggregateCall{Func: plan.ArrayAgg, Sorted: true}
	}
	input := s.newHost(rows)
	call.Arg = input.compute(element)
	totals := &plan.Aggregate{Unary: over(input.node), Calls: []plan.AggregateCall{s.withOutput(call)}}
	return coalesce(s.hostOf(totals).joinTotals(totals).apply(totals.Columns()[0]), empty), nil
}

// orderOf returns a query's ORDER BY, if it has one, and its rows with the columns that they are ordered by.
func orderOf(rows plan.Node) (plan.Node, *plan.Sort) {
	if project, ok := rows.(*plan.Project); ok && project.OnlySelects() {
		rows = project.Input
	}
	if limit, ok := rows.(*plan.Limit); ok {
		sort, _ := limit.Input.(*plan.Sort)
		return rows, sort
	}
	if sort, ok := rows.(*plan.Sort); ok {
		return sort.Input, sort
	}
	return nil, nil
}
