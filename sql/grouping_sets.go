package sql

import "github.com/streamsql/streamsql/internal/ast"

// atGroupingSets reports whether GROUPING SETS, ROLLUP, CUBE or an empty set comes next.
func (c *cursor) atGroupingSets() bool {
	return c.is("GROUPING SETS (") || c.is("ROLLUP (") || c.is("CUBE (") || c.is("( )")
}

// groupingElement reads an entry of GROUP BY or of a list of grouping sets.
func (c *cursor) groupingElement() ast.Expr {
	element := call(c.pos(), ast.Row)
	switch {
	case c.accept("( )"):
		return element
	case !c.atGroupingSets():
		return c.expression(c.find(","))
	case c.accept("ROLLUP"):
		element.Name = ast.Rollup
	case c.accept("CUBE"):
		element.Name = ast.Cube
	default:
		c.expect("GROUPING SETS")
		element.Name = ast.GroupingSets
	}
	c.inParentheses(func() { c.list(func() { element.Args = append(element.Args, c.groupingElement()) }) })
	return element
}
