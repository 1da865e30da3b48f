package bind

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
)

// bind binds a whole expression of s's clause.
func (s *scope) bind(e ast.Expr) (expr.Expr, error) {
	value, err := s.expression(e)
	if err != nil {
		return nil, err
	}
	return s.grouping.lift(value)
}

func (s *scope) bindAll(exprs []ast.Expr) ([]expr.Expr, error) { return each(exprs, s.bind) }

// each converts every item, up to the first error.
func each[From, To any](items []From, convert func(From) (To, error)) ([]To, error) {
	results := make([]To, len(items))
	for i, item := range items {
		var err error
		results[i], err = convert(item)
		if err != nil {
			return nil, err
		}
	}
	return results, nil
}

func (s *scope) condition(e ast.Expr) (expr.Expr, error) {
	s.expect(e, types.Boolean)
	value, err := s.bind(e)
	if err != nil {
		return nil, err
	}
	if t := value.Type(); t.Kind != types.KindBoolean && t.Kind != types.KindNull {
		return nil, diag.DatatypeMismatch.Errorf(e.Position(), "%s needs a condition, but this is %s", s.clause, t).
			WithHint("compare it with something, or test it with IS NOT NULL")
	}
	return expr.Coerce(value, types.Boolean)
}

// constant binds an expression that may read nothing, and computes it.
func (b *Binder) constant(clause string, e ast.Expr) (*expr.Literal, error) {
	value, err := b.rootScope().in(clause).bind(e)
	if fault, ok := errors.AsType[*diag.Error](err); ok && fault.State == diag.UndefinedColumn {
		fault.Message = clause + " must be a constant, so it cannot read a column"
	}
	if err != nil {
		return nil, err
	}
	literal, ok := expr.Fold(value, b.env).(*expr.Literal)
	if !ok {
		return nil, diag.Errorf(e.Position(), "%s must be a constant", clause)
	}
	return literal, nil
}

// expression binds a part of an expression. After grouping, it may still read ungrouped columns.
func (s *scope) expression(e ast.Expr) (expr.Expr, error) {
	if column := s.computed[e]; column != nil {
		return column, nil
	}
	value, err := s.dispatch(e)
	if err != nil {
		return nil, at(e.Position(), err)
	}
	return value, nil
}

func (s *scope) dispatch(e ast.Expr) (expr.Expr, error) {
	switch e := e.(type) {
	case *ast.Name:
		return s.name(e)
	case *ast.Literal:
		return literal(e)
	case *ast.Interval:
		return interval(e), nil
	case *ast.Param:
		return s.parameter(e)
	case *ast.Call:
		return s.call(e)
	case *ast.Case:
		return s.choice(e)
	case *ast.Cast:
		return s.cast(e)
	case *ast.Field:
		operand, err := s.expression(e.Operand)
		if err != nil {
			return nil, err
		}
		return rowField(operand, e.Name)
	default:
		return s.subquery(e)
	}
}

func literal(e *ast.Literal) (expr.Expr, error) {
	switch e.Kind {
	case ast.Null:
		return expr.Null(types.Null), nil
	case ast.Boolean:
		return expr.Bool(e.Text == "true"), nil
	case ast.String:
		return expr.Text(e.Text), nil
	case ast.Bytes:
		return &expr.Literal{Value: types.Value{Bytes: e.Text}, Of: types.Bytes}, nil
	case ast.Date:
		return timeLiteral(e.Text, types.Date)
	case ast.Time:
		return timeLiteral(e.Text, types.Time(fractionalDigits(e.Text)))
	case ast.Timestamp:
		return timeLiteral(e.Text, types.Timestamp(fractionalDigits(e.Text)))
	default:
		return expr.Number(e.Text)
	}
}

func timeLiteral(spelling string, t types.Type) (expr.Expr, error) {
	value, err := text.ParseValue(t, spelling, nil)
	return &expr.Literal{Value: value, Of: t}, err
}

func fractionalDigits(spelling string) int {
	_, fraction, _ := strings.Cut(spelling, ".")
	return min(len(fraction)-len(strings.TrimLeft(fraction, "0123456789")), types.MaxTimePrecision)
}

func interval(e *ast.Interval) expr.Expr {
	if e.Calendar {
		return &expr.Literal{Value: types.Value{Int: e.Months}, Of: types.MonthInterval}
	}
	return expr.Interval(e.Length)
}

