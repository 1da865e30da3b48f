package bind

import (
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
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
		return nil, diag.Errorf(e.Query.Pos, "this subquery gives %s, but is compared with %s",
			count(len(right), "column"), count(len(left), "value")).
			WithHint("select one column for each value")
	}
	q := &search{operator: anyOperator(e), left: left, rows: rows}
	q.comparison, err = s.newCall(q.operator, asRow(left), asRow(right))
	if err != nil {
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
	case h.isReadBy(q.rows):
		h.join(plan.Anti, q.rows, test(expr.IsNotFalse, q.comparison))
	default:
		doubtful, unknown := q.doubts(h.Binder)
		h.join(plan.Anti, q.rows, q.comparison)
		h.join(plan.Anti, doubtful, unknown)
	}
}

// doubts returns rows, and a condition that one of them meets if some comparison is NULL. Finding that
// out does not take a comparison of every row with every other.
func (q *search) doubts(b *Binder) (plan.Node, expr.Expr) {
	rows, renamed := b.clone(q.rows)
	pos, hasNull := rows.Props().Pos, anyNull(reads(rows.Columns()))
	if len(q.left) == 1 {
		kinds := distinct(b.project(rows, pos, []field{{name: nameOf(hasNull), value: hasNull}}))
		return kinds, test(expr.Or, kinds.Columns()[0], anyNull(q.left))
	}
	// Left values with a NULL meet every row, and the others only the rows with a NULL.
	forNulls := b.ids.Column("for nulls", types.Boolean)
	both := &plan.Values{
		Leaf: plan.Leaf{Properties: plan.Properties{Pos: pos}, Output: []*expr.Column{forNulls}},
		Rows: 2, Data: []plan.ValuesColumn{{Constants: vector.FromInts([]int64{0, 1})}},
	}
	return joined(plan.Inner, rows, both, test(expr.Or, forNulls, hasNull)),
		test(expr.And, test(expr.Equal, anyNull(q.left), forNulls), test(expr.IsNull, renamed.apply(q.comparison)))
}

func anyNull(values []expr.Expr) expr.Expr {
	if len(values) == 1 {
		return test(expr.IsNull, values[0])
	}
	tests := make([]expr.Expr, len(values))
	for i, value := range values {
		tests[i] = test(expr.IsNull, value)
	}
	return test(expr.Or, tests...)
}

// quantified binds IN, ANY or ALL where its value is needed: TRUE if some comparison is, else NULL if some is.
func (s *scope) quantified(e *ast.Quantified) (expr.Expr, error) {
	q, err := s.search(e)
	if err != nil {
		return nil, err
	}
	var found, unknown expr.Expr
	if len(q.left) > 1 {
		doubtful, condition := q.doubts(s.Binder)
		found, unknown = s.hasRows(filtered(q.rows, e.Pos, q.comparison)),
			s.hasRows(filtered(doubtful, e.Pos, condition))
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
