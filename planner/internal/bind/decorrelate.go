package bind

import (
	"slices"

	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
)

// correlation is how a subquery depends on the rows of one host. Columns of queries further out are
// constants as far as it is concerned: they are dealt with when their own subquery is.
type correlation struct {
	*host
	outer columnSet
	// columns are the outer ones that the subquery reads, and dependent its nodes at or above a reader.
	columns   []*expr.Column
	dependent map[plan.Node]bool
	// sparse is an aggregation without groups that need not give a row where it has no input.
	sparse *plan.Aggregate
}

func (h *host) correlate(subquery plan.Node) *correlation {
	c := &correlation{host: h, outer: setOf(h.node.Columns()), dependent: map[plan.Node]bool{}}
	var read []expr.Expr
	var visit func(plan.Node) bool
	visit = func(node plan.Node) bool {
		columns := c.outer.readBy(plan.Expressions(node)...)
		read = append(read, reads(columns)...)
		dependent := len(columns) > 0
		for _, input := range node.Inputs() {
			dependent = visit(*input) || dependent
		}
		c.dependent[node] = dependent
		return dependent
	}
	visit(subquery)
	c.columns = expr.Columns(read...)
	return c
}

// decorrelate rewrites a subquery so that it no longer reads the host's columns. What it gave for one of
// the host's rows is then the rows that meet the conditions. It keeps its columns, and may gain some.
//
// Where it can, it moves the subquery's own conditions out, which reads each table once and leaves
// time bounds for a stream join to see. Otherwise it computes the subquery for every value that the
// outer columns have (domain.go).
func (h *host) decorrelate(subquery plan.Node, sparse *plan.Aggregate) (plan.Node, []expr.Expr) {
	h.expansion += len(h.node.Columns())
	c := h.correlate(subquery)
	c.sparse = sparse
	if node, conditions, ok := c.pullUp(subquery); ok {
		return node, conditions
	}
	node, domain := c.forEachValue(subquery)
	return node, alike(c.columns, domain)
}

// pullUp takes the conditions that read outer columns out of node, if no other part reads one and they
// can pass the nodes above them. It does not change node.
func (c *correlation) pullUp(node plan.Node) (_ plan.Node, conditions []expr.Expr, ok bool) {
	if !c.dependent[node] {
		return node, nil, true
	}
	switch node := node.(type) {
	case *plan.Filter:
		input, conditions, ok := c.pullUp(node.Input)
		local, pulled := c.split(node.Condition)
		return filtered(input, node.Pos, local...), append(conditions, pulled...), ok
	case *plan.Sort:
		return c.pullUp(node.Input)
	case *plan.Project:
		return c.pullThroughProject(node)
	case *plan.Join:
		return c.pullThroughJoin(node)
	case *plan.Aggregate:
		input, keys, conditions, ok := c.pullKeys(node.Input)
		grouped := &plan.Aggregate{Unary: above(input, node.Pos), Groups: merged(node.Groups, keys), Calls: node.Calls}
		grouped.TTL = node.TTL
		return grouped, conditions, ok && (len(node.Groups) > 0 || node == c.sparse)
	case *plan.Rank:
		input, keys, conditions, ok := c.pullKeys(node.Input)
		rank := *node
		rank.Input, rank.Partition = input, merged(node.Partition, keys)
		return &rank, conditions, ok
	case *plan.Limit:
		input, keys, conditions, ok := c.pullKeys(node.Input)
		return limitEach(node, input, keys), conditions, ok
	default: // The caller falls back on forEachValue, which is right for every kind of node.
		return nil, nil, false
	}
}

func (c *correlation) split(condition expr.Expr) (local, pulled []expr.Expr) {
	for _, conjunct := range expr.Conjuncts(condition) {
		if c.outer.isReadBy(conjunct) {
			pulled = append(pulled, conjunct)
		} else {
			local = append(local, conjunct)
		}
	}
	return local, pulled
}

func (c *correlation) pullThroughProject(node *plan.Project) (plan.Node, []expr.Expr, bool) {
	input, conditions, ok := c.pullUp(node.Input)
	if !ok || c.outer.isReadBy(node.Exprs...) {
		return nil, nil, false
	}
	project := &plan.Project{Unary: above(input, node.Pos), Exprs: slices.Clone(node.Exprs),
		Output: slices.Clone(node.Output)}
	for _, column := range setOf(input.Columns()).readBy(conditions...) {
		if plan.IndexOf(project.Output, column.ID) < 0 {
			addColumn(project, column, column)
		}
	}
	return project, conditions, true
}

func (c *correlation) pullThroughJoin(node *plan.Join) (plan.Node, []expr.Expr, bool) {
	local, conditions := c.split(node.Condition)
	if len(conditions) > 0 && node.Kind != plan.Inner {
		return nil, nil, false
	}
	join := *node
	join.Condition = expr.Conjoin(local...)
	for side := range plan.Side(2) {
		input, pulled, ok := c.pullUp(node.Sides[side])
		if !ok || len(pulled) > 0 && !passesThrough(node.Kind, side) {
			return nil, nil, false
		}
		join.Sides[side], conditions = input, append(conditions, pulled...)
	}
	return &join, conditions, true
}

// passesThrough reports whether each row that a join gives holds one row of a side, never padding.
func passesThrough(kind plan.JoinKind, side plan.Side) bool {
	return !kind.Preserves(side.Other()) && (side == plan.LeftSide || kind != plan.Semi)
}

// pullKeys is pullUp for the input of a node that works on groups of rows. Each condition must equate a
// key of the rows with the outer row. If the node groups by those keys too, an outer row picks whole groups.
func (c *correlation) pullKeys(node plan.Node) (_ plan.Node, keys []*expr.Column, conditions []expr.Expr, ok bool) {
	input, conditions, ok := c.pullUp(node)
	if !ok {
		return nil, nil, nil, false
	}
	inner, below := setOf(input.Columns()), c.newHost(input)
	for i, condition := range conditions {
		if !inner.isReadBy(condition) {
			continue
		}
		call, ok := condition.(*expr.Call)
		if !ok || !isEquality(call) {
			return nil, nil, nil, false
		}
		key, wanted := call.Args[0], call.Args[1]
		if c.outer.isReadBy(key) {
			key, wanted = wanted, key
		}
		if c.outer.isReadBy(key) || inner.isReadBy(wanted) {
			return nil, nil, nil, false
		}
		column := below.compute(key)
		keys, conditions[i] = merged(keys, []*expr.Column{column}), test(call.Name, wanted, column)
	}
	return below.node, keys, conditions, true
}

// merged returns the columns of both lists, each once.
func merged(first, second []*expr.Column) []*expr.Column {
	return expr.Columns(reads(slices.Concat(first, second))...)
}
