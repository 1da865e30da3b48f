package engine

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/streamsql/streamsql/engine/internal/storage"
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
)

// TransactionStatus says where a session is between BEGIN and COMMIT.
type TransactionStatus int

const (
	// NoTransaction is the status in which each statement commits by itself.
	NoTransaction TransactionStatus = iota
	// InTransaction is the status after BEGIN.
	InTransaction
	// FailedTransaction is that of one in which a statement has failed. It can only be rolled back.
	FailedTransaction
)

// ErrRolledBack is the error of a COMMIT that ended a failed transaction.
var ErrRolledBack = diag.InFailedTransaction.Wrap(
	errors.New("the transaction was rolled back, since one of its statements had failed"))

// transaction is one that BEGIN has opened.
type transaction struct {
	*storage.Transaction
	readOnly   bool
	failed     atomic.Bool
	savepoints []savepoint
}

// TransactionStatus returns the session's status. It does not wait for any statement.
func (s *Session) TransactionStatus() TransactionStatus {
	switch open := s.transaction.Load(); {
	case open == nil:
		return NoTransaction
	case open.failed.Load():
		return FailedTransaction
	default:
		return InTransaction
	}
}

// FailTransaction has the session's transaction fail, if it has one, as an error in a statement does.
func (s *Session) FailTransaction() {
	if open := s.transaction.Load(); open != nil {
		open.failed.Store(true)
	}
}

// takeTurn waits until no other statement is using the transaction. Calls to release after the first do nothing.
func (s *Session) takeTurn(ctx context.Context) (release func(), err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	select {
	case s.turn <- struct{}{}:
		return sync.OnceFunc(func() { <-s.turn }), nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func controlsTransaction(node ast.Statement) bool {
	switch node.(type) {
	case *ast.Begin, *ast.Commit, *ast.Rollback, *ast.Savepoint:
		return true
	default:
		return false
	}
}

// control runs BEGIN, COMMIT or ROLLBACK. As in PostgreSQL, one that is out of place only warns.
func (s *Session) control(ctx context.Context, node ast.Statement) error {
	release, err := s.takeTurn(ctx)
	if err != nil {
		return err
	}
	defer release()
	open := s.transaction.Load()
	if node, ok := node.(*ast.Savepoint); ok {
		return open.controlSavepoint(node)
	}
	begin, begins := node.(*ast.Begin)
	_, commits := node.(*ast.Commit)
	switch {
	case begins && open == nil:
		s.transaction.Store(&transaction{Transaction: s.db.storage.Begin(s.notifier, true), readOnly: begin.ReadOnly})
		s.db.inTransaction.Store(s, nil)
	case begins && open.failed.Load():
		return errInFailedTransaction()
	case begins:
		s.notifier.Warnf("there is already a transaction in progress")
	case open == nil:
		s.notifier.Warnf("there is no transaction in progress")
	case commits && open.failed.Load():
		s.endTransaction()
		return ErrRolledBack
	case commits:
		defer s.endTransaction()
		return open.Commit(ctx)
	default:
		s.endTransaction()
	}
	return nil
}

// endTransaction undoes the transaction, unless it has committed. The caller holds the turn.
func (s *Session) endTransaction() {
	open := s.transaction.Swap(nil)
	if open != nil {
		open.Close()
		s.db.inTransaction.Delete(s)
	}
}

func errInFailedTransaction() error {
	return diag.InFailedTransaction.Errorf(0, "an earlier statement of this transaction has failed").
		WithHint("ROLLBACK, and run the transaction again")
}

// transact runs the body of a statement, and commits it unless it is part of a longer transaction.
func (st *statement) transact(body func(*statement) error) error {
	s := st.session
	if s.transaction.Load() != nil {
		release, err := s.takeTurn(st.ctx)
		if err != nil {
			return err
		}
		defer release()
		if open := s.transaction.Load(); open != nil {
			return st.runWithin(open, release, body)
		}
		release()
	}
	if err := st.ctx.Err(); err != nil {
		return err
	}
	tx := st.db.storage.Begin(st.notifier, false)
	defer tx.Close()
	st.use(tx, tx.Close)
	if err := body(st); err != nil {
		return st.explainDuplicate(err)
	}
	return st.explainDuplicate(st.commit())
}

// runWithin runs the body of a statement in a transaction that BEGIN has opened.
func (st *statement) runWithin(open *transaction, release func(), body func(*statement) error) (err error) {
	if open.failed.Load() {
		return errInFailedTransaction()
	}
	open.Refresh()
	released := false
	st.readOnly = open.readOnly
	st.use(open.Transaction, func() { released = true; release() })
	defer func() {
		// A reader that stops before the end of a result has done no harm.
		abandoned := released && st.ctx.Err() != nil
		if err != nil && !abandoned && !errors.Is(err, storage.ErrReplan) {
			open.failed.Store(true)
		}
	}()
	defer diag.Recover(&err)
	return st.explainDuplicate(body(st))
}

func (st *statement) use(tx *storage.Transaction, release func()) {
	st.tx, st.release = tx, release
	st.names = st.db.newNames(st.ctx, tx.Catalog(), st.session.owner, &st.settings)
	st.names.tx, st.names.notifier = tx, st.notifier
	st.names.introspection.options = &st.session.options
}

// commit commits what the statement has done so far, unless that waits for COMMIT.
func (st *statement) commit() error {
	if st.tx.Explicit() {
		return nil
	}
	return st.tx.Commit(st.ctx)
}

// refuseInTransaction is for what ROLLBACK could not undo.
func (st *statement) refuseInTransaction(pos diag.Pos, what string) error {
	if !st.tx.Explicit() {
		return nil
	}
	return diag.ActiveTransaction.Errorf(pos, "%s cannot be part of a transaction", what).WithHint("COMMIT first")
}

// shrinkIdleTransactions spills the writes of the transactions that are waiting for their next statement.
func (db *DB) shrinkIdleTransactions() (err error) {
	for key := range db.inTransaction.Range {
		err = errors.Join(err, key.(*Session).shrinkIfIdle())
	}
	return err
}

func (s *Session) shrinkIfIdle() error {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	default:
		return nil
	}
	open := s.transaction.Load()
	if open == nil || open.failed.Load() {
		return nil
	}
	err := open.Shrink()
	if err != nil {
		open.failed.Store(true)
	}
	return err
}
