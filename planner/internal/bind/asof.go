package bind

import (
	"slices"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/plan/tree"
	"github.com/streamsql/streamsql/internal/types"
)

// asofJoin makes an AsofJoin of the join, whose conditions are bound. One that tests a single side chooses
// among that side's rows before the nearest is sought.
func (j *joiner) asofJoin() (plan.Node, error) {
	pos, sides := j.written.Pos, j.node.SideColumns()
	if j.newHost(j.node.Sides[plan.LeftSide]).isReadBy(j.node.Sides[plan.RightSide]) {
		return nil, diag.Errorf(pos, "the right side of an ASOF JOIN cannot read the columns of the left")
	}
	node := &plan.AsofJoin{Properties: plan.Properties{Pos: pos}, Kind: j.node.Kind, Sides: j.node.Sides}
	var own [2][]expr.Expr
	var equalities, orderings []expr.Comparison
	for _, condition := range expr.Conjuncts(j.node.Condition) {
		c, across := expr.AsComparison(condition)
		if across {
			c, across = c.Across(sides[plan.LeftSide], sides[plan.RightSide])
		}
		switch {
		case !sides[plan.LeftSide].Touches(condition):
			own[plan.RightSide] = append(own[plan.RightSide], condition)
		case !sides[plan.RightSide].Touches(condition):
			own[plan.LeftSide] = append(own[plan.LeftSide], condition)
		case across && c.IsEquality():
			equalities = append(equalities, c)
		case across && c.Operator != expr.NotEqual:
			orderings = append(orderings, c)
		default:
			return nil, diag.Errorf(pos, "an ASOF JOIN cannot go by %s", expr.String(condition)).
				WithHint("ON takes equalities and one inequality between the sides; test the nearest row in WHERE")
		}
	}
	if last := len(equalities) - 1; j.written.Using != nil && last >= 0 {
		equalities[last].Operator = expr.GreaterOrEqual
		equalities, orderings = equalities[:last], equalities[last:]
	}
	if len(orderings) != 1 {
		return nil, diag.Errorf(pos, "an ASOF JOIN needs exactly one inequality between its sides, and this has %d",
			len(orderings)).
			WithHint("say what is nearest with one such as a.ts >= b.ts, and limit the distance with WITHIN INTERVAL")
	}
	nearness, err := j.tolerate(node, orderings[0])
	if err != nil {
		return nil, err
	}
	node.Forward = nearness.Operator == expr.Less || nearness.Operator == expr.LessOrEqual
	node.Strict = nearness.Operator == expr.Less || nearness.Operator == expr.Greater
	if wanted := expr.Conjoin(own[plan.LeftSide]...); wanted != nil && node.Kind == plan.Left {
		// A row that fails stays, without a time and so without a partner.
		of := nearness.Left.Type()
		nearness.Left = &expr.Call{Name: expr.Case, Args: []expr.Expr{wanted, nearness.Left, expr.Null(of)}, Of: of}
		own[plan.LeftSide] = nil
	}
	for _, side := range plan.BothSides {
		node.Sides[side] = filtered(node.Sides[side], pos, own[side]...)
	}
	operands := func(c expr.Comparison) [2]*expr.Column {
		return [2]*expr.Column{
			tree.Compute(&node.Sides[plan.LeftSide], c.Left, &j.ids),
			tree.Compute(&node.Sides[plan.RightSide], c.Right, &j.ids),
		}
	}
	for _, c := range equalities {
		node.Keys = append(node.Keys, plan.JoinKey{Columns: operands(c), NullsMatch: c.Operator == expr.NotDistinct})
	}
	node.Times = operands(nearness)
	return node, nil
}

// tolerate binds the WITHIN of an ASOF join, and returns the comparison as one of timestamps.
func (j *joiner) tolerate(node *plan.AsofJoin, c expr.Comparison) (_ expr.Comparison, err error) {
	within := j.written.Within
	if within == nil {
		return c, nil
	}
	node.Within = within.Length
	for _, operand := range []*expr.Expr{&c.Left, &c.Right} {
		switch of := (*operand).Type(); {
		case of.IsTimestamp():
		case of.Kind == types.KindDate:
			*operand, err = expr.NewCast(*operand, types.Timestamp(0), false)
		default:
			err = diag.Errorf(within.Pos, "WITHIN limits a distance in time, but this ASOF JOIN goes by %s", of).
				WithHint("test the distance in WHERE")
		}
		if err != nil {
			return c, err
		}
	}
	return c, nil
}

// asofForEachValue is forEachValue for an ASOF join, which takes the domain for one more key.
func (c *correlation) asofForEachValue(node *plan.AsofJoin) (plan.Node, []*expr.Column) {
	join := *node
	var domains [2][]*expr.Column
	for _, side := range plan.BothSides {
		join.Sides[side], domains[side] = c.forEachValue(node.Sides[side])
	}
	join.Keys = slices.Clone(node.Keys)
	for i, left := range domains[plan.LeftSide] {
		columns := [2]*expr.Column{left, domains[plan.RightSide][i]}
		join.Keys = append(join.Keys, plan.JoinKey{Columns: columns, NullsMatch: true})
	}
	return &join, domains[plan.LeftSide]
}
