package bind

import (
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
)

// Subqueries become joins in one of two ways. A conjunct of a filter that is IN or EXISTS, or their
// negation, becomes a semi or anti join. Any other subquery is reduced to one row of aggregates, which
// is joined to the rows of its clause; the expression then reads those aggregates.

func hasSubquery(e ast.Expr) bool {
	found := false
	ast.Walk(e, func(part ast.Expr) bool {
		switch part.(type) {
		case *ast.Subquery, *ast.Exists, *ast.Quantified:
			found = true
		}
		return !found
	})
	return found
}

func conjuncts(condition ast.Expr) []ast.Expr {
	var parts []ast.Expr
	ast.Walk(condition, func(part ast.Expr) bool {
		if call, ok := part.(*ast.Call); ok && call.Name == ast.And {
			return true
		}
		parts = append(parts, part)
		return false
	})
	return parts
}

func splitSubqueries(conditions []ast.Expr) (plain, nested []ast.Expr) {
	for _, condition := range conditions {
		if hasSubquery(condition) {
			nested = append(nested, condition)
		} else {
			plain = append(plain, condition)
		}
	}
	return plain, nested
}

// filter applies a WHERE, HAVING or QUALIFY clause, which may be nil. Conjuncts without subqueries come
// first, so that subqueries are computed for fewer rows.
func (s *scope) filter(clause string, rows plan.Node, condition ast.Expr) (plan.Node, error) {
	if condition == nil {
		return rows, nil
	}
	plain, nested := splitSubqueries(conjuncts(condition))
	h := s.newHost(rows) // for an alias that stands for a subquery
	conditions, err := each(plain, s.in(clause, h).condition)
	if err != nil {
		return nil, err
	}
	return s.filterBySubqueries(clause, filtered(h.node, condition.Position(), conditions...), nested)
}

func (s *scope) filterBySubqueries(clause string, rows plan.Node, conditions []ast.Expr) (plan.Node, error) {
	h := s.newHost(rows)
	for _, condition := range conditions {
		if err := s.in(clause, h).keepIf(h, condition); err != nil {
			return nil, err
		}
		if err := s.expand(condition.Position(), 0); err != nil {
			return nil, err
		}
	}
	return h.node, nil
}

func (s *scope) keepIf(h *host, condition ast.Expr) error {
	core, negated := condition, false
	for call, ok := core.(*ast.Call); ok && call.Name == ast.Not; call, ok = core.(*ast.Call) {
		core, negated = call.Args[0], !negated
	}
	switch core := core.(type) {
	case *ast.Exists:
		rows, err := s.existing(core)
		if err != nil {
			return err
		}
		kind := plan.Semi
		if negated {
			kind = plan.Anti
		}
		h.join(kind, rows, nil)
		return nil
	case *ast.Quantified:
		if anyOperator(core) == expr.Equal {
			search, err := s.search(core)
			if err == nil {
				search.keep(h, negated != core.All)
			}
			return err
		}
	}
	value, err := s.condition(condition)
	if err == nil {
		h.node = filtered(h.node, condition.Position(), value)
	}
	return err
}

// subquery binds a subquery whose value is needed.
func (s *scope) subquery(e ast.Expr) (value expr.Expr, err error) {
	if len(s.hosts) == 0 {
		return nil, diag.Errorf(e.Position(), "a subquery is not allowed in %s", s.clause)
	}
	switch e := e.(type) {
	case *ast.Subquery:
		value, err = s.scalar(e)
	case *ast.Exists:
		var rows plan.Node
		rows, err = s.existing(e)
		if err == nil {
			value = s.hasRows(rows)
		}
	case *ast.Quantified:
		value, err = s.quantified(e)
	}
	if err != nil {
		return nil, err
	}
	return value, s.expand(e.Position(), 0)
}

// existing binds the query of EXISTS, without the select list that nothing reads.
func (s *scope) existing(e *ast.Exists) (plan.Node, error) {
	rows, err := s.query(e.Query)
	if project, ok := rows.(*plan.Project); ok {
		rows = project.Input
	}
	return rows, err
}

func (s *scope) hasRows(rows plan.Node) expr.Expr {
	// Unlike a count, this stays the same as a stream's rows come.
	return test(expr.IsNotNull, s.totals(rows, total{plan.Max, expr.Bool(true)})[0])
}

func (s *scope) scalar(e *ast.Subquery) (expr.Expr, error) {
	rows, err := s.query(e.Query)
	if err != nil {
		return nil, err
	}
	columns := rows.Columns()
	if len(columns) != 1 {
		return nil, diag.Errorf(e.Pos, "a subquery used as a value must give one column, but this gives %d",
			len(columns)).
			WithHint("select one column, or join the subquery in FROM")
	}
	if e.Array {
		return s.arrayOf(rows)
	}
	if project, ok := rows.(*plan.Project); ok {
		if totals, ok := project.Input.(*plan.Aggregate); ok && len(totals.Groups) == 0 {
			return s.hostOf(totals).joinTotals(totals).apply(project.Exprs[0]), nil
		}
	}
	// A second row is an error only where the value is read, not in a group that no row asks for.
	values := s.totals(rows, total{plan.Min, columns[0]}, total{plan.Count, nil})
	return expr.OnlyValue(values[0], values[1]), nil
}

// total is an aggregate over all the rows of a subquery. COUNT(*) has no arg.
type total struct {
	function plan.AggregateFunc
	arg      expr.Expr
}

// totals joins aggregates of a subquery's rows to the clause's rows, and returns their values.
func (s *scope) totals(rows plan.Node, wanted ...total) []expr.Expr {
	input, totals := s.newHost(rows), &plan.Aggregate{}
	for _, t := range wanted {
		call := plan.AggregateCall{Func: t.function}
		if t.arg != nil {
			call.Arg = input.compute(t.arg)
		}
		totals.Calls = append(totals.Calls, s.withOutput(call))
	}
	totals.Unary = over(input.node)
	return s.hostOf(totals).joinTotals(totals).applyAll(reads(totals.Columns()))
}

// hostOf picks, of the two sides that an ON clause has, the first unless the subquery reads the second.
func (s *scope) hostOf(subquery plan.Node) *host {
	if len(s.hosts) > 1 && s.hosts[1].isReadBy(subquery) {
		return s.hosts[1]
	}
	return s.hosts[0]
}