func (s *scope) call(e *ast.Call) (expr.Expr, error) {
	if _, needsOver := overFuncs[e.Name]; needsOver || e.Over != nil {
		return nil, s.misplacedRank(e)
	}
	if isAggregate(e) {
		return s.aggregate(e)
	}
	if isGroupWindowFunc(e.Name) {
		return s.groupWindowBound(e)
	}
	if slices.Contains(groupingFuncs, e.Name) {
		return s.groupingCall(e)
	}
	if comparesElements(e) {
		return s.compareElements(e)
	}
	return s.scalarCall(e)
}

func (s *scope) scalarCall(e *ast.Call) (expr.Expr, error) {
	_, givesRows := expr.FindTableFunction(e.Name)
	special := s.specialForm(e.Name)
	defined, err := s.definedFunction(e)
	if err != nil {
		return nil, err
	}
	if defined != nil {
		special, givesRows = func(e *ast.Call) (expr.Expr, error) { return s.definedCall(defined, e) }, false
	} else if macro := s.macro(e.Name); macro != nil {
		special = func(e *ast.Call) (expr.Expr, error) { return s.macroCall(macro, e) }
	}
	switch {
	case givesRows || givesSet(e):
		return nil, diag.Errorf(e.Pos, "%s gives rows, so it belongs in FROM", e.Name).
			WithHint("write SELECT x FROM t CROSS JOIN %s(...) AS u (x)", e.Name)
	case special == nil && !expr.IsFunction(e.Name):
		return nil, diag.UndefinedFunction.Errorf(e.Pos, "unknown function %s", e.Name).
			WithHint("SHOW FUNCTIONS lists the functions").Suggest(e.Name, Functions())
	case e.Star || e.Distinct || e.Filter != nil:
		return nil, diag.Errorf(e.Pos, "%s is not an aggregate, so it takes no *, DISTINCT or FILTER", e.Name)
	case e.OrderBy != nil || e.IgnoreNulls:
		return nil, diag.Errorf(e.Pos, "%s is not an aggregate, so it takes no ORDER BY or IGNORE NULLS", e.Name)
	}
	if special != nil {
		return special(e)
	}
	args, err := s.arguments(e.Name, e.Args)
	if err == nil && (e.Name == ast.Concat || e.Name == "CONCAT") {
		args, err = each(args, s.shown)
	}
	if err != nil {
		return nil, err
	}
	return s.newCall(e.Name, args...)
}

// Functions returns the sorted names of the scalar, aggregate, ranking and table functions.
func Functions() []string {
	names := slices.AppendSeq(slices.AppendSeq(expr.Functions(), maps.Keys(aggregateFuncs)), maps.Keys(overFuncs))
	names = append(names, expr.TableFunctions()...)
	names = slices.Concat(names, groupingFuncs, groupWindowFuncs())
	names = slices.Concat(names, expr.RegisteredFunctions(), []string{currentWatermark, ast.SourceWatermark})
	slices.Sort(names)
	return names
}

func (s *scope) choice(e *ast.Case) (expr.Expr, error) {
	var tests, results []ast.Expr
	for _, when := range e.Whens {
		tests, results = append(append(tests, when.Condition), when.Others...), append(results, when.Result)
	}
	if e.Else != nil {
		results = append(results, e.Else)
	}
	conditions, err := s.caseConditions(e, tests)
	if err != nil {
		return nil, err
	}
	values, err := s.arguments(expr.Coalesce, results)
	if err != nil {
		return nil, err
	}
	var args []expr.Expr
	for i, value := range values {
		if i < len(conditions) {
			args = append(args, conditions[i])
		}
		args = append(args, value)
	}
	return s.newCall(expr.Case, args...)
}

// caseConditions binds what follows each WHEN. In a CASE with an operand, that is a value to compare it with.
func (s *scope) caseConditions(e *ast.Case, tests []ast.Expr) ([]expr.Expr, error) {
	if e.Operand == nil {
		return each(tests, func(test ast.Expr) (expr.Expr, error) {
			s.expect(test, types.Boolean)
			return s.expression(test)
		})
	}
	values, err := s.arguments(expr.Coalesce, append([]ast.Expr{e.Operand}, tests...))
	if err != nil {
		return nil, err
	}
	operand, conditions := values[0], values[1:]
	for i, value := range conditions {
		conditions[i], err = s.newCall(expr.Equal, operand, value)
		if err != nil {
			return nil, at(tests[i].Position(), err)
		}
	}
	branches := make([]expr.Expr, len(e.Whens))
	for i, when := range e.Whens {
		branches[i] = conditions[0]
		if len(when.Others) > 0 {
			branches[i] = test(expr.Or, slices.Clip(conditions[:1+len(when.Others)])...)
		}
		conditions = conditions[1+len(when.Others):]
	}
	return branches, s.repeat(e.Pos, operand, len(tests)-1)
}
