package sql

import (
	"strings"

	"github.com/streamsql/streamsql/internal/ast"
)

// tableCall reads a call of a window function, or of any other table function.
func (c *cursor) tableCall() (ast.Relation, *ast.Alias) {
	if _, isWindow := windowFunctions[c.word()]; isWindow {
		window := c.windowTable()
		return window, &window.Alias
	}
	call := &ast.TableCall{Pos: c.pos(), Name: strings.ToUpper(c.name().Name)}
	c.inParentheses(func() {
		if c.is("TABLE") && c.isNameAt(c.at+1) {
			fail(c.unsupported("a table as an argument of " + call.Name).
				WithHint("the window functions are TUMBLE, HOP, CUMULATE and SESSION"))
		}
		if !c.done() {
			c.list(func() { call.Args = append(call.Args, c.expression(c.find(","))) })
		}
	})
	c.ordinality(call)
	return call, &call.Alias
}

// ordinality reads WITH ORDINALITY, if it comes next and the relation can have it.
func (c *cursor) ordinality(relation ast.Relation) {
	if call, ok := relation.(*ast.TableCall); ok && c.accept("WITH ORDINALITY") {
		call.Ordinality = true
	}
}
