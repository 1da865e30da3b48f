package export

import (
	"maps"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/plan/tree"
	"github.com/streamsql/streamsql/internal/types"
)

// subquery writes a semi or anti join. Flink makes one of EXISTS if it compares columns of tables simply.
// It may fail to plan the rest, which are therefore written as other joins.
func (j *joiner) subquery(conditions []expr.Expr) *block {
	outer, hasValues := expr.SetOf(j.Sides[plan.LeftSide].Columns()), tree.Any(j.Sides[plan.RightSide], needsValues)
	defeatsFlink := func(e expr.Expr) bool { return outer.Touches(e) && (hasValues || isIntricate(e)) }
	switch {
	case !slices.ContainsFunc(conditions, defeatsFlink):
		j.exists(conditions)
	case j.Kind == plan.Anti:
		j.unmatched(conditions)
	default:
		j.matched(conditions)
	}
	return j.wrap(j.left, j.Columns())
}

// needsValues reports whether a node is written with rows that come from no table.
func needsValues(node plan.Node) bool {
	aggregate, isAggregate := node.(*plan.Aggregate)
	_, isValues := node.(*plan.Values)
	return isValues || isAggregate && len(aggregate.Groups) == 0
}

// isIntricate reports whether a condition is more than a comparison of plain arithmetic. Flink may
// rewrite any other into an OR or a CASE, which it cannot plan inside EXISTS.
func isIntricate(condition expr.Expr) bool {
	c, ok := expr.AsComparison(condition)
	arithmetic := []string{expr.Add, expr.Subtract, expr.Multiply, expr.Cast}
	intricate := !ok || c.Operator == expr.NotDistinct
	for _, operand := range []expr.Expr{c.Left, c.Right} {
		expr.Walk(operand, func(part expr.Expr) bool {
			call, isCall := part.(*expr.Call)
			intricate = intricate || isCall && !slices.Contains(arithmetic, call.Name)
			return !intricate
		})
	}
	return intricate
}

func (j *joiner) exists(conditions []expr.Expr) {
	where := strings.Replace(clause("WHERE", j.conditions(conditions, j.left.scope), " AND "), "\n", " ", 1)
	test := "EXISTS (SELECT 1 FROM " + j.right.from() + where + ")"
	if j.Kind == plan.Anti {
		test = "NOT " + test
	}
	j.left.where = []string{test}
}

// unmatched writes an anti join as an outer join, of which it keeps the padded rows.
func (j *joiner) unmatched(conditions []expr.Expr) {
	found := &expr.Column{ID: j.newID(), Name: "found", Of: types.Boolean}
	j.right.scope[found.ID] = term{sql: "TRUE"}
	j.right = j.wrap(j.right, append(slices.Clone(j.Sides[plan.RightSide].Columns()), found))
	maps.Copy(j.left.scope, j.right.scope)
	b := j.add(plan.Left, "", j.conditions(conditions, j.left.scope))
	b.where = []string{j.left.scope[found.ID].sql + " IS NULL"}
}

// matched writes a semi join as two joins. The first finds the distinct values that have a partner,
// and the second keeps the rows that have those values.
func (j *joiner) matched(conditions []expr.Expr) {
	columns := j.Sides[plan.LeftSide].Columns()
	values := expr.SetOf(expr.Columns(conditions...)).Among(columns)
	j.left.materialize(columns...)
	rows := j.wrap(j.left, columns)
	j.left = j.open(rows.table, rows.alias, columns, namesOf(columns))
	maps.Copy(j.left.scope, j.right.scope)
	pairs := j.add(plan.Inner, "", j.conditions(conditions, j.left.scope))
	pairs.groupBy = pairs.spelled(values)
	j.left, j.right = rows, j.wrap(pairs, values)
	j.updates(j.left, "the subquery on "+plan.Label(j.Sides[plan.RightSide]))
	j.add(plan.Inner, "", mapped(values, func(c *expr.Column) string {
		return j.left.scope[c.ID].sql + " IS NOT DISTINCT FROM " + j.right.scope[c.ID].sql
	}))
}
