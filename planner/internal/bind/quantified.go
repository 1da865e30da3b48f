package bind

import (
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
)

// search asks whether a comparison holds for any row of a subquery. `x < ALL q` is `NOT x >= ANY q`.
type search struct {
	operator string
	left     []expr.Expr
	rows     plan.Node
	// comparison compares left with a row.
	comparison expr.Expr
}

var opposites = map[string]string{
	expr.Equal: expr.NotEqual, expr.NotEqual: expr.Equal,
	expr.Less: expr.GreaterOrEqual, expr.GreaterOrEqual: expr.Less,
	expr.Greater: expr.LessOrEqual, expr.LessOrEqual: expr.Greater,
}

func anyOperator(e *ast.Quantified) string {
	if e.All {
		return opposites[e.Operator]
	}
	return e.Operator
}

func (s *scope) search(e *ast.Quantified) (*search, error) {
	left, err := s.bindAll(e.Left)
	if err != nil {
		return nil, err
	}
	rows, err := s.query(e.Query)
	if err != nil {
		return nil, err
	}
	right := reads(rows.Columns())
	if len(right) != len(left) {
		return nil, diag.Errorf(e.Query.Pos, "this subquery gives %s, but is compared with %s", count(len(right), "column"), count(len(left), "value")).
			WithHint("select one column for each value")
	}
	q := &search{operator: anyOperator(e), left: left, rows: rows}
	if q.comparison, err = expr.NewCall(q.operator, asRow(left), asRow(right)); err != nil {
		return nil, at(e.Pos, err)
	}
	return q, s.repeat(e.Pos, q.comparison, 2)
}

func asRow(values []expr.Expr) expr.Expr {
	if len(values) == 1 {
		return values[0]
	}
	row, _ := expr.NewCall(expr.Row, values...) // takes any values
	return row
}

// keep leaves the host's rows that are IN the subquery, or those that are NOT IN it.
func (q *search) keep(h *host, negated bool) {
	switch {
	case !negated:
		h.join(plan.Semi, q.rows, q.comparison)
	case len(q.left) > 1 || h.isReadBy(q.rows):
		h.join(plan.Anti, q.rows, test(expr.IsNotFalse, q.comparison))
	default:
		// The first join can hash. The second drops the rows for which the answer is unknown, and has
		// two rows at most to compare them with.
		again, _ := h.clone(q.rows)
		isNull := test(expr.IsNull, again.Columns()[0])
		kinds := distinct(h.project(again, again.Props().Pos, []field{{name: nameOf(isNull), value: isNull}}))
		h.join(plan.Anti, q.rows, q.comparison)
		h.join(plan.Anti, kinds, test(expr.Or, kinds.Columns()[0], test(expr.IsNull, q.left[0])))
	}
}

// quantified binds IN, ANY or ALL where its value is needed: TRUE if some comparison is, else NULL if some is.
func (s *scope) quantified(e *ast.Quantified) (expr.Expr, error) {
	q, err := s.search(e)
	if err != nil {
		return nil, err
	}
	var found, unknown expr.Expr
	if len(q.left) > 1 {
		again, renamed := s.clone(q.rows)
		found = s.hasRows(filtered(q.rows, e.Pos, q.comparison))
		unknown = s.hasRows(filtered(again, e.Pos, test(expr.IsNull, renamed.apply(q.comparison))))
	} else {
		found, unknown = s.searchOneColumn(q)
	}
	value := test(expr.Or, found, test(expr.And, unknown, expr.Null(types.Boolean)))
	if e.All {
		value = test(expr.Not, value)
	}
	return value, nil
}

// searchOneColumn needs only the least and greatest value for any operator but equality.
func (s *scope) searchOneColumn(q *search) (found, unknown expr.Expr) {
	column := q.rows.Columns()[0]
	wanted := []total{{plan.Max, test(expr.IsNull, column)}}
	if q.operator == expr.Equal {
		again, renamed := s.clone(q.rows)
		found = s.hasRows(filtered(again, again.Props().Pos, renamed.apply(q.comparison)))
	} else {
		wanted = append(wanted, total{plan.Min, column}, total{plan.Max, column})
	}
	values := s.totals(q.rows, wanted...)
	if found == nil {
		with := func(value expr.Expr) expr.Expr { return substitution{column.ID: value}.apply(q.comparison) }
		found = test(expr.IsTrue, test(expr.Or, with(values[1]), with(values[2])))
	}
	hasNull := values[0] // NULL if there are no rows
	return found, test(expr.And, test(expr.IsNotNull, hasNull), test(expr.Or, hasNull, test(expr.IsNull, q.left[0])))
}
