package bind

import (
	"slices"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
)

// This file decorrelates any subquery, after Neumann and Kemper, "Unnesting Arbitrary Queries" (2015).
// The domain is the distinct values that the outer columns take. It is joined in where the subquery
// first needs it, and every node above then works on each of its values apart.

// domain returns a new copy of the domain. Its columns stand for c.columns.
func (c *correlation) domain() plan.Node {
	rows := c.base
	if len(setOf(rows.Columns()).readBy(reads(c.columns)...)) < len(c.columns) {
		rows = c.node
	}
	values, _ := c.clone(selected(rows, c.columns))
	return distinct(values)
}

// reading says to read a copy of the domain in place of the outer columns.
func (c *correlation) reading(domain []*expr.Column) substitution {
	s := substitution{}
	for i, column := range c.columns {
		s[column.ID] = domain[i]
	}
	return s
}

// forEachValue returns node's rows for every value of the domain, and the added columns that hold that value.
func (c *correlation) forEachValue(node plan.Node) (plan.Node, []*expr.Column) {
	if !c.dependent[node] {
		domain := c.domain()
		return joined(plan.Inner, domain, node), domain.Columns()
	}
	switch node := node.(type) {
	case *plan.Join:
		return c.joinForEachValue(node)
	case *plan.AsofJoin:
		return c.asofForEachValue(node)
	case *plan.Recursive:
		return c.recursiveForEachValue(node)
	case *plan.Previous:
		return c.previousForEachValue(node)
	case *plan.Union:
		return c.unionForEachValue(node)
	case *plan.Sort: // Only a Limit above it needs its order, and limitEach takes that over.
		return c.forEachValue(node.Input)
	case *plan.Limit:
		input, domain := c.forEachValue(node.Input)
		return limitEach(node, input, domain), domain
	case *plan.Aggregate:
		return c.aggregateForEachValue(node)
	case plan.Separable:
		return c.separated(node)
	default:
		panic(plan.Unhandled("decorrelation", node))
	}
}

// separated returns a copy of a node that works on each value of the domain apart.
func (c *correlation) separated(node plan.Separable) (plan.Node, []*expr.Column) {
	input, domain := c.forEachValue(*node.Inputs()[0])
	separate := node.Copy(plan.Mapping{Expr: c.reading(domain).apply}).(plan.Separable)
	*separate.Inputs()[0] = input
	separate.Separate(domain)
	return separate, domain
}

// limitEach applies a limit, in the order of the sort below it, to each partition of input.
func limitEach(limit *plan.Limit, input plan.Node, partition []*expr.Column) plan.Node {
	rank := &plan.Rank{Unary: above(input, limit.Pos), Partition: partition, Skip: limit.Offset, Keep: plan.NoLimit}
	switch limit.Count {
	case 0:
		return filtered(input, limit.Pos, expr.Bool(false))
	case plan.NoLimit:
	default:
		rank.Keep = limit.Offset + limit.Count
	}
	if sort, ok := limit.Input.(*plan.Sort); ok {
		rank.Order = sort.Keys
	}
	return rank
}

func (c *correlation) aggregateForEachValue(node *plan.Aggregate) (plan.Node, []*expr.Column) {
	separate, domain := c.separated(node)
	grouped := separate.(*plan.Aggregate)
	if len(node.Groups) > 0 || node == c.sparse {
		return grouped, domain
	}
	// Without groups, a value that has no rows still has a result.
	for i, call := range node.Calls {
		grouped.Calls[i] = c.withOutput(call)
	}
	all := c.domain()
	results := selected(joined(plan.Left, all, grouped, alike(all.Columns(), domain)...), all.Columns())
	for i, call := range node.Calls {
		addColumn(results, call.Output, overNoRows(grouped.Calls[i], grouped.Calls))
	}
	return results, all.Columns()
}

func (c *correlation) joinForEachValue(node *plan.Join) (plan.Node, []*expr.Column) {
	join := *node
	for side := range plan.Side(2) {
		other := side.Other()
		// One side is enough if the other is the same for every value. Between two that are, the left will do.
		if passesThrough(node.Kind, side) && !c.dependent[node.Sides[other]] {
			var domain []*expr.Column
			join.Sides[side], domain = c.forEachValue(node.Sides[side])
			join.Condition = c.reading(domain).apply(node.Condition)
			return &join, domain
		}
	}
	var left, right []*expr.Column
	join.Sides[plan.LeftSide], left = c.forEachValue(node.Sides[plan.LeftSide])
	join.Sides[plan.RightSide], right = c.forEachValue(node.Sides[plan.RightSide])
	join.Condition = expr.Conjoin(append(alike(left, right), c.reading(left).apply(node.Condition))...)
	switch node.Kind {
	case plan.Right:
		return &join, right
	case plan.Full:
		either := c.newHost(&join)
		domain := make([]*expr.Column, len(left))
		for i := range domain {
			domain[i] = either.compute(coalesce(left[i], right[i]))
		}
		return either.node, domain
	default:
		return &join, left
	}
}

func (c *correlation) unionForEachValue(node *plan.Union) (plan.Node, []*expr.Column) {
	union := &plan.Union{Properties: node.Properties, Output: slices.Clone(node.Output)}
	for _, branch := range node.Branches {
		rows, domain := c.forEachValue(branch)
		union.Branches = append(union.Branches, selected(rows, slices.Concat(branch.Columns(), domain)))
	}
	for _, column := range c.columns {
		union.Output = append(union.Output, c.ids.Column(column.Name, column.Of))
	}
	return union, union.Output[len(node.Output):]
}
