package bind

import (
	"errors"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/types"
)

// A function that is defined in SQL is written out at each call, as a view is, so no later stage knows of it.

// IsFunctionName reports whether a call of that name, in upper case, has a meaning without any CREATE FUNCTION.
func IsFunctionName(name string) bool {
	syntax := []string{"CAST", "TRY_CAST", "TUMBLE", "HOP", "CUMULATE", "SESSION", "DESCRIPTOR", "TABLE", "EXISTS"}
	return expr.IsFunction(name) || new(scope).specialForm(name) != nil ||
		slices.Contains(syntax, name) || slices.Contains(Functions(), name)
}

// CheckFunction binds the body of a CREATE FUNCTION.
func (b *Binder) CheckFunction(function *ast.CreateFunction) error {
	if IsFunctionName(strings.ToUpper(function.Name.Name)) {
		return diag.DuplicateFunction.Errorf(function.Name.Pos,
			"%s is built in, or registered by the program", function.Name.Name).WithHint("give yours another name")
	}
	b.args = nil
	var columns []*expr.Column
	row := selected(oneRow(function.Pos), nil)
	for _, parameter := range function.Parameters {
		columns = append(columns, b.ids.Column(parameter.Name, parameter.Type))
		addColumn(row, columns[len(columns)-1], expr.Null(parameter.Type))
	}
	_, err := b.rootScope().in("a function", b.newHost(row)).functionBody(function, reads(columns))
	return err
}

// definedFunction returns what CREATE FUNCTION has given a name, or nil.
func (b *Binder) definedFunction(call *ast.Call) (*ast.CreateFunction, error) {
	if slices.Contains(b.openFunctions, call.Name) {
		return nil, diag.NotSupported.Errorf(call.Pos, "function %s would call itself", call.Name)
	}
	if b.Function == nil {
		return nil, nil
	}
	return b.Function(call.Name)
}

// definedCall binds a call as its function's body.
func (s *scope) definedCall(function *ast.CreateFunction, call *ast.Call) (expr.Expr, error) {
	args, err := s.argumentsFor(types.Of(function.Parameters), call)
	for i := 0; i < len(args) && err == nil; i++ {
		args[i], err = s.passed(call, args[i], timesRead(function, i))
	}
	if err != nil {
		return nil, err
	}
	if err := s.expand(call.Pos, nodeSize); err != nil {
		return nil, err
	}
	value, err := s.functionBody(function, args)
	if fault, ok := errors.AsType[*diag.Error](err); ok {
		const within = "in function "
		fault.Pos = call.Pos // its own place is in another script
		if !strings.HasPrefix(fault.Message, within) {
			fault.Message = within + function.Name.Name + ": " + fault.Message
		}
	}
	return value, err
}

// timesRead counts the uses of a parameter. A subquery is taken to have two.
func timesRead(function *ast.CreateFunction, parameter int) (times int) {
	if hasSubquery(function.Body) {
		times = 2
	}
	ast.Walk(function.Body, func(part ast.Expr) bool {
		name, ok := part.(*ast.Name)
		if ok && strings.EqualFold(name.Parts[0].Name, function.Parameters[parameter].Name) {
			times++
		}
		return true
	})
	return times
}

// passed returns what stands for an argument in a body that reads it so many times. One such as RAND() is computed
// first, so that every use sees the same value.
func (s *scope) passed(call *ast.Call, arg expr.Expr, times int) (expr.Expr, error) {
	if times < 2 || expr.Deterministic(arg) {
		return arg, s.repeat(call.Pos, arg, max(times-1, 0))
	}
	if len(s.hosts) != 1 {
		return nil, diag.NotSupported.Errorf(call.Pos, "%s reads %s more than once, which it cannot in %s",
			call.Name, expr.String(arg), s.clause).WithHint("compute the argument in a subquery")
	}
	lifted, err := s.grouping.lift(arg)
	if err != nil {
		return nil, err
	}
	h := s.hosts[0]
	known := h.computed
	h.computed = nil // another call that is spelled alike has a value of its own
	column := h.compute(lifted)
	h.computed = known
	return column, nil
}

// functionBody binds a body that sees nothing but its parameters, whose values are args.
func (s *scope) functionBody(function *ast.CreateFunction, args []expr.Expr) (expr.Expr, error) {
	if len(s.openFunctions) == maxNesting {
		return nil, diag.LimitExceeded.Errorf(0, "functions are nested more deeply than the limit of %d", maxNesting)
	}
	s.openFunctions = append(s.openFunctions, strings.ToUpper(function.Name.Name))
	defer func() { s.openFunctions = s.openFunctions[:len(s.openFunctions)-1] }()
	body := s.rootScope().in(s.clause, s.hosts...)
	body.grouping = s.grouping
	for i, parameter := range function.Parameters {
		body.from.fields = append(body.from.fields, field{name: parameter.Name, value: args[i]})
	}
	value, err := body.expression(function.Body)
	if err != nil {
		return nil, err
	}
	value, err = expr.Coerce(value, function.Result)
	return value, at(function.Body.Position(), err)
}
