package bind

import (
	"slices"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/types"
)

// applied returns the join's rows without a join, if its right side is computed from the left side's row alone, by
// table functions, projections and filters. Otherwise it returns nil.
func (j *joiner) applied() plan.Node {
	left, right := j.node.Sides[plan.LeftSide], j.node.Sides[plan.RightSide]
	steps := stepsFromOneRow(right)
	keepsJoin := j.format1 && !slices.ContainsFunc(steps, isTableFunction)
	if len(steps) == 0 || keepsJoin || j.node.AsOf != nil || !j.newHost(left).isReadBy(right) {
		return nil
	}
	first := slices.IndexFunc(steps, canDropRows)
	switch {
	case j.node.Kind == plan.Inner, j.node.Kind == plan.Left && first < 0 && isAlwaysTrue(j.node.Condition):
		return filtered(stacked(left, steps), j.written.Pos, j.node.Condition)
	case j.node.Kind == plan.Left && first >= 0 && isTableFunction(steps[first]):
		return j.padded(steps[:first+1], steps[first+1:])
	default:
		return nil
	}
}

func isTableFunction(node plan.Node) bool { _, ok := node.(*plan.TableFunction); return ok }

func canDropRows(node plan.Node) bool { _, ok := node.(*plan.Project); return !ok }

func isAlwaysTrue(condition expr.Expr) bool {
	return condition == nil || expr.Same(condition, expr.Bool(true))
}

// stacked puts rows in the place of the one row that some steps start from. Their columns pass through every step.
func stacked(rows plan.Node, steps []plan.Node) plan.Node {
	columns := rows.Columns()
	for _, step := range steps {
		*step.Inputs()[0], rows = rows, step
		step.(plan.Separable).Separate(columns)
	}
	return rows
}

// padded returns the rows of a left join to some steps that end in a table function, and to those after it. Only the
// function can pad, so the later filters become its condition. It returns nil if they cannot.
func (j *joiner) padded(upToFunction, after []plan.Node) plan.Node {
	left, outputs := j.node.Sides[plan.LeftSide], j.node.Sides[plan.RightSide].Columns()
	function := upToFunction[len(upToFunction)-1].(*plan.TableFunction)
	values, conditions, ok := flattened(after)
	if j.node.Condition != nil {
		conditions = append(conditions, values.apply(j.node.Condition))
	}
	condition := expr.Conjoin(conditions...)
	if !ok || function.Outer || !expr.Deterministic(condition) {
		return nil
	}
	stacked(left, upToFunction)
	function.Outer, function.Condition = true, condition
	if len(after) == 0 && len(outputs) == len(function.Made()) {
		return function
	}
	result := selected(function, left.Columns())
	for _, column := range outputs {
		addColumn(result, column, j.unlessPadded(function, values.apply(column)))
	}
	return result
}

// unlessPadded returns what is value beside a result of an outer function, and NULL in a padded row.
func (b *Binder) unlessPadded(function *plan.TableFunction, value expr.Expr) expr.Expr {
	if column, ok := value.(*expr.Column); ok && plan.IndexOf(function.Made(), column.ID) >= 0 {
		return value
	}
	if function.Ordinality == nil {
		b.numberResults(function)
	}
	null := &expr.Literal{Of: value.Type(), Value: types.Value{Null: true}}
	found := test(expr.IsNotNull, function.Ordinality)
	return &expr.Call{Name: expr.Case, Args: []expr.Expr{found, value, null}, Of: value.Type()}
}

// flattened gives the columns and the conditions of some projections and filters in terms of the first one's input.
// It reports false for any other step, and for a value that must not be computed twice.
func flattened(steps []plan.Node) (values substitution, conditions []expr.Expr, ok bool) {
	// Each projection that computes can multiply the size of the expressions.
	const mostComputing = 2
	computing := 0
	for _, step := range steps {
		switch step := step.(type) {
		case *plan.Filter:
			conditions = append(conditions, values.apply(step.Condition))
		case *plan.Project:
			if slices.ContainsFunc(step.Exprs, func(e expr.Expr) bool { _, ok := e.(*expr.Call); return ok }) {
				computing++
			}
			next := substitution{}
			for i, column := range step.Output {
				if computing > mostComputing || !expr.Deterministic(step.Exprs[i]) {
					return nil, nil, false
				}
				next[column.ID] = values.apply(step.Exprs[i])
			}
			values = next
		default:
			return nil, nil, false
		}
	}
	return values, conditions, true
}

// stepsFromOneRow returns the nodes of a plan from the bottom up, if it makes its rows from one row without
// columns, and takes each row on its own. Otherwise it returns nil.
func stepsFromOneRow(node plan.Node) (steps []plan.Node) {
	for {
		switch step := node.(type) {
		case *plan.Project, *plan.Filter, *plan.TableFunction:
			steps, node = append(steps, step), *step.Inputs()[0]
			continue
		case *plan.Values:
			if step.Rows == 1 && len(step.Output) == 0 {
				slices.Reverse(steps)
				return steps
			}
		}
		return nil
	}
}
