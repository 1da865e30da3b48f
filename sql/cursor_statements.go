package sql

import (
	"math"

	"github.com/streamsql/streamsql/internal/ast"
)

func (c *cursor) declare() *ast.Declare {
	declare := &ast.Declare{Name: c.name()}
	c.accept("NO SCROLL")
	c.expect("CURSOR")
	c.accept("WITH HOLD", "WITHOUT HOLD")
	c.expect("FOR")
	declare.Subscribe = c.accept("SUBSCRIBE")
	if declare.Subscribe {
		declare.Query = c.subscribed()
	} else {
		declare.Query, _ = c.finalQuery()
	}
	return declare
}

// subscribed reads what follows SUBSCRIBE: a name, or a query in parentheses.
func (c *cursor) subscribed() (query *ast.Query) {
	c.accept("TO")
	if c.is("(") {
		c.inParentheses(func() { query = c.query() })
		return query
	}
	pos := c.pos()
	all := &ast.Select{Pos: pos, Items: []ast.SelectItem{{Pos: pos}}, From: &ast.Table{Name: c.objectName()}}
	return &ast.Query{Pos: pos, Body: all}
}

func (c *cursor) fetch() *ast.Fetch {
	fetch := &ast.Fetch{}
	c.accept("FORWARD")
	switch {
	case c.accept("NEXT"):
		fetch.Count = 1
	case c.kind() == numberToken:
		fetch.Count = int64(c.integer("a count", 1, math.MaxInt))
	case !c.accept("ALL"):
		fail(c.expected("ALL or a count").WithHint("write FETCH ALL FROM name"))
	}
	c.accept("FROM", "IN")
	fetch.Name = c.name()
	if c.accept("WITH") {
		c.inParentheses(func() {
			fetch.Timeout = &ast.Option{Pos: c.pos(), Key: "timeout"}
			c.expect("TIMEOUT")
			c.accept("=")
			fetch.Timeout.ValuePos, fetch.Timeout.Value = c.pos(), c.stringValue()
		})
	}
	return fetch
}
