package server

import (
	"context"
	"errors"

	"github.com/streamsql/streamsql/engine"
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/pgsettings"
)

// As in PostgreSQL, the statements of one exchange (a Query message, or all up to a Sync) are one implicit
// transaction, which makes a driver's batch atomic and costs it one commit. It is opened only by a write of rows
// that has more after it, since a statement that commits by itself never conflicts. A statement that cannot be
// undone, or is better not left to a COMMIT, ends it first: DDL, jobs, and whatever follows committed changes.

// chooseTransaction opens or ends the implicit transaction before a statement.
func (c *connection) chooseTransaction(node ast.Statement, more func() bool) error {
	switch node := node.(type) {
	case *ast.Begin, *ast.Commit, *ast.Rollback:
		return nil
	case *ast.Savepoint, *ast.Declare, *ast.Fetch, *ast.Subscribe, *ast.Discard:
		return c.endImplicit()
	case *ast.CopyTo:
		return c.chooseTransaction(node.Query, more)
	}
	switch {
	case engine.OnlyReads(node):
		return nil
	case c.parameter(pgsettings.ReadOnly) == on:
		return diag.ReadOnlyTransaction.Errorf(node.Origin().Pos, "a READ ONLY transaction cannot change anything")
	case !c.implicit && (c.session.TransactionStatus() != engine.NoTransaction || !more()):
		return nil
	case !c.writesRows(node):
		return c.endImplicit()
	case c.implicit:
		return nil
	}
	c.implicit = true
	return c.session.RunParsed(c.life, &ast.Begin{}, nil).Err
}

func (c *connection) writesRows(node ast.Statement) bool {
	switch node := node.(type) {
	case *ast.Insert:
		return !c.session.IsJob(c.life, node)
	case *ast.Update, *ast.Delete, *ast.CopyFrom:
		return true
	default:
		return false
	}
}

// endImplicit commits the implicit transaction, if there is one. If it has failed, that has been reported.
func (c *connection) endImplicit() error {
	if !c.implicit {
		return nil
	}
	err := c.endTransaction(c.life, &ast.Commit{})
	if errors.Is(err, engine.ErrRolledBack) {
		return nil
	}
	return err
}

// begin takes over an implicit transaction, with what that has written.
func (c *connection) begin(ctx context.Context, node *ast.Begin) error {
	if !c.implicit {
		if err := c.session.RunParsed(ctx, node, nil).Err; err != nil {
			return err
		}
	}
	c.implicit = false
	if node.ReadOnly {
		return c.setLocally(pgsettings.Find(pgsettings.ReadOnly), on)
	}
	return nil
}

// endTransaction runs COMMIT or ROLLBACK, which ends the transaction even if it is interrupted.
func (c *connection) endTransaction(ctx context.Context, node ast.Statement) error {
	c.implicit = false
	c.closePortals()
	c.endLocalParameters()
	err := c.session.RunParsed(ctx, node, nil).Err
	if c.session.TransactionStatus() != engine.NoTransaction {
		return errors.Join(err, c.session.RunParsed(context.WithoutCancel(ctx), &ast.Rollback{}, nil).Err)
	}
	return err
}
