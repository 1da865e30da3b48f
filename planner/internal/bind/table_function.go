package bind

import (
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
)

// A table function is first bound over one row, like a LATERAL subquery that reads the tables before it. The
// join with those tables then puts them in the place of that row, so that nothing is stored.

func (s *scope) tableCall(written *ast.TableCall) (*relation, error) {
	if _, ok := expr.FindTableFunction(written.Name); !ok {
		written = s.asTableCall(written)
	}
	function, ok := expr.FindTableFunction(written.Name)
	if !ok {
		return nil, diag.UndefinedFunction.Errorf(written.Pos, "unknown table function %s", written.Name).
			WithHint("there are %s, TUMBLE, HOP, CUMULATE and SESSION; a file is read with FROM 'path'",
				list(expr.TableFunctions())).Suggest(written.Name, expr.TableFunctions())
	}
	below := s.newHost(oneRow(written.Pos))
	args, err := s.enter(&relation{}).in("the arguments of "+written.Name, below).bindAll(written.Args)
	if err != nil {
		return nil, err
	}
	call := &expr.Call{Name: written.Name, Args: args}
	if err := function.Resolve(call); err != nil {
		return nil, at(written.Pos, err)
	}
	node := below.tableFunction(written.Pos, call)
	// An alias also names the only column of a function that does not take it from a ROW.
	if written.Alias.Name.Name != "" && len(node.Results) == 1 && !unnestsRows(call) {
		node.Results[0].Name = written.Alias.Name.Name
	}
	if written.Ordinality {
		s.numberResults(node)
	}
	for i, name := range written.Alias.Columns[:min(len(written.Alias.Columns), len(node.Columns()))] {
		node.Columns()[i].Name = name.Name // for EXPLAIN
	}
	called, err := aliased(node, fieldsOf(node), ast.Ident{Pos: written.Pos}, written.Alias)
	if err != nil {
		return nil, err
	}
	called.sources[0].isCall = true
	return called, nil
}

// numberResults gives a function the column of WITH ORDINALITY.
func (b *Binder) numberResults(function *plan.TableFunction) {
	function.Ordinality = b.ids.Column("ORDINALITY", types.BigInt)
	if function.Name == expr.Unnest {
		function.Ordinality.Of = types.Int
	}
}

// tableFunction returns the node of a resolved call over the host's rows. It keeps none of their columns.
func (h *host) tableFunction(pos diag.Pos, call *expr.Call) *plan.TableFunction {
	node := &plan.TableFunction{Name: call.Name}
	for _, arg := range call.Args {
		arg = expr.Fold(arg, h.env)
		if _, isCall := arg.(*expr.Call); isCall {
			arg = h.compute(arg)
		}
		node.Args = append(node.Args, arg)
	}
	node.Unary = above(h.node, pos)
	for _, f := range call.Of.Fields {
		node.Results = append(node.Results, h.ids.Column(f.Name, f.Type))
	}
	return node
}

func unnestsRows(call *expr.Call) bool {
	return call.Name == expr.Unnest && call.Args[0].Type().Element().Kind == types.KindRow
}

// withCallsOnTheSpine regroups a, b JOIN f(a.x) as (a, b) JOIN f(a.x), which has the same rows, so that the
// join of a table function has on its left all that the function can read.
func withCallsOnTheSpine(written *ast.Join) *ast.Join {
	right, ok := written.Right.(*ast.Join)
	if !ok || written.Kind != ast.Cross || !joinsTableCall(right) {
		return written
	}
	inner, outer := *written, *right
	inner.Right, outer.Left = right.Left, &inner
	return &outer
}

// joinsTableCall reports whether a table function is joined on the left spine of some joins, with none above it
// that would mean something else if another table were on its left.
func joinsTableCall(written ast.Relation) bool {
	join, ok := written.(*ast.Join)
	if !ok {
		_, isCall := written.(*ast.TableCall)
		return isCall
	}
	if join.Kind == ast.Right || join.Kind == ast.Full || join.Natural || join.Using != nil {
		return false
	}
	return joinsTableCall(join.Right) || joinsTableCall(join.Left)
}
