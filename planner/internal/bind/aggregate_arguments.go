package bind

import (
	"slices"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
)

// These aggregates take more than one value. plan.AggregateCall says what the Arg of each is.

// aggregateFunc finds a built-in or registered aggregate.
func aggregateFunc(name string) (plan.AggregateFunc, bool) {
	if f, ok := aggregateFuncs[name]; ok {
		return f, true
	}
	registered := expr.FindRegistered(name)
	return plan.Registered, registered != nil && registered.NewState != nil
}

func (g *grouping) registeredArgument(written *ast.Call, call *plan.AggregateCall) (expr.Expr, error) {
	f := expr.FindRegistered(written.Name)
	call.Program = plan.ProgramAggregate{Name: f.Name, Signature: f.Signature(), Retracts: f.Retracts}
	args, err := g.input.argumentsFor(f.Parameters, written)
	if err != nil {
		return nil, err
	}
	// overNoRows needs the count. It is pruned if nothing reads it.
	if !slices.ContainsFunc(g.node.Calls, countsRows) {
		g.node.Calls = append(g.node.Calls, g.input.withOutput(plan.AggregateCall{Func: plan.Count}))
	}
	return expr.NewCall(expr.Row, args...)
}

// argumentsFor binds the arguments of a user's function, and converts them to its parameters.
func (s *scope) argumentsFor(parameters []types.Type, written *ast.Call) (_ []expr.Expr, err error) {
	for i, arg := range written.Args[:min(len(written.Args), len(parameters))] {
		s.expect(arg, parameters[i])
	}
	call := &expr.Call{Name: written.Name}
	call.Args, err = each(written.Args, s.expression)
	if err == nil {
		err = expr.PassAs(call, parameters)
	}
	return call.Args, err
}

func (g *grouping) jsonArgument(written *ast.Call, call *plan.AggregateCall) (expr.Expr, error) {
	args, err := g.input.bindAll(written.Args)
	if err != nil {
		return nil, err
	}
	if call.Func == plan.JSONArrayAgg {
		if len(args) != 1 {
			return nil, diag.Errorf(written.Pos, "%s takes one argument", written.Name)
		}
		call.KeepsNulls, call.IsJSON = written.RespectNulls, expr.MakesJSON(args[0])
		return args[0], nil
	}
	if len(args) != 2 {
		return nil, diag.Errorf(written.Pos, "%s takes a key and a value", written.Name).
			WithHint("write %s(KEY name VALUE price)", written.Name)
	}
	call.KeepsNulls, call.IsJSON = !written.IgnoreNulls, expr.MakesJSON(args[1])
	key, err := expr.Coerce(args[0], types.String)
	if err != nil {
		return nil, at(written.Args[0].Position(), err)
	}
	return expr.NewCall(expr.Row, key, args[1])
}

func (g *grouping) percentileArgument(written *ast.Call, call *plan.AggregateCall) (_ expr.Expr, err error) {
	if len(written.Args) != 2 && len(written.Args) != 3 {
		return nil, diag.Errorf(written.Pos, "PERCENTILE takes a value, a fraction and perhaps a frequency").
			WithHint("write PERCENTILE(price, 0.95), or PERCENTILE(price, ARRAY[0.5, 0.95])")
	}
	call.Fractions, err = g.input.fractions(written.Args[1])
	if err != nil {
		return nil, err
	}
	others := &ast.Call{Name: written.Name, Args: append([]ast.Expr{written.Args[0]}, written.Args[2:]...)}
	args, err := g.input.argumentsFor([]types.Type{types.Double, types.BigInt}[:len(others.Args)], others)
	switch {
	case err != nil:
		return nil, err
	case len(args) == 1:
		return args[0], nil
	default:
		return expr.NewCall(expr.Row, args...)
	}
}

// fractions binds a number from 0 to 1, or an array of them.
func (s *scope) fractions(written ast.Expr) (*expr.Literal, error) {
	given, err := s.constant("the fraction of PERCENTILE", written)
	if err != nil {
		return nil, err
	}
	wanted := types.Double
	if given.Of.Kind == types.KindArray {
		wanted = types.Array(types.Double)
	}
	converted, err := expr.Coerce(given, wanted)
	if err != nil {
		return nil, at(written.Position(), err)
	}
	fractions, ok := expr.Fold(converted, s.env).(*expr.Literal)
	if ok {
		for _, fraction := range append([]types.Value{fractions.Value}, fractions.Value.Fields...) {
			ok = ok && !fraction.Null && fraction.Float >= 0 && fraction.Float <= 1
		}
	}
	if !ok {
		return nil, diag.InvalidParameter.Errorf(written.Position(), "the fraction of PERCENTILE must be from 0 to 1").
			WithHint("the 95th percentile is 0.95")
	}
	return fractions, nil
}
