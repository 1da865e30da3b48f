package sql

import "github.com/streamsql/streamsql/internal/ast"

// begin reads the modes of a transaction. Every transaction reads one snapshot, which is at least what
// each accepted isolation level promises.
func (c *cursor) begin() *ast.Begin {
	begin := &ast.Begin{}
	for {
		switch {
		case c.accept("READ ONLY"):
			begin.ReadOnly = true
		case c.accept("READ WRITE"):
			begin.ReadOnly = false
		case c.accept("DEFERRABLE", "NOT DEFERRABLE"):
		case c.accept("ISOLATION LEVEL"):
			c.refuse("SERIALIZABLE")
			if !c.accept("REPEATABLE READ", "READ COMMITTED", "READ UNCOMMITTED") {
				fail(c.expected("REPEATABLE READ or READ COMMITTED"))
			}
		default:
			return begin
		}
		c.accept(",")
	}
}

// savepoint reads [SAVEPOINT] name.
func (c *cursor) savepoint(action ast.SavepointAction) *ast.Savepoint {
	if c.isNameAt(c.at + 1) {
		c.expect("SAVEPOINT")
	}
	return &ast.Savepoint{Name: c.name(), Action: action}
}
