package sql

import "github.com/streamsql/streamsql/internal/ast"

// conflictClause returns where the ON CONFLICT of an INSERT starts, or else the limit. A join's condition may
// start with those words too.
func (c *cursor) conflictClause() int {
	for i := c.at; i < c.limit; i = c.after(i) {
		if c.isAt(i, "ON") && c.isAt(i+1, "CONFLICT") && c.isAt(i+2, "DO", "(", "ON") {
			return i
		}
	}
	return c.limit
}

func (c *cursor) onConflict() (conflict ast.OnConflict) {
	pos := c.pos()
	if !c.accept("ON CONFLICT") {
		return conflict
	}
	conflict.Pos, conflict.Columns = pos, c.optionalNames()
	if conflict.Columns == nil && c.accept("ON CONSTRAINT") {
		conflict.Constraint = c.name()
	}
	for _, action := range []ast.ConflictAction{ast.DoNothing, ast.DoUpdate, ast.DoError, ast.DoDeduplicate} {
		if conflict.Action == "" && c.accept(string(action)) {
			conflict.Action = action
		}
	}
	if conflict.Action == "" {
		fail(c.expected("DO NOTHING, DO UPDATE, DO ERROR or DO DEDUPLICATE"))
	}
	if conflict.Action == ast.DoUpdate {
		conflict.Set, conflict.Where = c.assignments(), c.where()
	}
	return conflict
}
