package sql

import (
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
)

// aggregateClauses reads the ORDER BY and IGNORE NULLS that may end the arguments of an aggregate.
func (c *cursor) aggregateClauses(function *ast.Call) {
	c.nullTreatment(function)
	if c.accept("ORDER BY") {
		c.list(func() { function.OrderBy = append(function.OrderBy, c.aggregateOrder()) })
	}
	c.nullTreatment(function)
}

func (c *cursor) nullTreatment(function *ast.Call) {
	if c.accept("RESPECT NULLS") {
		function.RespectNulls = true
	} else if c.accept("IGNORE NULLS") {
		function.IgnoreNulls = true
	}
}

func (c *cursor) aggregateOrder() ast.OrderItem {
	end := c.after(c.at)
	for end < c.limit && !c.endsSortKey(end) {
		end = c.after(end)
	}
	item := ast.OrderItem{Expr: c.expression(min(end, c.limit))}
	item.Descending = !c.accept("ASC") && c.accept("DESC")
	if c.accept("NULLS FIRST") {
		item.Nulls = ast.NullsFirst
	} else if c.accept("NULLS LAST") {
		item.Nulls = ast.NullsLast
	}
	return item
}

// endsSortKey reports whether the expression of a sort key ends before token i.
func (c *cursor) endsSortKey(i int) bool {
	return !c.isAt(i-1, ".") && (c.isAt(i, ",", "ASC", "DESC") ||
		c.isAt(i, "NULLS") && c.isAt(i+1, "FIRST", "LAST") || c.isAt(i, "IGNORE", "RESPECT") && c.isAt(i+1, "NULLS"))
}

// withinGroup reads a WITHIN GROUP (ORDER BY ..) after a call, if one comes next.
func (c *cursor) withinGroup(function *ast.Call) {
	pos := c.pos()
	if !c.accept("WITHIN GROUP") {
		return
	}
	if function.OrderBy != nil {
		fail(diag.Errorf(pos, "%s has an ORDER BY already", function.Name))
	}
	c.inParentheses(func() {
		c.expect("ORDER BY")
		c.list(func() { function.OrderBy = append(function.OrderBy, c.aggregateOrder()) })
	})
}
