package server

import (
	"bufio"
	"context"
	"errors"
	"net"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/streamsql/streamsql/engine"
	"github.com/streamsql/streamsql/internal/diag"
)

// connection is one client's. Other goroutines may only call stop and interrupt, and add notices.
type connection struct {
	wire
	key     pgproto3.BackendKeyData
	startup map[string]string
	options engine.SessionOptions
	notices notices

	session    *engine.Session
	parameters parameters
	statements map[string]*statement
	portals    map[string]*portal
	// implicit is set while the session's transaction is one that the client has not asked for.
	implicit bool
	// skipping is set from an error in the extended protocol until the next Sync.
	skipping bool

	// work is the context of the message that is being handled, which cancelWork ends.
	work       context.Context
	cancelWork atomic.Pointer[context.CancelCauseFunc]
}

func newConnection(s *Server, socket net.Conn) *connection {
	c := &connection{wire: wire{server: s, raw: socket, socket: socket, in: bufio.NewReaderSize(socket, inputBytes)}}
	c.life, c.stop = context.WithCancelCause(s.ctx)
	c.renewWork()
	return c
}

// renewWork forgets a cancel request that came too late for its statement.
func (c *connection) renewWork() {
	if c.work == nil || c.work.Err() != nil {
		work, cancel := context.WithCancelCause(c.life)
		c.work = work
		c.cancelWork.Store(&cancel)
	}
}

func (c *connection) interrupt(cause error) { (*c.cancelWork.Load())(cause) }

// serve runs the connection to its end.
func (c *connection) serve() {
	woken := make(chan struct{})
	context.AfterFunc(c.life, func() {
		c.wakeReader()
		c.hurryWriter()
		close(woken)
	})
	reason := c.end(c.converse())
	<-woken
	c.closeSession()
	c.server.leave(c)
	if !errors.Is(reason, errHungUp) {
		c.send(errorResponse(fatal, reason, ""))
	}
	c.hangUp(!errors.Is(reason, errHungUp) && !errors.Is(reason, errShutdown))
}

// converse returns why the connection ends.
func (c *connection) converse() (err error) {
	defer func() {
		if bug, ok := errors.AsType[*diag.Bug](err); ok {
			c.out = nil // it may end in a part of a message
			c.server.warn("%v", bug)
		}
	}()
	defer diag.Recover(&err)
	err = c.logIn()
	for err == nil {
		err = c.handleNext()
	}
	return err
}

// handleNext reads a message and answers it. It returns an error only if the connection must end.
func (c *connection) handleNext() error {
	kind, err := c.awaitMessage()
	if err != nil {
		return err
	}
	c.renewWork()
	switch handle := extendedHandlers[kind]; {
	case kind == 'X':
		return errHungUp
	case kind == 'S':
		c.skipping = false
		return c.ready()
	case kind == 'H':
		return c.flush()
	case kind == 'd' || kind == 'c' || kind == 'f': // the rest of a COPY that has failed
	case handle == nil && kind != 'Q' && kind != 'F':
		return diag.ProtocolViolation.Errorf(0, "there is no message of type %q", kind)
	case c.skipping:
	case kind == 'Q':
		c.simpleQuery()
		return c.ready()
	case kind == 'F':
		c.report(diag.NotSupported.Errorf(0, "a function can be called only by a query"), "")
		return c.ready()
	default:
		source, err := handle(c)
		if err != nil {
			c.skipping = true
			c.report(err, source)
			return c.flush()
		}
	}
	if err := context.Cause(c.life); err != nil {
		return err
	}
	return c.flushIfFull()
}

func (c *connection) awaitMessage() (kind byte, err error) {
	patience := c.parameters.idleTimeout
	if patience == 0 || c.session.TransactionStatus() == engine.NoTransaction {
		return c.next()
	}
	c.readUntil(time.Now().Add(patience))
	defer c.readUntil(time.Time{})
	kind, err = c.next()
	if isTimeout(err) {
		err = diag.IdleInTransaction.Errorf(0, "terminating connection due to idle-in-transaction timeout")
	}
	return kind, err
}

var statusLetters = map[engine.TransactionStatus]byte{
	engine.NoTransaction: 'I', engine.InTransaction: 'T', engine.FailedTransaction: 'E',
}

// ready ends an exchange, and with it any implicit transaction.
func (c *connection) ready() error {
	if err := context.Cause(c.life); err != nil {
		return err
	}
	if err := c.endImplicit(); err != nil {
		c.report(err, "")
	}
	status := c.session.TransactionStatus()
	if status == engine.NoTransaction {
		c.closePortals()
		c.endLocalParameters()
	}
	c.sendNotices()
	c.reportParameters()
	c.send(&pgproto3.ReadyForQuery{TxStatus: statusLetters[status]})
	return c.flush()
}

// openSession gives the connection a new session, with the parameters of its startup message.
func (c *connection) openSession() error {
	c.session = c.server.db.NewSessionWith(c.options)
	c.statements, c.portals = map[string]*statement{}, map[string]*portal{}
	return c.startParameters()
}

func (c *connection) closeSession() {
	if c.session == nil {
		return
	}
	c.closePortals()
	if err := c.session.Close(); err != nil {
		c.server.warn("cannot drop the temporary objects of a connection: %v", err)
	}
}

// The errors of a statement that has been interrupted have PostgreSQL's words, which some drivers look for.
var (
	errCancelled = diag.QueryCanceled.Wrap(errors.New("canceling statement due to user request"))
	errTimedOut  = diag.QueryCanceled.Wrap(errors.New("canceling statement due to statement timeout"))
)

// interruptibly runs work in a context that ends at a cancel request or at the statement timeout.
func (c *connection) interruptibly(work func(context.Context) error) error {
	ctx := c.work
	if timeout := c.parameters.statementTimeout; timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, timeout, errTimedOut)
		defer cancel()
	}
	err := work(ctx)
	if err != nil && ctx.Err() != nil && diag.StateOf(err) == diag.QueryCanceled {
		return context.Cause(ctx)
	}
	return err
}

// watchForHangUp ends the connection if the client leaves during a long statement, which might otherwise never
// end. Nothing else may read until stop has been called.
func (c *connection) watchForHangUp() (stop func()) {
	const longStatement = 200 * time.Millisecond
	done := make(chan struct{})
	timer := time.AfterFunc(longStatement, func() {
		defer close(done)
		if c.awaitHangUp() {
			c.stop(errHungUp)
		}
	})
	return func() {
		if !timer.Stop() {
			c.wakeReader()
			<-done
			c.readUntil(time.Time{})
		}
	}
}
