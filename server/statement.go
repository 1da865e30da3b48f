package server

import (
	"context"
	"errors"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/streamsql/streamsql/engine"
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/pgsettings"
	"github.com/streamsql/streamsql/server/internal/pgvalue"
	"github.com/streamsql/streamsql/sql"
)

// statement is one that has been parsed.
type statement struct {
	// node is nil if the text had no statement.
	node ast.Statement
	// source is the text that the node's positions refer to.
	source string

	// The rest is set only by Parse. Header is nil if the statement gives no rows.
	prepared   *engine.Prepared
	parameters []pgvalue.Parameter
	header     *engine.Header
}

// simpleQuery runs the statements of a Query message, up to the first that fails.
func (c *connection) simpleQuery() {
	var query pgproto3.Query
	if c.decode(&query) != nil {
		return
	}
	delete(c.statements, "")
	c.closePortal("")
	script := sql.NewScript(query.String)
	script.MemoryLimit = c.server.config.MemoryLimit
	if !script.More() {
		c.send(&pgproto3.EmptyQueryResponse{})
	}
	for script.More() {
		node, err := script.Next()
		if err == nil {
			err = c.runSimply(&statement{node: node, source: query.String}, script.More())
		}
		if err != nil {
			c.report(err, query.String)
			return
		}
	}
}

func (c *connection) runSimply(s *statement, more bool) error {
	out := &result{c: c}
	err := c.perform(s.node, func() bool { return more }, func(ctx context.Context) error {
		return c.run(ctx, s, nil, out)
	})
	if err == nil && !more {
		err = c.endImplicit() // the last tag says that all is committed
	}
	if err != nil {
		return err
	}
	c.complete(s.node, out)
	return c.flushIfFull()
}

// perform does the work of a statement in the transaction where it belongs, and lets it be interrupted. More
// reports whether others follow it in the same exchange.
func (c *connection) perform(node ast.Statement, more func() bool, work func(context.Context) error) error {
	if err := c.chooseTransaction(node, more); err != nil {
		return err
	}
	if _, readsInput := node.(*ast.CopyFrom); !readsInput {
		defer c.watchForHangUp()()
	}
	return c.interruptibly(work)
}

// run runs a statement, here or in the engine.
func (c *connection) run(ctx context.Context, s *statement, args []expr.Argument, out *result) error {
	switch node := s.node.(type) {
	case ast.OfConnection:
		return c.runOwn(ctx, node, out)
	case *ast.Set:
		if node.Option != nil && pgsettings.Find(node.Option.Key) != nil {
			return c.runOwn(ctx, node, out)
		}
	case *ast.Reset:
		if node.Key.Name == "" || pgsettings.Find(node.Key.Name) != nil {
			return c.runOwn(ctx, node, out)
		}
	case *ast.Begin:
		return c.begin(ctx, node)
	case *ast.Commit, *ast.Rollback:
		err := c.endTransaction(ctx, node)
		if errors.Is(err, engine.ErrRolledBack) {
			out.rolledBack, err = true, nil
		}
		return err
	}
	var outcome engine.Outcome
	if s.prepared != nil {
		outcome = c.session.Execute(ctx, s.prepared, args, out)
	} else {
		outcome = c.session.RunParsed(ctx, s.node, out)
	}
	out.changed = outcome.Changed
	return outcome.Err
}

// runOwn runs a statement that concerns the connection.
func (c *connection) runOwn(ctx context.Context, node ast.Statement, out *result) (err error) {
	if c.session.TransactionStatus() == engine.FailedTransaction {
		return diag.InFailedTransaction.Errorf(0, "an earlier statement of this transaction has failed").
			WithHint("ROLLBACK, and run the transaction again")
	}
	switch node := node.(type) {
	case *ast.CopyFrom:
		out.changed, err = c.copyFrom(ctx, node)
	case *ast.CopyTo:
		out.changed, err = c.copyTo(ctx, node)
	case *ast.Set:
		err = c.set(node)
	case *ast.Reset:
		err = c.reset(ctx, node)
	case *ast.ShowParameter:
		err = c.show(node, out)
	case *ast.Deallocate:
		err = c.deallocate(node.Name)
	case *ast.Discard:
		if c.session.TransactionStatus() != engine.NoTransaction {
			return diag.ActiveTransaction.Errorf(node.Pos, "DISCARD ALL cannot be part of a transaction")
		}
		c.closeSession()
		err = c.openSession()
	}
	return err
}

// complete ends a statement that has succeeded.
func (c *connection) complete(node ast.Statement, out *result) {
	c.sendNotices()
	start := c.beginMessage('C')
	c.out = append(appendTag(c.out, node, out), 0)
	c.endMessage(start)
}

// appendTag spells what a statement has done. Drivers read the count from the end of it.
func appendTag(dst []byte, node ast.Statement, out *result) []byte {
	counted := func(words string, count int64) []byte { return strconv.AppendInt(append(dst, words...), count, 10) }
	switch node.(type) {
	case *ast.QueryStatement, *ast.Subscribe:
		return counted("SELECT ", out.rows)
	case *ast.Fetch:
		return counted("FETCH ", out.rows)
	case *ast.Insert, *ast.StatementSet:
		return counted("INSERT 0 ", out.changed)
	case *ast.Update:
		return counted("UPDATE ", out.changed)
	case *ast.Delete:
		if !strings.EqualFold(node.Origin().Text[:len("DELETE")], "DELETE") {
			return append(dst, "TRUNCATE TABLE"...)
		}
		return counted("DELETE ", out.changed)
	case *ast.CopyFrom, *ast.CopyTo:
		return counted("COPY ", out.changed)
	}
	if out.rolledBack {
		return append(dst, "ROLLBACK"...)
	}
	return append(dst, tagOf(node)...)
}

// tagOf names a statement that has no count.
func tagOf(node ast.Statement) string {
	switch node := node.(type) {
	case *ast.CreateTable:
		if node.Stream {
			return "CREATE STREAM"
		}
		return "CREATE TABLE"
	case *ast.CreateFunction:
		return "CREATE FUNCTION"
	case *ast.CreateView:
		if node.Materialized {
			return "CREATE MATERIALIZED VIEW"
		}
		return "CREATE VIEW"
	case *ast.CreateDatabase:
		return "CREATE DATABASE"
	case *ast.Alter:
		return "ALTER " + string(node.Kind)
	case *ast.CreateIndex:
		return "CREATE INDEX"
	case *ast.Drop:
		return "DROP " + string(node.Kind)
	case *ast.Begin:
		return "BEGIN"
	case *ast.Commit:
		return "COMMIT"
	case *ast.Rollback:
		return "ROLLBACK"
	case *ast.Declare:
		return "DECLARE CURSOR"
	case *ast.Close:
		return "CLOSE CURSOR"
	case *ast.Discard:
		return "DISCARD ALL"
	case *ast.Deallocate:
		if node.Name.Name == "" {
			return "DEALLOCATE ALL"
		}
	case *ast.ControlJob:
		return firstWord(node.Text) + " JOB"
	}
	return firstWord(node.Origin().Text)
}

func firstWord(text string) string {
	isNoLetter := func(r rune) bool { return r|0x20 < 'a' || r|0x20 > 'z' }
	if end := strings.IndexFunc(text, isNoLetter); end >= 0 {
		text = text[:end]
	}
	return strings.ToUpper(text)
}
