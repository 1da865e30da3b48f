package streamsql

import (
	"context"
	"errors"

	"github.com/streamsql/streamsql/engine"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// Conn runs statements as its DB does, with the same settings, temporary tables and cursors. A transaction
// that it opens with BEGIN is its own, so each goroutine that needs one takes a Conn.
type Conn struct {
	db      *DB
	session *engine.Session
}

// Conn returns a new connection, which costs next to nothing. Close it when done.
func (db *DB) Conn() *Conn { return &Conn{db: db, session: db.session.Share()} }

// Close rolls back the connection's transaction, if it has one.
func (c *Conn) Close() error { return c.session.Close() }

// Exec is DB.Exec on this connection.
func (c *Conn) Exec(ctx context.Context, sql string, args ...any) (int64, error) {
	arguments, err := argumentsOf(args)
	if err != nil {
		return 0, err
	}
	return c.session.Exec(ctx, engine.Script{Text: sql, Args: arguments})
}

// Query is DB.Query on this connection.
func (c *Conn) Query(ctx context.Context, sql string, args ...any) (*Rows, error) {
	return c.db.startRows(ctx, sql, args, func(ctx context.Context, script engine.Script) error {
		_, err := c.session.Exec(ctx, script)
		return err
	})
}

// Append is DB.Append on this connection.
func (c *Conn) Append(ctx context.Context, table string, rows ...[]any) error {
	zone := c.session.Settings().TimeZone
	return c.session.Append(ctx, table, func(fields []types.Field, emit vector.Emit) error {
		return emitRows(fields, rows, zone, emit)
	})
}

func (c *Conn) inTransaction() bool { return c.session.TransactionStatus() != engine.NoTransaction }

// withConn makes one call of the DB. It runs in the transaction that an earlier call has left open, if there
// is one. Otherwise a transaction that it opens is private to it, is rolled back if it fails, and is left
// for later calls if it does not end.
func (db *DB) withConn(call func(*Conn) error) error {
	if open := db.leftOpen.Load(); open != nil {
		err := call(open)
		if !open.inTransaction() {
			db.leftOpen.CompareAndSwap(open, nil)
		}
		return err
	}
	c := db.Conn()
	err := call(c)
	if !c.inTransaction() || err == nil && db.leftOpen.CompareAndSwap(nil, c) {
		return err
	}
	if err == nil {
		err = diag.ActiveTransaction.Wrap(errors.New("the DB is in another transaction; give each a Conn of its own"))
	}
	return errors.Join(err, c.Close())
}
